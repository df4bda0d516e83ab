"""Groups and layer decay: who gets which rule and which rate, and what is refused."""

import keras
import numpy as np
import pytest
from keras import layers

from tests.support.optimizer_cases import blocks_job
from tests.support.trainer import merged


def by_name(planned, field):
    return {row.name: getattr(row, field) for row in planned.variables}


def by_layer(planned, field):
    return {row.name.split("/")[0]: getattr(row, field) for row in planned.variables}


def test_the_first_group_wins_and_layer_decay_multiplies_its_scale(trainer, tokens_job):
    groups = [
        {"match": "^head/", "learning_rate_scale": 10, "optimizer": "lion"},
        {"match": "bias$", "learning_rate_scale": 3},
    ]
    planned = trainer.plan(merged(tokens_job, optimizer={"layer_decay": 0.5}, groups=groups))
    rows = {
        row.name: (row.group, row.learning_rate_scale, row.optimizer) for row in planned.variables
    }
    assert rows["head/bias"] == (0, 10, "lion")
    assert rows["ln_f/gamma"] == (None, 1, "sgd")
    assert rows["layer_1/dense/bias"] == (1, 1.5, "sgd")
    assert rows["layer_0/dense/kernel"] == (None, 0.25, "sgd")
    assert by_layer(planned, "learning_rate_scale")["embeddings"] == 0.125
    (head,) = (curve for curve in planned.rate_curves if curve.group == 0)
    assert (head.layers, head.optimizers, head.values) == (["head"], ["lion"], [1.0] * 4)
    assert sum(each.parameters for each in planned.rate_curves) == planned.parameters.trained
    assert planned.parameters.optimizer_state == head.parameters


def test_depth_follows_the_order_of_use_and_not_of_declaration(trainer, plugin_job):
    class HeadFirst(keras.Model):
        def __init__(self):
            super().__init__()
            names = ["head", "layer_1", "between", "layer_0", "stem"]
            self.parts = [layers.Dense(3, name=name) for name in names]

        def call(self, x):
            for part in reversed(self.parts):
                x = part(x)
            return x

    planned = trainer.plan(merged(plugin_job(HeadFirst), optimizer={"layer_decay": 0.5}))
    expected = {"head": 1, "layer_1": 0.5, "between": 0.25, "layer_0": 0.25, "stem": 0.125}
    assert by_layer(planned, "learning_rate_scale") == expected


def test_a_transformers_pooler_follows_its_blocks(trainer, tiny, tmp_path):
    (file := tmp_path / "rows.csv").write_text(
        "text,label\n" + "a good day,up\na bad day,down\n" * 8
    )
    job = {
        "task": "classification",
        "model": {"type": "pretrained", **tiny("bert")},
        "data": {"train": file, "text": "text", "target": "label", "validation_fraction": 0},
        "optimizer": {"type": "muon", "layer_decay": 0.5},
        "freeze": {"only": "^head/", "until_step": 1, "thaw_every_steps": 2},
        "train": {"steps": 7},
    }
    planned = trainer.train(job).planned
    scales = {"embeddings": 0.125, "layer_0": 0.25, "layer_1": 0.5, "pooler": 1, "head": 1}
    assert by_layer(planned, "learning_rate_scale") == scales
    firsts = {"embeddings": 6, "layer_0": 4, "layer_1": 2, "pooler": 2, "head": 1}
    assert by_layer(planned, "first_step") == firsts
    own = {name for name, kind in by_name(planned, "optimizer").items() if kind == "muon"}
    assert len(own) == 12 and all(n.startswith("layer_") and n.endswith("kernel") for n in own)


def test_muon_takes_the_matrices_of_its_match_and_leaves_the_rest_to_adamw(trainer):
    planned = trainer.plan(blocks_job(optimizer={"type": "muon", "match": ["^head/", "layer_0"]}))
    kinds = by_name(planned, "optimizer")
    assert {name for name in kinds if kinds[name] == "muon"} == {"layer_0/kernel", "head/kernel"}
    assert set(kinds.values()) == {"muon", "adamw"}


@pytest.mark.parametrize(
    ("sections", "field", "words"),
    [
        ({"groups": [{"match": "^haed/"}]}, "groups[0].match[0]", "nearest names are head/"),
        (
            {"optimizer": "muon", "groups": [{"match": "^head/", "optimizer": {"momentum": 0.5}}]},
            "groups[0].optimizer.type",
            "muon would train nothing",
        ),
        (
            {"optimizer": {"type": "muon", "match": ["layer_0", "bias"]}},
            "optimizer.match[1]",
            "two axes",
        ),
        (
            {"groups": [{"match": "bias"}, {"match": "head/bias"}]},
            "groups[1].match",
            "to groups[0]",
        ),
        (
            {"groups": [{"match": "kernel"}, {"match": "bias"}, {"match": "^head/"}]},
            "groups[2].match",
            "to groups[0], groups[1]",
        ),
        (
            {"groups": [{"match": "layer_0"}], "freeze": {"layers": 1}},
            "groups[0].match",
            "is trained",
        ),
        (
            {"groups": [{"match": "head", "optimizer": "muon"}]},
            "groups[0].optimizer.type",
            "its match",
        ),
        ({"optimizer": {"type": "muon", "match": "bias"}}, "optimizer.type", "would train nothing"),
        (
            {"groups": [{"match": "head", "optimizer": {"type": "muon", "match": "zz"}}]},
            "groups[0].optimizer.match[0]",
            "matches no variable",
        ),
    ],
)
def test_what_would_do_nothing_is_refused(trainer, sections, field, words):
    faults = trainer.faults(blocks_job(**sections))
    assert list(faults) == [field] and words in faults[field]


def test_an_optional_group_may_match_nothing(trainer):
    planned = trainer.plan(blocks_job(groups=[{"match": [{"pattern": "zz", "optional": True}]}]))
    assert set(by_name(planned, "group").values()) == {None}


def test_fields_that_go_by_depth_need_numbered_blocks(trainer, job_of):
    job = job_of([layers.Dense(4, name="base"), layers.Dense(3)])
    freeze = {"match": "base", "until_step": 1, "thaw_every_steps": 1}
    faults = trainer.faults(merged(job, optimizer={"layer_decay": 0.9}, freeze=freeze))
    assert faults.keys() == {"optimizer.layer_decay", "freeze.thaw_every_steps"}


def test_many_layers_share_a_bounded_number_of_points(trainer, penguins_job):
    job = merged(penguins_job, model={"hidden": [1] * 120}, train={"steps": 10**6})
    restarts = {"type": "cosine", "restarts": {"steps": 7}}
    planned = trainer.plan(merged(job, optimizer={"layer_decay": 0.99}, schedule=restarts))
    assert len(planned.rate_curves) == 121
    assert sum(len(each.steps) for each in planned.rate_curves) < 51_000
    assert all(np.all(np.diff(each.steps) > 0) for each in planned.rate_curves)


@pytest.mark.parametrize(("rate", "decayed"), [(0.5, {"head/bias"}), (0, set())])
def test_a_groups_own_decay_keeps_the_exclusions_of_the_job(trainer, rate, decayed):
    optimizer = {"type": "muon", "weight_decay": {"rate": 0.1, "exclude": "kernel"}}
    groups = [{"match": "^head/", "optimizer": {"weight_decay": rate}}]
    rows = trainer.plan(blocks_job(optimizer=optimizer, groups=groups)).variables
    assert {row.name for row in rows if row.decayed and row.group == 0} == decayed
