"""Update ratios, the share of clipped steps, and what a job is told about its metrics."""

import numpy as np
import pytest
from keras import initializers, layers

from service.protocol import Adjustment
from service.specs.gradients import Clip
from service.training.findings.overfitting import Overfitting
from service.training.runner import blocks
from tests.support.optimizer_cases import blocks_job
from tests.support.trainer import Run, merged


def findings(run):
    return {each.type: each for each in run.progress.findings}


def true_ratio(run, step, name):
    before, after = (run.weights(at)[name].astype(float) for at in (step - 1, step))
    return np.linalg.norm(after - before) / np.linalg.norm(after)


@pytest.mark.parametrize(("compiled", "is_small"), [(False, True), (True, True), (True, False)])
def test_the_update_ratio_is_that_of_the_one_step(trainer, monkeypatch, compiled, is_small):
    job = blocks_job(
        11, freeze={"layers": 1, "until_step": 7}, summaries={"variables_every_steps": 5}
    )
    job = merged(job, train={"compile": compiled})
    each_step = trainer.train(job | {"checkpoint": {"every_steps": 1, "keep": "all"}})
    monkeypatch.setattr(blocks, "MAX_PARAMETERS_MEASURED_IN_CALL", 10**6 * is_small)
    run = trainer.train(job)
    for name in run.weights():
        steps = [10, 11] if name.startswith("layer_0") else [5, 10, 11]
        expected = {step: true_ratio(each_step, step, name) for step in steps}
        assert run.history[f"update_ratio/{name}"] == pytest.approx(expected, rel=1e-5)


def test_the_update_of_a_large_table_is_estimated_from_every_row(trainer, job_of):
    ids = np.random.default_rng(0).integers(0, 4096, (37, 6))
    model = [layers.Embedding(4096, 256, name="table"), layers.Flatten(), layers.Dense(3)]
    job = merged(job_of(model, x=ids), train={"steps": 2}, checkpoint={"every_steps": 1})
    run = trainer.train(job)
    exact = true_ratio(run, 2, "table/embeddings")
    assert run["update_ratio/table/embeddings"][-1] == pytest.approx(exact, rel=0.1)


def test_a_job_that_stops_early_ends_with_a_summary(trainer, penguins_job):
    run = trainer.train(
        merged(penguins_job, schedule={"learning_rate": 0}, evaluation={"patience": 1})
    )
    assert run.history["update_ratio/head/kernel"] == {run.progress.step: 0}


def test_the_clipped_share_counts_only_the_good_steps_that_had_a_clip(trainer):
    assert trainer.train(blocks_job()).progress.clipped_share is None
    run = Run(None)
    run.journal = {1: Adjustment(number=1, step=5, clip=Clip(global_norm=0.63))}
    trainer.train(blocks_job(), resume=run)
    assert 0 < run.progress.clipped_share == (run["grad_norm"][4:] > 0.63).mean() < 0.9
    assert not findings(run)


def test_clipping_nearly_every_step_is_found_and_goes_with_its_cause(trainer):
    job = blocks_job(450, clip={"global_norm": 0.001})
    early = trainer.train(job, stop_at=250)
    found = findings(early)["mostly_clipped"]
    assert found.field == "clip.global_norm" and "0.001 after the clip" in found.message
    early.journal = {1: Adjustment(number=1, clip=Clip(global_norm=100))}
    assert not findings(trainer.train(job, resume=early))


@pytest.mark.parametrize(
    ("sections", "field", "layers"),
    [
        (
            {"groups": [{"match": "layer_1", "learning_rate_scale": 1e-6}]},
            "groups[0].learning_rate_scale",
            "layer layer_1 does",
        ),
        (
            {"optimizer": {"layer_decay": 0.01}},
            "optimizer.layer_decay",
            "layers layer_0, layer_1 do",
        ),
        ({"schedule": {"learning_rate": 1e-10}}, "schedule.learning_rate", "layer_2, head do"),
    ],
)
def test_a_layer_that_does_not_move_is_found(trainer, sections, field, layers):
    (found,) = trainer.train(blocks_job(30, **sections)).progress.findings
    assert (found.type, found.field) == ("still_layers", field)
    assert layers in found.message and field in found.message


def test_a_layer_without_gradient_is_found_although_it_decays(trainer, job_of):
    dead = layers.Dense(4, "relu", name="dead", bias_initializer=initializers.Constant(-99))
    job = job_of([dead, layers.Dense(3, name="head")])
    run = trainer.train(merged(job, optimizer={"type": "adamw"}, train={"steps": 300}))
    message = findings(run)["still_layers"].message
    assert "The layer dead does not move: the gradient was exactly 0 at the last 3" in message


def test_overfitting_is_found_with_its_evidence(trainer, job_of, arrays):
    noise = np.random.default_rng(1).integers(0, 3, 37)
    job = job_of([layers.Dense(64, "relu"), layers.Dense(3)], y=noise)
    job = merged(job, optimizer={"type": "adam"}, schedule={"learning_rate": 0.02})
    job = merged(
        job, data={"validation_fraction": 0.3}, train={"steps": 120}, evaluation={"metric": "loss"}
    )
    run = trainer.train(job)
    (found,) = run.progress.findings
    lowest, last = run["eval/loss"].min(), run["eval/loss"][-1]
    assert (
        f"from step {run.best.step} to 120 the validation loss rose from {lowest:.3g} to {last:.3g}"
        in found.message
    )
    assert found.field == "train.steps"
    assert trainer.train(job, resume=trainer.train(job, stop_at=50)).progress.findings == [found]
    assert not findings(trainer.train(merged(job, evaluation={"patience": 5})))


@pytest.mark.parametrize(
    ("validation", "training", "is_found"),
    [
        ([0.6, 0.4, 0.45, 0.5], [0.6, 0.4, 0.3, 0.2], True),
        ([0.6, 0.4, 0.41, 0.5], [0.6, 0.4, 0.3, 0.2], False),
        ([0.6, 0.4, 0.5, 0.6], [0.6, 0.4, 0.5, 0.6], False),
        ([0.6, 0.01, 0.02, 0.03], [0.6, 0.02, 0.01, 0.001], False),
        ([0.6, 0.4, 0.5, 0.39], [0.6, 0.4, 0.3, 0.2], False),
    ],
    ids=["rising", "one outlier", "both rise", "noise near zero", "recovered"],
)
def test_what_counts_as_overfitting(validation, training, is_found):
    evidence = Overfitting()
    for step, (held_out, trained) in enumerate(zip(validation, training, strict=True), 1):
        evidence.observe_training(np.array([trained], np.float32))
        evidence.observe_validation(step, held_out)
    assert bool(evidence.finding(0.7, None, "train.epochs")) == is_found


@pytest.mark.parametrize(
    "sections",
    [
        {"clip": {"global_norm": 1}, "schedule": {"type": "linear", "warmup": {"ratio": 0.5}}},
        {
            "clip": {"adaptive": 0.01, "auto": True},
            "optimizer": {"type": "muon", "layer_decay": 0.7},
        },
        {"schedule": "one_cycle", "train": {"steps": 60}},
        {"freeze": {"layers": 2, "until_step": 100, "thaw_every_steps": 199}, "optimizer": "sgd"},
    ],
)
def test_a_healthy_job_has_none(trainer, penguins_job, sections):
    job = merged(penguins_job, model={"hidden": [32, 32]}, train={"steps": 300})
    assert not findings(trainer.train(merged(job, **sections)))
