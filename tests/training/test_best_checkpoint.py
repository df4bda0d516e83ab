"""Which checkpoint is the best when scores tie."""

import numpy as np
import pytest
from keras import layers

from service.specs.run import Evaluation
from service.training.progress import Progress
from tests.support.trainer import merged


@pytest.fixture
def tied(job_of):
    """Accuracy is 1 at every evaluation. The loss falls until step 6, and then stays."""
    y = np.arange(40) % 2
    model = [layers.Dense(2, kernel_initializer="zeros", use_bias=False)]
    job = job_of(model, x=np.eye(2, dtype=np.float32)[y], y=y)
    return merged(
        job,
        data={"validation": job["data"]["train"], "validation_fraction": None},
        schedule={"type": "piecewise", "boundaries": [5], "values": [0.5, 0]},
        train={"steps": 12},
        evaluation={"metric": "accuracy", "every_steps": 2},
        checkpoint={"every_steps": 2, "keep": "all"},
    )


def test_the_lower_loss_breaks_a_tie_with_or_without_a_resume(trainer, tied):
    run = trainer.train(tied)
    assert set(run["eval/accuracy"]) == {1}
    assert run["eval/loss"][1] > run["eval/loss"][2] == run["eval/loss"][-1]
    assert run.best.step == run.outcome.export.step == 6

    for step in (4, 8):
        assert trainer.train(tied, resume=trainer.train(tied, stop_at=step)).best == run.best


def test_the_best_of_the_kept_checkpoints_breaks_its_tie_likewise(trainer, tied):
    run = trainer.train(tied, stop_at=8)
    assert max(run.kept) >= 8
    del run.kept[6]
    assert trainer.train(tied, resume=run).outcome.export.step == 8


def test_a_damaged_best_checkpoint_gives_way_to_the_next_best(trainer, tied):
    run = trainer.train(tied, stop_at=8)
    (run.kept[6].folder / "weights.safetensors").write_bytes(b"")
    outcome = trainer.train(tied, resume=run).outcome
    assert outcome.export.step == outcome.reports[0].checkpoint == outcome.best.step == 8
    assert outcome.lost_best
    assert [each.step for each in run.events_of("checkpoint")] == [6]


def test_a_job_of_the_first_release_keeps_the_first_of_a_tie(trainer, tied):
    assert trainer.train(tied, is_legacy=True).outcome.export.step == 2


def test_a_tie_does_not_put_off_early_stopping(trainer, tied):
    run = trainer.train(merged(tied, evaluation={"patience": 1}))
    assert run.outcome.message.startswith("stopped early at step 4") and run.best.step == 4


def test_a_lower_loss_does_not_make_up_for_a_worse_score():
    evaluation, progress = Evaluation(metric="accuracy", mode="max"), Progress()
    scores = [(0.9, 0.5), (0.8, 0.1), (0.9, float("nan")), (0.9, 0.4), (0.95, 2.0), (0.95, 1.0)]
    assert [progress.record_score(evaluation, *each) for each in scores] == [1, 0, 0, 1, 1, 1]
