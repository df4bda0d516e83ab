"""One sweep on different fleets, with real trainers."""

from tests.support.faults import Result, gated_spec, kill, process_tree
from tests.support.stack import children
from tests.support.sweeps import RATE, outcome


def start_sweep(client, name, penguins):
    """Its last two trials are drawn from the scores of the others."""
    spec = {
        "job": gated_spec(name, evaluation={"metric": "loss"}),
        "search": {RATE: {"log": [1e-4, 1]}, "optimizer": {"choice": ["adamw", "lion"]}},
        "trials": 12,
        "halving": {"first_steps": 33, "factor": 4},
    }
    return client.send("/sweeps", spec, penguins).raise_for_status().json()["id"]


def test_a_sweep_has_one_outcome_on_any_fleet(stack, redis, gates, penguins):
    workers, api, client = [stack.start("worker")], stack.api(), stack.client
    expected = outcome(client.wait_for_sweep(start_sweep(client, "one", penguins)))

    workers += [stack.start("worker"), stack.start("worker")]
    assert outcome(client.wait_for_sweep(start_sweep(client, "three", penguins))) == expected

    def worker_of(held):
        return next(each.pid for each in workers if held.pid in process_tree(each.pid))

    gates.close("killed-10", "killed-30", "killed-60")
    sweep_id = start_sweep(client, "killed", penguins)
    kill(*process_tree(worker_of(gates.wait_at("killed-10"))))
    held = gates.wait_at("killed-30")
    (fork_server,) = (pid for pid in children(worker_of(held)) if held.pid in children(pid))
    kill(fork_server)
    api.kill()
    redis.stop()
    kill(*process_tree(worker_of(gates.wait_at("killed-60"))))
    redis.start()
    stack.api()
    sweep = client.wait_for_sweep(sweep_id)
    assert outcome(sweep) == expected

    loser = next(trial["job"] for trial in sweep["trials"] if trial["step"] == 33)
    assert client.http.get(f"/jobs/{loser}/export").is_client_error
    client.post(f"/jobs/{loser}/resume")
    for job_id in (sweep["best"]["job"], loser):
        alone = client.post("/jobs", json=client.wait(job_id)["submitted_spec"])["id"]
        client.wait(alone)
        assert Result.of(client, job_id) == Result.of(client, alone)
