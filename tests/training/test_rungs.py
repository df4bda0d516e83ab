"""Scoring a sweep's trial at its rungs."""

import pytest

from tests.support.trainer import Trainer, assert_same_run, merged


@pytest.fixture
def job(penguins_job):
    return merged(
        penguins_job,
        model={"dropout": 0.2},
        schedule={"type": "plateau", "learning_rate": 0.5, "patience": 1},
        average={"decay": 0.5},
        evaluation={"metric": "loss", "every_steps": 10},
    )


def test_a_trial_that_waits_at_its_rungs_is_the_job_run_alone(trainer, job):
    alone, trial = trainer.train(job), None
    for rungs in ([7, 20, 60], [20, 60]):
        waiting = Trainer(trainer.folder, rungs=rungs, pause_at=rungs[0])
        trial = waiting.train(job, ends="stopped", resume=trial)
        assert max(trial.kept) == rungs[0]
    Trainer(trainer.folder, rungs=[60]).train(job, resume=trial)
    assert_same_run(trial, alone)

    at_seven = trainer.train(merged(job, evaluation={"every_steps": 7}), stop_at=7)["eval/loss"][0]
    expected = [(7, at_seven), (20, min(alone["eval/loss"][:2]))]
    assert [(each.step, pytest.approx(each.score)) for each in trial.rungs] == expected


def test_a_trial_that_ends_at_its_rung_does_not_wait(trainer, job):
    assert not Trainer(trainer.folder, rungs=[30], pause_at=30).train(job).rungs


def test_a_trial_waits_at_a_rung_that_a_lost_attempt_has_scored(trainer, job):
    trial = Trainer(trainer.folder, rungs=[21], pause_at=7).train(job, ends="stopped")
    assert (max(trial.kept), trial.rungs) == (7, [])
