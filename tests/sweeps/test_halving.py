"""Which trials are drawn and promoted, with played trials."""

import random
from collections import Counter

import pytest

from service import protocol
from tests.support.installation import on_both_databases
from tests.support.sweeps import RATE, STEPS, PlayedSweep, accuracy, outcome

HALVING = {"first_steps": 10}


def rate_of(trial):
    return trial["schedule"]["learning_rate"]


def number_of(trial):
    return int(trial["name"].rpartition("-")[2])


@on_both_databases
def test_the_best_third_goes_on_at_each_rung(site):
    sweep = PlayedSweep(site, halving=HALVING).run()
    ranked = sorted(sweep["trials"], key=lambda trial: -trial["rungs"][0]["score"])
    assert [trial["step"] for trial in ranked] == [STEPS, 30, 30, *[10] * 6]
    assert (sweep["state"], sweep["counts"]) == ("succeeded", {"succeeded": 1, "cancelled": 8})
    winner = site.job(sweep["best"]["job"])
    assert winner["id"] == ranked[0]["job"] and rate_of(winner["spec"]) == ranked[0]["params"][RATE]
    assert sweep["best"]["score"] == accuracy(winner["spec"], STEPS)
    loser = site.job(ranked[3]["job"])
    assert "it lost at the rung of step 10, in place 4 of 9" in loser["status_message"]
    assert site.get("/jobs")["data"] == []
    assert len(site.get("/jobs", sweep=sweep["id"])["data"]) == 9


def test_a_trial_at_a_rung_holds_no_device(site):
    played = PlayedSweep(site, halving=HALVING, parallel=2)
    sweep = played.run(trials=3)
    assert [trial["state"] for trial in sweep["trials"]] == ["paused"] * 3 + ["queued"] * 2
    assert sweep["status_message"] == "6 trials have yet to reach the rung of step 10"
    assert site.worker("worker_a")["jobs"] == []


@pytest.mark.parametrize("halving", [None, HALVING])
def test_neither_the_order_of_events_nor_lost_attempts_change_the_outcome(site, halving):
    fields = {"trials": 16, "halving": halving}
    expected = outcome(PlayedSweep(site, **fields).run())
    for seed in range(3):
        played, dice, running = PlayedSweep(site, **fields), random.Random(seed), []
        while played.view()["state"] != "succeeded":
            if dice.random() < 0.7 and (attempt := played.claim()):
                running.append(attempt)
            elif running:
                attempt = running.pop(dice.randrange(len(running)))
                if attempt.number == 1 and dice.random() < 0.2:
                    site.expire(attempt.job_id)
                else:
                    played.play(attempt)
        assert outcome(played.view()) == expected


def test_more_trials_give_what_a_larger_sweep_would_have(site):
    played = PlayedSweep(site, halving=HALVING, trials=5)
    assert played.run()["state"] == "succeeded"
    site.client.patch(played.url, json={"trials": 14})
    extended, fresh = played.run(), PlayedSweep(site, halving=HALVING, trials=14).run()
    assert outcome(extended)[1] == outcome(fresh)[1]
    assert [t["params"] for t in extended["trials"]] == [t["params"] for t in fresh["trials"]]


def test_a_loser_can_be_revived_and_may_win(site):
    def late_bloomer(trial, step):
        return 2 if (number_of(trial), step) == (8, STEPS) else 1 / (1 + number_of(trial))

    played = PlayedSweep(site, late_bloomer, halving=HALVING)
    sweep = played.run()
    assert sweep["best"]["number"] == 0
    assert site.steer(sweep["trials"][8]["job"], "resume").status_code == 200
    sweep = played.run()
    assert (sweep["state"], sweep["best"]["number"]) == ("succeeded", 8)


def test_a_trial_that_diverges_loses_and_if_the_last_does_the_next_best_goes_on(site):
    def score(trial, step):
        number = number_of(trial)
        return "diverged" if (number, step) in ((0, 10), (1, STEPS)) else 1 / (1 + number)

    sweep = PlayedSweep(site, score, halving=HALVING).run()
    assert [trial["state"] for trial in sweep["trials"][:3]] == ["failed", "failed", "succeeded"]
    assert (sweep["state"], sweep["best"]["number"]) == ("succeeded", 2)
    assert sweep["trials"][1]["score"] is None


def test_first_trials_that_fail_alike_fail_the_sweep_until_it_is_resumed(site):
    is_broken = True
    played = PlayedSweep(site, lambda *at: "internal" if is_broken else accuracy(*at), trials=30)
    sweep = played.run()
    assert (sweep["state"], sweep["error"]["code"]) == ("failed", "internal")
    assert sweep["error"]["message"] == "The first 5 trials all failed: It is internal."
    assert sweep["counts"]["failed"] == 5 and len(sweep["trials"]) < 10
    is_broken = False
    played.steer("resume")
    assert played.run()["counts"] == {"succeeded": 30}


def test_a_fault_of_the_machine_decides_nothing(site):
    expected, broken = outcome(PlayedSweep(site, halving=HALVING).run()), {3}
    played = PlayedSweep(
        site,
        lambda trial, step: "storage" if number_of(trial) in broken else accuracy(trial, step),
        halving=HALVING,
    )
    sweep = played.run()
    assert sweep["state"] == "failed" and "Trial 3 has no score" in sweep["error"]["message"]
    broken.clear()
    played.steer("resume")
    assert outcome(played.run()) == expected


def test_a_combination_that_is_no_spec_is_a_failed_trial_that_says_why(site):
    search = {
        "optimizer.type": {"choice": ["sgd", "adamw"]},
        "optimizer.momentum": {"choice": [0.9]},
    }
    sweep = PlayedSweep(site, search=search, sampler="grid", trials=None).run()
    by_type = {trial["params"]["optimizer.type"]: trial for trial in sweep["trials"]}
    assert (sweep["state"], by_type["sgd"]["state"]) == ("succeeded", "succeeded")
    assert (by_type["adamw"]["state"], by_type["adamw"]["job"]) == ("failed", None)
    assert "optimizer.momentum" in by_type["adamw"]["error"]["message"]
    assert "Some combinations will be failed trials" in sweep["warnings"][0]


def test_a_grid_has_each_point_once(site):
    search = {"train.seed": {"int": [1, 3]}, "optimizer": {"choice": ["lion", {"type": "sgd"}]}}
    sweep = PlayedSweep(site, search=search, sampler="grid", trials=50).run()
    specs = [job["spec"] for job in site.get("/jobs", sweep=sweep["id"])["data"]]
    points = Counter((each["train"]["seed"], each["optimizer"]["type"]) for each in specs)
    assert points == Counter((seed, name) for seed in (1, 2, 3) for name in ("lion", "sgd"))


def test_a_revived_loser_outlasts_a_pause_of_its_sweep(site):
    played = PlayedSweep(site, halving=HALVING)
    loser = next(each for each in played.run(trials=10)["trials"] if each["state"] == "cancelled")
    site.steer(loser["job"], "resume")
    played.steer("pause"), played.steer("resume")
    assert played.run()["counts"] == {"succeeded": 2, "cancelled": 7}
    assert site.job(loser["job"])["state"] == "succeeded"


def test_a_trial_is_tried_again_after_a_fault_of_its_device(site):
    expected, played = outcome(PlayedSweep(site).run()), PlayedSweep(site)
    played.claim().report(
        protocol.Failed(code="internal", message="No CUDA.", is_fault_of_host=True)
    )
    assert outcome(played.run()) == expected


@pytest.mark.parametrize("is_deleted", [False, True], ids=["succeeded", "deleted"])
def test_a_revived_loser_that_can_train_no_more_does_not_hold_up_its_sweep(site, is_deleted):
    played = PlayedSweep(site, halving=HALVING)
    loser = next(each for each in played.run(trials=9)["trials"] if each["state"] == "cancelled")
    site.steer(loser["job"], "resume")
    site.client.patch(f"/jobs/{loser['job']}", json={"priority": 1})
    attempt = played.claim()
    played.steer("cancel")
    if is_deleted:
        attempt.stop()
        assert site.client.delete(attempt.url).status_code == 204
    else:
        played.play(attempt)
    assert (attempt.job_id, played.view()["state"]) == (loser["job"], "cancelled")
    played.steer("resume")
    assert played.run()["state"] == "succeeded"
