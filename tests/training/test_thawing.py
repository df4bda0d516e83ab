"""Variables that are frozen for a while."""

import numpy as np
import pytest
from keras import layers

from tests.support.optimizer_cases import blocks_job
from tests.support.trainer import assert_same_bytes, assert_same_run, merged

KEEP_EACH = {"every_steps": 1, "keep": "all"}
IN_TURNS = {"layers": 3, "until_step": 3, "thaw_every_steps": 2}


def test_until_it_thaws_a_job_is_the_one_that_stays_frozen(trainer):
    job = blocks_job(9, checkpoint=KEEP_EACH, average={"decay": 0.5}, clip={"global_norm": 0.1})
    frozen, run = (trainer.train(job | {"freeze": each}) for each in ({"layers": 3}, IN_TURNS))

    for read in ("weights", "state", "averaged"):
        assert_same_bytes(getattr(run, read)(3), getattr(frozen, read)(3))
    thawed = [(each.step, each.data["layers"]) for each in run.events_of("thawed")]
    assert thawed == [(4, ["layer_2"]), (6, ["layer_1"]), (8, ["layer_0"])]
    assert "optimizer/first_moment/layer_2/kernel" in run.state(4)
    assert not any("layer_1" in key for key in run.state(5))
    assert run.planned.parameters.frozen == 0
    bottom = run.planned.rate_curves[0]
    assert (bottom.layers, bottom.values) == (["layer_0"], [0] * 7 + [1e-3] * 2)


@pytest.mark.parametrize("mode", ["exclude", "zero_gradient"])
def test_a_thawed_variable_makes_adams_first_step(trainer, mode):
    """Which moves every value by the rate, however many steps the others have made."""
    freeze = {"layers": 1, "until_step": 5, "mode": mode}
    adam = {"type": "adam", "epsilon": 1e-12}
    run = trainer.train(blocks_job(6, optimizer=adam, freeze=freeze, checkpoint=KEEP_EACH))
    before, last, after = (run.weights(step)["layer_0/kernel"] for step in (1, 5, 6))
    assert (before == last).all()
    np.testing.assert_allclose(abs(after - last), 1e-3, rtol=1e-3)


@pytest.mark.parametrize("recompute", [False, True])
def test_a_thawed_batch_norm_learns_again(trainer, job_of, arrays, recompute):
    model = [layers.BatchNormalization(name="norm", momentum=0.5), layers.Dense(3)]
    job = merged(job_of(model, x=arrays["x"] + 5), train={"steps": 3, "recompute": recompute})
    job = merged(job, freeze={"match": "^norm/", "until_step": 2}, checkpoint=KEEP_EACH)
    run = trainer.train(job)
    assert not run.weights(2)["norm/moving_mean"].any()
    expected = (arrays["x"][16:24] + 5).mean(0) / 2
    assert run.weights(3)["norm/moving_mean"] == pytest.approx(expected, rel=1e-5)
    assert (run.weights(3)["norm/gamma"] != 1).all()


def test_a_rollback_to_before_a_thaw_freezes_again(trainer, job_of):
    model = [layers.Dense(4, name="base"), layers.BatchNormalization(name="norm"), layers.Dense(3)]
    job = merged(
        job_of(model),
        optimizer={"type": "sgd", "momentum": 0.5},
        groups=[{"match": "^base/", "learning_rate_scale": 2.0**126}],
        schedule={"learning_rate": 1},
        regularization={"l2": 1},
        freeze={"match": ["^base/", "^norm/"], "until_step": 3},
        average={"decay": 0.5},
        guard={"max_bad_steps": 1, "rollbacks": 1, "rollback_learning_rate_factor": 2**-126},
        train={"steps": 8},
    )
    run = trainer.train(job)
    assert run.rewinds[-1].rollback.step == 0
    calm = trainer.train(merged(job, schedule={"learning_rate": 2**-126}))
    assert not calm.rewinds
    assert_same_run(run, calm)


def test_the_larger_norm_after_a_thaw_is_no_spike(trainer, job_of, arrays):
    """Each step has all rows, and the frozen layer's gradient is far larger than the head's."""
    base = layers.Dense(4, name="base", kernel_initializer="zeros", bias_initializer="ones")
    job = merged(
        job_of([base, layers.Dense(3)], x=arrays["x"] * 100),
        schedule={"learning_rate": 1e-9},
        freeze={"match": "^base/", "until_step": 40},
        clip={"auto": True},
        guard={"spike": {"decay": 0.9}},
        train={"steps": 80, "batch_size": 37},
    )
    run = trainer.train(job)
    assert run["grad_norm"][40] > 10 * run["grad_norm"][39]
    assert not run["skipped"].any() and run["grad_scale"].min() > 0.99


def test_a_bad_step_names_the_variables_of_its_own_time(trainer, job_of, arrays):
    x = arrays["x"].copy()
    x[[0, 24], 0] = np.nan
    job = job_of([layers.Dense(4, name="base"), layers.Dense(3, name="head")], x=x)
    job = merged(
        job, freeze={"match": "^base/", "until_step": 2}, summaries={"histograms_every_steps": 3}
    )
    run = trainer.train(job)
    first, second = (each.data["variables"] for each in run.events_of("bad_step"))
    assert first == ["head/kernel", "head/bias"] and second == ["base/kernel", "base/bias", *first]
    assert [each.name for _, each in run.histograms if each.kind == "gradient"] == second


def test_the_plan_tells_of_what_the_job_is_too_short_to_thaw(trainer):
    planned = trainer.plan(blocks_job(5, freeze=IN_TURNS))
    rows = {row.name: (row.role, row.first_step) for row in planned.variables}
    assert rows["layer_2/bias"] == ("trained", 4) and rows["layer_1/bias"] == ("frozen", 6)
    assert planned.parameters.optimizer_state == 2 * planned.parameters.trained
    assert planned.warnings == [
        "The job ends at step 5, before layer_0, layer_1 would thaw (from step 6 on)."
    ]
    assert "one turn" in trainer.plan(blocks_job(freeze=IN_TURNS | {"layers": 1})).warnings[0]


def test_a_job_can_go_on_from_a_frozen_one_and_thaw_it(trainer):
    whole = trainer.train(job := blocks_job(9, freeze=IN_TURNS, checkpoint=KEEP_EACH))
    parent = trainer.train(blocks_job(3, freeze={"layers": 3}))
    init = {"init": {"job": "parent", "restore": "all"}}
    for checkpoint in (parent.kept[3], whole.kept[6]):
        child = trainer.train(job | init, init_checkpoint=checkpoint.folder)
        assert_same_bytes(child.weights(), whole.weights())
    faults = trainer.faults(blocks_job(12) | init, init_checkpoint=whole.kept[9].folder)
    assert "it thawed layer_0/kernel" in faults["init.restore"]


def test_a_job_cannot_claim_a_thaw_that_its_parent_did_not_have(trainer):
    freeze = {"layers": 1, "mode": "zero_gradient"}
    parent = trainer.train(blocks_job(4, freeze=freeze))
    job = blocks_job(6, freeze=freeze | {"until_step": 2}, init={"job": "parent", "restore": "all"})
    faults = trainer.faults(job, init_checkpoint=parent.kept[4].folder)
    assert "it did not thaw layer_0/kernel" in faults["init.restore"]


@pytest.mark.parametrize(
    ("sections", "first_counted"),
    [
        ({"freeze": {"layers": 1, "until_step": 9}}, 10),
        ({"freeze": {"layers": 1, "until_step": 99}}, 2),
        ({"average": {"decay": 0.5}}, 6),
    ],
)
def test_patience_waits_for_the_last_thaw_and_for_the_average(
    trainer, penguins_job, sections, first_counted
):
    schedule = {"type": "plateau", "learning_rate": 1e-12, "patience": 2}
    evaluation = {"metric": "accuracy", "every_steps": 1, "patience": 4}
    run = trainer.train(penguins_job | sections | {"schedule": schedule, "evaluation": evaluation})
    assert run.progress.step == first_counted + 3
    assert run.events_of("adjusted")[0].step > first_counted + 1
