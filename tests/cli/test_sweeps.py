import json

import pytest

from tests.support.sweeps import RATE, PlayedSweep
from trainop import Client, SweepFailed

VARY = ("sweep", "job.yaml", "--set", "train.steps=100", "--vary", f"{RATE}=log(1e-4,1e-1)")


def test_a_sweeps_life(run, site):
    choices = "optimizer=choice(lion,{type: sgd, momentum: 0.9})"
    options = "--trials", "4", "--halving", "10,2", "--name", "tune"
    sweep_id = run(*VARY, "--vary", choices, *options).stdout.strip()
    played = PlayedSweep(site, sweep_id=sweep_id)
    spec = played.view()["spec"]
    assert spec["search"] == {
        RATE: {"log": [1e-4, 0.1]},
        "optimizer": {"choice": ["lion", {"type": "sgd", "momentum": 0.9}]},
    }
    assert spec["halving"] == {"first_steps": 10, "factor": 2}
    assert "paused" in run("pause", sweep_id).output
    run("resume", "tune")
    run("adjust", "tune", "--trials", "5")

    best = played.run()["best"]
    assert best["job"] in run("watch", "tune").output
    assert json.loads(run("show", "tune", "--json").stdout)["best"] == best
    assert sweep_id in run("sweeps").stdout and not run("ls").stdout
    assert len(run("ls", "--sweep", "tune").stdout.splitlines()) == 5
    run("delete", sweep_id, "--yes")
    assert not run("sweeps").stdout


@pytest.mark.parametrize(
    ("options", "status", "says"),
    [
        ((), 2, "say what to vary"),
        (("--vary", "model.dropout=0.1,0.2"), 2, "should be a range"),
        (("--vary", "model.dropot=uniform(0,0.5)"), 1, "dropout"),
    ],
)
def test_a_wrong_search_is_explained(run, options, status, says):
    assert says in run("sweep", "job.yaml", *options, status=status).stderr


def test_a_failed_sweep_fails_its_watchers(run, site, server):
    played = PlayedSweep(site, lambda *_: "diverged", sweep_id=run(*VARY).stdout.strip())
    played.run()
    assert "diverged" in run("watch", played.id, status=3).output
    with Client(server.url) as client, pytest.raises(SweepFailed, match="diverged"):
        client.wait_for_sweep(played.id)
