"""The moving average of the weights, and all that uses it."""

import numpy as np
import pytest
from keras import layers

from tests.support.trainer import assert_same_bytes, assert_same_run, merged, predict

KEEP_EACH = {"every_steps": 1, "keep": "all"}


@pytest.fixture
def job(job_of):
    """With frozen, trained and half-precision variables, and batch statistics."""
    model = [
        layers.Dense(5, name="base"),
        layers.BatchNormalization(name="norm", momentum=0.5),
        layers.Dense(4, "tanh", name="half", dtype="float16"),
        layers.Dense(3, name="head"),
    ]
    job = merged(job_of(model), freeze={"match": "^base/"}, checkpoint=KEEP_EACH)
    validation = {"validation": job["data"]["train"], "validation_fraction": None}
    return merged(
        job,
        data=validation,
        average={"decay": 0.75},
        evaluation={"metric": "loss", "every_steps": 2},
    )


def test_it_follows_the_weights_and_does_not_change_them(trainer, job):
    run, plain = trainer.train(job), trainer.train(job | {"average": None})
    assert_same_bytes(run.weights(), plain.weights())
    assert_same_bytes(run.averaged(1), run.weights(1))
    for name, expected in run.weights(1).items():
        for step in range(2, 6):
            expected = 0.75 * expected.astype(float) + 0.25 * run.weights(step)[name]
        tolerance = 1e-3 if name.startswith("half") else 1e-6
        np.testing.assert_allclose(run.averaged()[name], expected, rtol=0, atol=tolerance)
    assert run.averaged()["base/kernel"].tobytes() == run.weights(1)["base/kernel"].tobytes()
    assert_same_run(trainer.train(job, resume=trainer.train(job, stop_at=3)), run)


@pytest.mark.parametrize("action", ["skip", "zero"])
def test_a_bad_step_leaves_the_average_and_the_clip_alone(trainer, job_of, arrays, action):
    x = arrays["x"].copy()
    x[[0, 24], 0] = np.nan
    job = merged(job_of([layers.Dense(3)], x=x), optimizer={"momentum": 0.9}, checkpoint=KEEP_EACH)
    run = trainer.train(
        merged(job, average={"decay": 0.5}, clip={"auto": True}, guard={"action": action})
    )
    assert run["skipped"].tolist() == [1, 0, 0, 1, 0]
    assert_same_bytes(run.averaged(2), run.weights(2))
    assert_same_bytes(run.averaged(4), run.averaged(3))
    assert "clip/auto" not in run.state(1)
    assert run.state(4)["clip/auto"].tolist() == run.state(3)["clip/auto"].tolist()
    assert run.state(5)["clip/auto"][2] == 3


def test_scores_reports_answers_exports_and_forks_use_it(trainer, job, arrays):
    run = trainer.train(job, export=True)
    best = run.kept[run.best.step]

    def standing_still(file):
        """Frozen in all but name, so that it is scored with just these weights."""
        fields = {
            "average": None,
            "init": {"file": best.folder / file},
            "schedule": {"learning_rate": 0},
        }
        frozen = {"match": ["^base/", "^norm/"]}
        return trainer.train(merged(job, **fields, freeze=frozen, train={"steps": 1}), export=True)

    averaged, raw = standing_still("averaged.safetensors"), standing_still("weights.safetensors")
    assert run.best.value == averaged.best.value != raw.best.value
    assert run.outcome.reports[0].metrics == averaged.outcome.reports[0].metrics
    expected = predict(averaged, x=arrays["x"])["probabilities"]
    assert (predict(run, x=arrays["x"])["probabilities"] == expected).all()
    trainer.export(run, trainer.inputs(job), best.step)
    assert (predict(run, x=arrays["x"])["probabilities"] == expected).all()
    assert_same_bytes(
        {name: each.numpy() for name, each in trainer.predictor(run, job).model.tensors.items()},
        run.averaged(best.step),
    )
    fork = trainer.train(merged(job, init={"job": "parent"}), init_checkpoint=best.folder)
    assert fork.initial.metrics["eval/loss"] == run.best.value


def test_going_on_from_a_checkpoint_takes_both_the_weights_and_their_average(trainer, job):
    whole, plain = trainer.train(job), trainer.train(job | {"average": None})
    job = merged(job, init={"job": "parent", "restore": "all"})
    child = trainer.train(job, init_checkpoint=whole.kept[2].folder)
    assert_same_bytes(child.weights(), whole.weights())
    assert_same_bytes(child.averaged(), whole.averaged())
    assert child.initial.metrics["eval/loss"] == whole["eval/loss"][0]
    late = trainer.train(job, init_checkpoint=plain.kept[2].folder)
    assert_same_bytes(late.averaged(3), whole.weights(3))
    assert any("will still be 56% the weights" in each for each in late.planned.warnings)


def test_the_plan_counts_it_and_warns_of_one_that_is_too_slow_for_the_job(trainer, job):
    others = set(trainer.plan(job | {"average": None}).warnings)

    def plan(steps, average):
        return trainer.plan(merged(job, train={"steps": steps}) | {"average": average})

    (warning,) = set(plan(500, {"decay": 0.999}).warnings) - others
    assert "61% the weights of the first step" in warning and "average.decay to 0.99 or" in warning
    fitting = plan(500, {"decay": 0.99})
    assert set(fitting.warnings) == others
    assert fitting.parameters.optimizer_state == fitting.parameters.trained + 10
    assert fitting.memory.total > plan(500, None).memory.total
