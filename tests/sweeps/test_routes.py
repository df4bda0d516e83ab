"""Submitting and steering sweeps."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from service.storage.keys import sweep_key
from service.sweeps import plan, steering
from service.sweeps.search_check import probe_search, search_warnings
from service.sweeps.spec import SweepSpec
from tests.support.installation import TABLE, body_of, faults, on_both_databases, refusal, spec
from tests.support.sweeps import RATE, PlayedSweep, outcome, sweep_spec

HALVING = {"first_steps": 10}


@pytest.mark.parametrize(
    ("path", "searched", "says"),
    [
        ("schedule.learning_rat", {"log": [1e-4, 1]}, "learning_rate"),
        ("schedul.learning_rate", {"log": [1e-4, 1]}, "schedule"),
        ("model..dropout", {"uniform": [0, 0.5]}, "should be the path of a field"),
        ("model.dropout", {"uniform": [0, 1.5]}, "the range includes 1.5"),
        ("model.dropout", {"uniform": [0.5, 0.1]}, "low below high"),
        ("model.dropout", {"log": [0, 0.5]}, "greater than 0"),
        ("model.dropout", {"unifrom": [0, 0.5]}, "uniform"),
        ("train.batch_size", {"uniform": [8, 64]}, "integer"),
        ("optimizer", {"choice": ["adamm", "lion"]}, "adamm"),
        ("optimizer", {"choice": ["lion", "lion"]}, "twice"),
    ],
)
def test_a_wrong_path_or_range_is_refused_at_its_place(site, path, searched, says):
    found = faults(site.post(sweep_spec(search={path: searched}), path="/sweeps"))
    assert all(field.startswith(f"search.{path}") for field in found) and says in str(found)
    assert not site.get("/sweeps")["data"] and not site.stored_files()


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"trials": 10_001}, "trials"),
        ({"halving": {"first_steps": 100}}, "halving.first_steps"),
        ({"halving": {"first_steps": 1, "factor": 1}}, "halving.factor"),
        ({"sampler": "grid"}, f"search.{RATE}"),
        ({"job": spec("missing.csv")}, "job.data.train"),
        ({"job": spec(train={"steps": 0})}, "job.train.steps"),
        ({"search": {"evaluation.metric": {"choice": ["loss", "accuracy"]}}}, "search"),
        ({"search": {"data.validation_fraction": {"choice": [0, 0.1]}}}, "search"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(site, fields, field):
    (found,) = faults(site.post(sweep_spec(**fields), path="/sweeps"))
    assert found.startswith(field)


def test_the_plan_counts_the_steps_that_the_sweep_then_takes(site):
    for trials in (1, 2, 10, 27):
        fields = {"trials": trials, "halving": HALVING, "sampler": "random"}
        checked, sweep = SweepSpec.model_validate(sweep_spec(**fields)), PlayedSweep(site, **fields)
        rungs, ran = plan.planned_rungs(checked, 100), sweep.run()["trials"]
        assert plan.total_steps(checked, rungs, 100) == sum(trial["step"] for trial in ran)
        assert plan.known_draws(checked) == [trial["params"] for trial in ran[:20]]


def test_a_repeat_with_a_key_gives_the_same_sweep(site):
    def post(**fields):
        return site.post(sweep_spec(**fields), path="/sweeps", headers={"Idempotency-Key": "k"})

    assert body_of(post(), 201)["id"] == body_of(post(), 201)["id"]
    refusal(post(trials=3), 409)
    assert len(site.get("/sweeps")["data"]) == 1


@on_both_databases
@pytest.mark.parametrize(
    ("action", "meanwhile", "state"),
    [("pause", "pausing", "paused"), ("cancel", "cancelling", "cancelled")],
)
def test_a_stopped_sweep_resumes_to_the_same_outcome(site, action, meanwhile, state):
    expected = outcome(PlayedSweep(site, halving=HALVING).run())
    played = PlayedSweep(site, halving=HALVING)
    for trials in (2, 8):
        played.run(trials)
        attempt = played.claim()
        assert played.steer(action)["state"] == meanwhile
        attempt.stop()
        assert played.view()["state"] == state and not played.claim()
        played.steer("resume")
    assert outcome(played.run()) == expected
    refusal(site.client.post(f"{played.url}/{action}"), 409)


def test_a_trial_that_a_user_pauses_is_waited_for_and_one_that_is_cancelled_is_not(site):
    played = PlayedSweep(site, halving=HALVING)
    first, second, *_ = (trial["job"] for trial in played.view()["trials"])
    site.steer(first, "pause"), site.steer(second, "cancel")
    sweep = played.run()
    assert sweep["status_message"] == "waits for trial 0, which a user has paused"
    site.steer(first, "resume")
    sweep = played.run()
    assert (sweep["state"], sweep["trials"][1]["step"]) == ("succeeded", 0)


def test_trials_can_only_be_added(site):
    played = PlayedSweep(site)
    assert (
        "cannot be lowered" in faults(site.client.patch(played.url, json={"trials": 8}))["trials"]
    )
    assert "trials" in faults(site.client.patch(played.url, json={"trials": 10_001}))


@on_both_databases
def test_deleting_takes_the_trials_and_frees_the_files(site):
    played = PlayedSweep(site, trials=3, parallel=1)
    file = f"/files/{played.view()['spec']['job']['data']['train']}"
    played.steer("pause")
    site.steer(played.view()["trials"][0]["job"], "cancel")
    assert played.id in refusal(site.client.delete(file), 409)
    assert "cancel it first" in refusal(site.client.delete(played.url), 409)
    played.steer("resume"), played.run()
    assert site.client.delete(played.url).status_code == 204
    assert site.client.delete(file).status_code == 204
    assert not site.get("/jobs", trials="true")["data"] and not site.stored_files()


def test_trials_may_choose_among_files(site):
    search = {"data.train": {"choice": ["table.csv", "other.csv"]}}
    files = {"table.csv": TABLE, "other.csv": TABLE + b"4.5,red,b\n"}
    reply = site.post(sweep_spec(search=search, sampler="grid"), files, path="/sweeps")
    sweep = PlayedSweep(site, sweep_id=body_of(reply, 201)["id"]).run()
    for trial in sweep["trials"]:
        stored = site.get(f"/files/{site.job(trial['job'])['spec']['data']['train']}")
        assert stored["name"] == trial["params"]["data.train"]
    assert any("different rows" in each for each in sweep["warnings"])


@pytest.mark.parametrize(
    ("task", "model", "path", "choice", "is_warned"),
    [
        ("language_modeling", "pretrained", "model.name", ["some/one", "some/other"], True),
        ("language_modeling", "transformer", "model.tokenizer", ["bytes", "some/one"], True),
        ("language_modeling", "transformer", "model.layers", [1, 2], False),
        ("classification", "pretrained", "model.name", ["some/one", "some/other"], False),
    ],
)
def test_losses_per_token_of_different_tokenizers_get_a_warning(
    task, model, path, choice, is_warned
):
    data = {"train": "table.csv", "text": "colour"}
    data |= {"target": "species"} if task == "classification" else {}
    job = spec(task=task, model=model, data=data)
    sweep = SweepSpec.model_validate(sweep_spec(job=job, search={path: {"choice": choice}}))
    warnings = list(search_warnings(sweep, probe_search(sweep)))
    assert ["is per token" in each for each in warnings] == [True] * is_warned


def test_a_sweep_that_has_lost_its_checkpoint_stops_its_trials_before_it_fails(site):
    parent = site.start(name="parent")
    parent.save(4), parent.finish(4)
    played = PlayedSweep(site, job=sweep_spec()["job"] | {"init": {"job": "parent"}}, parallel=3)
    first = played.claim()
    played.advance()
    site.storage.remove(sweep_key(played.id))
    played.play(first)
    running = site.claim()
    sweep = played.view()
    assert sweep["state"] == "running"
    assert sweep["counts"] == {"succeeded": 1, "cancelling": 1, "cancelled": 1}
    running.stop()
    sweep = played.view()
    assert (sweep["state"], sweep["error"]["code"]) == ("failed", "invalid_data")
    assert sweep["counts"] == {"succeeded": 1, "cancelled": 2}


def test_trials_start_from_a_checkpoint_that_has_since_been_deleted(site):
    parent = site.start(name="parent")
    parent.save(4), parent.finish(4)
    job = sweep_spec()["job"] | {"init": {"job": "parent"}}
    played = PlayedSweep(site, job=job, trials=3)
    assert site.client.delete(parent.url).status_code == 204
    assert played.run()["counts"] == {"succeeded": 3}


def test_only_its_owner_or_an_admin_deletes_a_sweep(site):
    ada, bo = site.token("submit", "ada"), site.token("submit", "bo")
    url = site.post(sweep_spec(), path="/sweeps", headers=ada).headers["Location"]
    refusal(site.client.post(f"{url}/cancel", headers=site.token("read")), 403)
    assert body_of(site.client.post(f"{url}/cancel", headers=ada))["created_by"] == "ada"
    refusal(site.client.delete(url, headers=bo), 403)
    assert site.client.delete(url, headers=ada).status_code == 204


def test_a_webhook_hears_of_the_sweep_and_not_of_each_trial(site):
    hook = site.client.post("/webhooks", json={"url": "http://127.0.0.1:9"}).json["id"]
    PlayedSweep(site, trials=3).run()
    sent = site.get(f"/webhooks/{hook}/deliveries")["data"]
    assert [each["type"] for each in sent] == ["sweep.finished"]


def test_a_failed_sweep_is_deleted_with_the_trials_that_wait_at_its_rung(site):
    played = PlayedSweep(site, halving=HALVING)
    played.claim().fail("storage")
    assert played.run()["counts"] == {"failed": 1, "paused": 8}
    assert site.client.delete(played.url).status_code == 204


def test_a_rung_that_restored_trials_have_passed_is_refused(site):
    parent = site.start(name="parent")
    parent.save(10), parent.finish(10)
    job = sweep_spec()["job"] | {"init": {"job": "parent", "restore": "all"}}
    found = faults(site.post(sweep_spec(job=job, halving=HALVING), path="/sweeps"))
    assert found["halving.first_steps"].startswith("should be above 10")


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_trial_ends_without_waiting_for_the_lock_of_its_sweep(site):
    played = PlayedSweep(site, trials=1)
    attempt = played.claim()
    with ThreadPoolExecutor() as threads, site.database.write() as session:
        steering.get_sweep(session, played.id, lock=True)
        threads.submit(played.play, attempt).result(timeout=30)
    assert played.view()["state"] == "succeeded"
