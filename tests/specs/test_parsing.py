import json
from copy import deepcopy
from typing import Any

import pytest

from service.job_spec.parsing import parse_spec
from service.job_spec.spec import JobSpec
from service.specs.faults import InvalidSpec
from service.specs.patterns import OptionalPattern, matching, unmatched
from tests.specs.spec_documents import TABLE_JOB, Document, faults_in, job

PRETRAINED = {"type": "pretrained", "name": "some/encoder"}
NO_VALIDATION = {"train": "a.csv", "validation_fraction": 0}


def test_defaults_are_filled_in() -> None:
    spec, warnings = parse_spec(job())
    stored = spec.model_dump(mode="json")
    assert not warnings
    assert stored["version"] == 1
    assert stored["optimizer"]["type"] == "adamw"
    assert stored["optimizer"]["weight_decay"]["rate"] == 0.01
    assert stored["schedule"]["learning_rate"] == 1e-3
    assert stored["data"]["validation_fraction"] == 0.1
    assert (stored["evaluation"]["metric"], stored["evaluation"]["mode"]) == ("accuracy", "max")
    assert (stored["guard"]["action"], stored["guard"]["max_bad_steps"]) == ("skip", 20)
    assert stored["freeze"]["except"] == []


@pytest.mark.parametrize("schedule", [None, "cosine", {"warmup": {"steps": 2}}])
def test_a_pretrained_model_has_a_lower_default_rate(schedule: object) -> None:
    spec = parse_spec(job(model=PRETRAINED, schedule=schedule)).spec
    assert spec.schedule.model_dump()["learning_rate"] == 5e-5


@pytest.mark.parametrize("max_length", [96, 96.0, "96"])
def test_stride_is_a_third_of_max_length(max_length: object) -> None:
    data = {"train": "squad.json", "max_length": max_length}
    spec = parse_spec(job(task="question_answering", model=PRETRAINED, data=data)).spec
    assert spec.data.stride == 32


def test_short_forms() -> None:
    spec = parse_spec(
        job(model="mlp", optimizer={"weight_decay": 0.2}, freeze={"match": "head"}, clip=None)
    ).spec
    assert spec.model.type == "mlp"
    assert spec.optimizer.weight_decay.rate == 0.2
    assert spec.freeze.match == ["head"]


def test_a_groups_optimizer_is_the_jobs_unless_it_names_a_type() -> None:
    optimizer = {"type": "sgd", "momentum": 0.9, "weight_decay": 0.1, "layer_decay": 0.5}
    groups = [{"match": "a", "optimizer": each} for each in ({"weight_decay": 0}, "sgd", None)]
    spec = parse_spec(job(optimizer=optimizer, groups=groups)).spec
    stored = spec.model_dump(mode="json")
    changed, replaced, same = (group["optimizer"] for group in stored["groups"])
    assert (changed["type"], changed["momentum"], changed["weight_decay"]["rate"]) == (
        "sgd",
        0.9,
        0,
    )
    assert (replaced["momentum"], replaced["layer_decay"], same) == (0, None, None)
    assert parse_spec(stored).spec == spec


@pytest.mark.parametrize(
    ("fields", "path", "words"),
    [
        ({"groups": [{"match": []}]}, "groups[0].match", "needs a pattern"),
        (
            {"groups": [{"match": "a", "optimizer": {"layer_decay": 0.5}}]},
            "groups[0].optimizer.layer_decay",
            "for all groups",
        ),
        ({"groups": [{"match": "a", "learning_rate": 1}]}, "groups[0].learning_rate", "_scale"),
        ({"groups": [{"match": "a"}] * 101}, "groups", "at most 100"),
        ({"groups": [{"match": ["a"] * 1000}] * 11}, "groups", "at most 10,000"),
        ({"freeze": {"layers": 1, "thaw_every_steps": 5}}, "freeze.thaw_every_steps", "until_step"),
        ({"average": {"decay": 1}}, "average.decay", "less than 1"),
    ],
)
def test_faults_of_groups_thaws_and_averages(fields: Document, path: str, words: str) -> None:
    faults = faults_in(job(**fields))
    assert list(faults) == [path] and words in faults[path]


def test_every_fault_is_reported_at_once() -> None:
    document = job(
        colour="red",
        optimizer={"type": "adam", "beta1": 1, "betta2": 0.9},
        schedule={"type": "cosin"},
        freeze={"match": ["ok", "("]},
        train={"steps": True},
        evaluation={"metric": "rmse"},
    )
    assert set(faults_in(document)) == {
        "colour",
        "optimizer.beta1",
        "optimizer.betta2",
        "schedule.type",
        "freeze.match[1]",
        "train.steps",
        "evaluation.metric",
    }


def test_a_refusal_carries_the_sections_that_are_valid() -> None:
    with pytest.raises(InvalidSpec) as refusal:
        parse_spec(job(clip={"norm": -1}))
    assert refusal.value.valid_sections["data"].train == "train.csv"
    assert "clip" not in refusal.value.valid_sections


def test_what_is_required() -> None:
    assert set(faults_in({})) == {"task", "model", "data", "train.steps"}
    assert set(faults_in([TABLE_JOB])) == {"spec"}


@pytest.mark.parametrize(
    ("fields", "path", "name"),
    [
        ({"optimiser": "sgd"}, "optimiser", "optimizer"),
        ({"recipie": {}}, "recipie", "recipe"),
        ({"optimizer": "AdamW"}, "optimizer.type", "adamw"),
        ({"clip": {"globalnorm": 1}}, "clip.globalnorm", "global_norm"),
        ({"freeze": {"exept": "a"}}, "freeze.exept", "except"),
        ({"evaluation": {"metric": "acuracy"}}, "evaluation.metric", "accuracy"),
    ],
)
def test_a_wrong_name_gets_the_nearest(fields: Document, path: str, name: str) -> None:
    assert f'did you mean "{name}"?' in faults_in(job(**fields))[path]


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"optimizer": {"type": "sgd", "nesterov": True}}, "optimizer.nesterov"),
        (
            {"optimizer": {"weight_decay": {"rate": 0, "exclude": "bias"}}},
            "optimizer.weight_decay.exclude",
        ),
        ({"schedule": {"warmup": {"steps": 0, "power": 2}}}, "schedule.warmup.power"),
        ({"schedule": {"type": "linear", "extrapolate": True}}, "schedule.extrapolate"),
        ({"freeze": {"except": "head"}}, "freeze.except"),
        ({"freeze": {"until_step": 5}}, "freeze.until_step"),
        (
            {"schedule": {"type": "cosine", "restarts": {"steps": 5}, "decay_steps": 9}},
            "schedule.decay_steps",
        ),
        (
            {"schedule": {"type": "one_minus_sqrt", "start_step": 5, "extrapolate": True}},
            "schedule.extrapolate",
        ),
        ({"guard": {"action": "fail", "rollbacks": 1}}, "guard.rollbacks"),
        ({"data": {"train": "a", "validation": "b", "split_seed": 1}}, "data.split_seed"),
        ({"data": {"train": "a", "max_length": 64}}, "data.max_length"),
        ({"data": NO_VALIDATION, "evaluation": {"patience": 2}}, "evaluation.patience"),
        ({"model": {"type": "mlp", "hidden": [], "dropout": 0.1}}, "model.dropout"),
        (
            {"task": "regression", "train": {"steps": 1, "label_smoothing": 0.1}},
            "train.label_smoothing",
        ),
    ],
)
def test_a_setting_without_effect_is_refused(fields: Document, path: str) -> None:
    faults = faults_in(job(**fields))
    assert list(faults) == [path]
    assert faults[path].startswith("has no effect")


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"train": {"steps": 1, "epochs": 1}}, "train.epochs"),
        ({"train": {"steps": 1, "batch_size": 2, "microbatches": 3}}, "train.microbatches"),
        ({"clip": {"norm": 1, "global_norm": 1}}, "clip.global_norm"),
        ({"clip": {"value": [1, -1]}}, "clip.value"),
        ({"clip": {"norm": float("inf")}}, "clip.norm"),
        ({"schedule": {"warmup": {"steps": 1, "ratio": 0.1}}}, "schedule.warmup"),
        ({"schedule": {"type": "piecewise", "boundaries": [1], "values": [1]}}, "schedule.values"),
        ({"schedule": "plateau", "data": NO_VALIDATION}, "schedule.type"),
        ({"freeze": {"layers": 3}}, "freeze.layers"),
        ({"task": "language_modeling"}, "model.type"),
        ({"task": "custom"}, "task"),
        ({"evaluation": {"mode": "min"}}, "evaluation.mode"),
        ({"init": {"job": "a", "file": "b"}}, "init"),
        ({"name": "a\0b"}, "name"),
        ({"model": {"type": "plugin", "name": "p", "args": {"a": [float("nan")]}}}, "model.args"),
        ({"model": {"type": "plugin", "name": "p", "args": {"a": {"b": "\0"}}}}, "model.args"),
    ],
)
def test_contradictions_and_unstorable_values_are_refused(fields: Document, path: str) -> None:
    assert list(faults_in(job(**fields))) == [path]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"optimizer": "adafactor", "schedule": "plateau", "clip": {"value": [-1, 2]}},
        {"optimizer": "rmsprop", "guard": {"spike": {}, "max_bad_steps": None}},
        {"freeze": {"layers": 1, "except": [{"pattern": "bias", "optional": True}]}},
        {"data": {"train": ["a", "b"], "validation": "c"}, "checkpoint": {"every_seconds": None}},
        {"task": "question_answering", "model": PRETRAINED, "data": {"train": "squad.json"}},
        {"task": "custom", "model": {"type": "plugin", "name": "p", "args": {"a": [1, None]}}},
    ],
)
def test_a_stored_spec_gives_the_same_bytes_again(fields: dict[str, Any]) -> None:
    document = job(**fields)
    submitted = deepcopy(document)
    stored = json.dumps(parse_spec(document).spec.model_dump(mode="json"))
    assert json.dumps(parse_spec(json.loads(stored)).spec.model_dump(mode="json")) == stored
    assert document == submitted


def test_the_spec_has_a_json_schema() -> None:
    assert JobSpec.model_json_schema()["required"] == ["task", "model", "data", "train"]


def test_patterns_are_unanchored_and_must_match_unless_optional() -> None:
    names = ["layer_0/dense/kernel", "layer_0/dense/bias", "head/kernel"]
    assert matching(["dense/k", "^head"], names) == {names[0], names[2]}
    optional = OptionalPattern(pattern="absent", optional=True)
    (fault,) = unmatched({"freeze.match": [optional, "haed/kernel", "bias"]}, names)
    assert fault.field == "freeze.match[1]"
    assert "nearest names are head/kernel" in fault.message
