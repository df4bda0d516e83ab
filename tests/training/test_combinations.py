"""Seeded draws of the train op's fields, in any combination."""

import random

import numpy as np
import pytest
import tensorflow as tf

from service.optimizers import OPTIMIZERS
from service.optimizers.rule import rule_for
from service.protocol import Adjustment
from service.specs.gradients import Clip
from service.training.step import optimizer
from tests.support.trainer import Run, Trainer, assert_same_run

STEPS = 40
SCHEDULES = [
    {"type": "one_cycle", "peak_at": 0.4},
    {"type": "cosine", "restarts": {"steps": 5, "factor": 2}, "warmup": {"steps": 3}},
    {"type": "one_minus_sqrt", "start_step": 20, "warmup": {"ratio": 0.1}},
    {"type": "constant"},
]
CLIPS = [
    {},
    {"auto": True},
    {"adaptive": 0.05, "global_norm": 1},
    {"adaptive": 1, "auto": True, "norm": 1},
]


def drawn_job(draw, penguins):
    def maybe(section):
        return section if draw.random() < 0.7 else None

    groups = [
        {
            "match": "^head/",
            "learning_rate_scale": 3,
            "optimizer": draw.choice(["lion", "sgd", "lamb"]),
        },
        {"match": "bias$", "learning_rate_scale": 0.5, "optimizer": maybe({"weight_decay": 0})},
    ]
    freeze = {
        "layers": draw.randint(1, 2),
        "until_step": draw.randint(1, 30),
        "thaw_every_steps": maybe(draw.randint(1, 9)),
        "mode": draw.choice(["exclude", "exclude", "zero_gradient"]),
    }
    return {
        "task": "classification",
        "model": {
            "type": "mlp",
            "hidden": [8, 6],
            "batch_norm": draw.random() < 0.5,
            "dropout": 0.1,
        },
        "data": {"train": penguins, "target": "species"},
        "optimizer": {
            "type": draw.choice([*OPTIMIZERS, "muon", "lion"]),
            "weight_decay": 0.1,
            "layer_decay": draw.choice([1, 0.7]),
        },
        "groups": maybe(groups[: draw.randint(1, 2)]),
        "schedule": draw.choice(SCHEDULES) | {"learning_rate": 0.01},
        "freeze": maybe(freeze),
        "average": maybe({"decay": 0.8}),
        "clip": draw.choice(CLIPS),
        "guard": {
            "spike": maybe({"decay": 0.9, "sigmas": 3}),
            "max_bad_steps": None,
            "action": draw.choice(["skip", "zero"]),
        },
        "summaries": {"variables_every_steps": 7},
        "train": {
            "steps": STEPS,
            "microbatches": draw.choice([1, 1, 2]),
            "precision": draw.choice(["float32", "float32", "mixed_bfloat16", "mixed_float16"]),
            "compile": draw.random() < 0.2,
            "recompute": draw.random() < 0.2,
        },
    }


@pytest.mark.parametrize("seed", range(10))
def test_a_job_that_stops_anywhere_ends_with_the_same_bytes(tmp_path, penguins, seed):
    draw = random.Random(seed)
    job, clip = drawn_job(draw, penguins), Clip(**draw.choice(CLIPS))
    journal = {1: Adjustment(number=1, step=draw.randint(1, 2 * STEPS), clip=clip)}
    whole, run = Run(None), Run(None)
    whole.journal, run.journal = dict(journal), dict(journal)
    Trainer(tmp_path).train(job, resume=whole)

    # Just before a thaw or just after it, and once anywhere.
    thaws = [event.step for event in whole.events_of("thawed")]
    stops = {draw.randint(1, STEPS - 1), *([draw.choice(thaws) - seed % 2] if thaws else [])}
    for step in sorted(stops - {STEPS}):
        Trainer(tmp_path, block_seconds=0).train(job, resume=run, stop_at=step)
        assert max(run.kept) == step
    Trainer(tmp_path).train(job, resume=run)

    assert_same_run(whole, run)
    assert run.progress.clipped_share == whole.progress.clipped_share
    assert run.progress.findings == whole.progress.findings


@pytest.mark.parametrize("seed", range(10))
def test_the_plans_rates_are_those_that_reach_each_variable(trainer, penguins, monkeypatch, seed):
    job = drawn_job(random.Random(seed), penguins) | {"guard": None}
    job["train"] |= {"compile": False, "precision": "float32"}
    planned, applied = trainer.plan(job), {}

    def observed(spec):
        rule = rule_for(spec)
        move = rule.move

        def noting_move(weight, gradient, slots, at):
            rates = applied.setdefault(names[id(weight)], [])
            tf.numpy_function(lambda rate: rates.append(rate), [at.rate], [])
            move(weight, gradient, slots, at)

        rule.move = noting_move
        return rule

    names, use = {}, optimizer.Optimizer.use

    def noting_use(self, weights):
        names.update({id(each.tensor): each.name for each in weights})
        use(self, weights)

    monkeypatch.setattr(optimizer, "rule_for", observed)
    monkeypatch.setattr(optimizer.Optimizer, "use", noting_use)
    run = trainer.train(job)

    assert run["learning_rate"].tolist() == np.float32(planned.learning_rate.values).tolist()
    curves = {(c.group, c.learning_rate_scale, c.first_step): c for c in planned.rate_curves}
    trained = [row for row in planned.variables if row.role == "trained"]
    assert len(trained) >= 6
    for row in trained:
        curve = curves[row.group, row.learning_rate_scale, row.first_step]
        assert curve.steps == list(range(1, STEPS + 1)) and not any(
            curve.values[: row.first_step - 1]
        )
        learning = applied[row.name]
        # Until it thaws, such a variable is given zeros.
        if (job["freeze"] or {}).get("mode") == "zero_gradient":
            learning = learning[row.first_step - 1 :]
        np.testing.assert_allclose(learning, curve.values[row.first_step - 1 :], rtol=2e-7)
