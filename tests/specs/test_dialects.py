from typing import Any

import pytest

from service.job_spec.parsing import ParsedSpec
from service.job_spec.recipes.merging import value_at
from service.specs.patterns import matching, unmatched
from service.specs.rates import Rates
from tests.specs.spec_documents import Document, faults_in, recipe_job, translated, warns

NAMES = [
    "embeddings/embeddings",
    "layer_0/dense/kernel",
    "layer_0/dense/bias",
    "layer_1/layer_norm/gamma",
    "layer_10/r_w_bias",
    "ln_f/gamma",
    "head/kernel",
]
ADAFACTOR = {"opt_name": "adafactor", "beta1": 0}
TRACKER = {"grad_norm_tracker": {"cls": "GradNormTracker"}}
SINGLE_CLIP = {"clip_gradient_single_norm_to_value": 0.5}


def one_of(section: str, name: str, **settings: Any) -> Document:
    return {section: {"type": name, name: settings}}


def curve(parsed: ParsedSpec, steps: int) -> list[float]:
    return list(Rates(parsed.spec.schedule, steps).at(range(1, steps + 1)))


@pytest.mark.parametrize(
    ("dialect", "params", "section", "expected"),
    [
        ("gpt2", {}, "optimizer", {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3}),
        ("gpt2", {"weight_decay": 0.1}, "optimizer.weight_decay", {"rate": 0.1, "exclude": []}),
        ("gpt2", {**ADAFACTOR, "decay_type": "none"}, "optimizer.second_moment", {"exponent": 0.8}),
        ("gpt2", {**ADAFACTOR, "decay_type": "adam"}, "optimizer.second_moment", {"beta2": 0.9}),
        (
            "gpt2",
            {"precision": "bfloat16", "memory_saving_gradients": "true"},
            "train",
            {"precision": "mixed_bfloat16", "recompute": True},
        ),
        ("easytransfer", {}, "optimizer", {"type": "adam", "beta2": 0.98, "epsilon": 1e-6}),
        (
            "easytransfer",
            {"weight_decay_ratio": 0.1},
            "optimizer",
            {"beta2": 0.999, "weight_decay.bias_corrected": True},
        ),
        ("easytransfer", {"optimizer_name": "lamb"}, "optimizer", {"epsilon": 1e-8}),
        (
            "easytransfer",
            {"optimizer_name": "adagrad", "weight_decay_ratio": 0.1},
            "optimizer",
            {"epsilon": 0, "initial_accumulator": 0.1, "weight_decay.rate": 0},
        ),
        ("easytransfer", {"clip_norm": "false"}, "clip", {"global_norm": None}),
        ("easytransfer", {"warmup_ratio": 0.39}, "schedule.warmup", {"steps": 3}),
        ("jack", {}, "train", {"epochs": 10}),
        (
            "jack",
            {"optimizer": "rmsprop"},
            "optimizer",
            {"epsilon": 1e-10, "epsilon_in_root": True, "initial_accumulator": 1},
        ),
        ("jack", {"clip": [-1, 2]}, "clip", {"value": [-1, 2]}),
        ("jack", {"clip": 2, "clip_op": "clip_by_norm"}, "clip", {"norm": 2, "value": None}),
        ("jack", {"clip": 2, "clip_op": "other"}, "clip", {"norm": None, "value": None}),
        ("jack", {"clip_value": -3}, "clip", {"value": 3}),
        ("jack", {"learning_rate": 1e-5}, "schedule", {"type": "constant"}),
        (
            "jack",
            {"learning_rate_decay": 0.5},
            "schedule",
            {"factor": 0.5, "patience": 1, "compare_with": "previous", "end_learning_rate": 1e-4},
        ),
        ("lingvo", {}, "guard", {"action": "zero", "max_bad_steps": None, "spike": None}),
        ("lingvo", {}, "optimizer", {"epsilon": 1e-6, "weight_decay.rate": 0}),
        ("lingvo", {"optimizer": "Adagrad"}, "optimizer", {"initial_accumulator": 1}),
        ("lingvo", {"optimizer": {"cls": "optimizer.AdaDelta"}}, "optimizer", {"epsilon": 1e-8}),
        (
            "lingvo",
            {"optimizer": {"cls": "RMSProp"}},
            "optimizer",
            {"momentum": 0.9, "epsilon": 1, "epsilon_in_root": True, "initial_accumulator": 1},
        ),
        (
            "lingvo",
            {"optimizer": {"cls": "Momentum", "use_nesterov": True}},
            "optimizer",
            {"momentum": 0.9, "nesterov": True, "learning_rate_in_velocity": False},
        ),
        (
            "lingvo",
            {**TRACKER, "grad_norm_to_clip_to_zero": 5},
            "guard",
            {"reject_norm": 5, "spike.decay": 0.995, "spike.sigmas": 4},
        ),
        (
            "lingvo",
            {**TRACKER, **SINGLE_CLIP, "grad_norm_to_clip_to_zero": 5},
            "guard",
            {"reject_norm": None, "spike": None},
        ),
        ("xlnet", {}, "clip", {"global_norm": None}),
        ("xlnet", {"weight_decay_rate": 0.1}, "clip", {"global_norm": 1}),
        ("triviaqa", {"weight_decay_rate": 0}, "clip", {"global_norm": 1}),
        ("triviaqa", {}, "schedule", {"decay_steps": 51_000, "warmup.steps": 5000}),
        (
            "model_garden",
            one_of("optimizer", "sgd", momentum=0.5),
            "optimizer",
            {"learning_rate_in_velocity": True},
        ),
        ("model_garden", one_of("optimizer", "rmsprop"), "optimizer", {"epsilon_in_root": False}),
        (
            "model_garden",
            one_of("optimizer", "rmsprop", momentum=0.5),
            "optimizer",
            {"epsilon_in_root": True},
        ),
        ("model_garden", one_of("optimizer", "lamb"), "optimizer", {"exclude_from_adaptation": []}),
        ("model_garden", {"learning_rate": None}, "schedule", {"learning_rate": 1e-3}),
    ],
)
def test_translation(dialect: str, params: Document, section: str, expected: Document) -> None:
    stored = translated(dialect, params).spec.model_dump(mode="json")
    assert {name: value_at(stored, f"{section}.{name}") for name in expected} == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"global_norm": 1}),
        ({"gradient_clip_norm": 0, "clipnorm": 2}, {"norm": 2}),
        ({"global_clipnorm": 0.5}, {"global_norm": 0.5}),
        ({"clipnorm": 2, "clipvalue": 1}, {"global_norm": 1}),
        ({"clipnorm": 0.5}, {"first_global_norm": 1, "norm": 0.5}),
        (
            {"clipvalue": 0.1, "global_clipnorm": 0.5},
            {"first_global_norm": 1, "value": 0.1, "global_norm": 0.5},
        ),
    ],
)
def test_model_gardens_adamw_clips_ahead_of_the_rest(
    settings: Document, expected: Document
) -> None:
    clip = translated("model_garden", one_of("optimizer", "adamw", **settings)).spec.clip
    assert clip.model_dump(exclude_none=True) == expected


def test_model_gardens_offset_moves_the_rate_and_not_the_warmup() -> None:
    stepwise = one_of("learning_rate", "stepwise", boundaries=[1], values=[4, 2], offset=2)
    parsed = translated("model_garden", stepwise | one_of("warmup", "linear", warmup_steps=2))
    assert curve(parsed, 5) == [0, 2, 4, 4, 2]
    halving = {"initial_learning_rate": 1, "decay_steps": 1, "decay_rate": 0.5, "offset": 2}
    parsed = translated("model_garden", one_of("learning_rate", "exponential", **halving))
    assert curve(parsed, 4) == [4, 2, 1, 0.5]


def test_transformer_layers_are_the_blocks_and_the_final_norm() -> None:
    freeze = translated("gpt2", {"only_train_transformer_layers": True}).spec.freeze
    assert matching(freeze.only, NAMES) == set(NAMES[1:-1])


def test_easytransfer_zeroes_the_first_layers_however_many_the_model_has() -> None:
    freeze = translated("easytransfer", {"num_freezed_layers": 5}).spec.freeze
    assert freeze.mode == "zero_gradient"
    assert matching(freeze.match, NAMES) == set(NAMES[1:4])
    assert not list(unmatched({"freeze.match": freeze.match}, NAMES))


def test_xlnet_decays_its_attention_biases_and_ln_f() -> None:
    decay = translated("xlnet", {"weight_decay_rate": 0.1}).spec.optimizer.weight_decay
    assert matching(decay.exclude or [], NAMES) - matching(decay.include, NAMES) == set(NAMES[2:4])


@pytest.mark.parametrize(
    ("dialect", "params"),
    [
        ("easytransfer", {"optimizer_name": "lamb"}),
        ("model_garden", one_of("optimizer", "lamb", exclude_from_weight_decay=["bias", "_norm"])),
    ],
)
def test_lamb_leaves_names_unadapted_even_without_decay(dialect: str, params: Document) -> None:
    lamb = translated(dialect, params).spec.optimizer
    assert lamb.type == "lamb"
    assert matching(lamb.exclude_from_adaptation or [], NAMES) == set(NAMES[2:5])


def test_a_pattern_may_end_as_tensorflow_names_do() -> None:
    freeze = translated("lingvo", {"bprop_variable_filter": "bias:0$|dense:0|head/kernel:0"})
    assert matching(freeze.spec.freeze.only, NAMES) == {NAMES[2], NAMES[4], NAMES[6]}


@pytest.mark.parametrize(
    ("dialect", "params", "words"),
    [
        ("gpt2", {"use_tpu": False}, "recipe.params.use_tpu was not used"),
        ("gpt2", {"wieght_decay": 1}, 'Did you mean "weight_decay"?'),
        ("gpt2", {"max_steps": 5}, "max_steps does not decay"),
        ("gpt2", {"weight_decay": 0.1}, "biases and norms too"),
        ("gpt2", {**ADAFACTOR, "decay_type": "adam"}, "epsilon was not used"),
        ("gpt2", {**ADAFACTOR, "decay_type": "none"}, "decay_type none"),
        ("easytransfer", {}, "beta2 is 0.98"),
        ("easytransfer", {"lr_decay": "cosine"}, "keeps the rate constant"),
        ("easytransfer", {"num_freezed_layers": 1, "weight_decay_ratio": 1}, "still decay"),
        ("easytransfer", {"optimizer_name": "adadelta", "weight_decay_ratio": 1}, "ignores it"),
        ("jack", {"clip": 1, "clip_op": "other"}, "clips nothing"),
        ("jack", {"learning_rate": 1e-5, "learning_rate_decay": 1}, "raises it to 0.0001"),
        ("lingvo", {"learning_rate": None}, "nothing is learnt"),
        ("lingvo", {"optimizer": {"name": "a"}}, "optimizer.name was not used"),
        ("lingvo", TRACKER, "reject every step"),
        ("lingvo", {**TRACKER, **SINGLE_CLIP}, "bypasses them"),
        ("xlnet", {}, "its own training loop"),
        ("xlnet", {"weight_decay_rate": 0.1}, "hidden clip"),
        ("triviaqa", {}, "hidden clip"),
        ("triviaqa", {}, "the rate drops"),
        ("model_garden", one_of("optimizer", "adamw"), "hidden clip"),
    ],
)
def test_warnings(dialect: str, params: Document, words: str) -> None:
    assert warns(translated(dialect, params), words)


@pytest.mark.parametrize("dialect", ["gpt2", "jack", "model_garden"])
def test_a_plain_recipe_has_no_warnings(dialect: str) -> None:
    assert not translated(dialect).warnings


@pytest.mark.parametrize(
    ("dialect", "params", "keys"),
    [
        ("gpt2", {"lr": None, "beta1": 1, "epsilon": "small"}, "lr beta1 epsilon"),
        ("gpt2", {"opt_name": "sgd", "precision": "int8"}, "opt_name precision"),
        ("gpt2", {"warmup_steps": 5}, "max_steps"),
        ("gpt2", {"warmup_steps": 5, "max_steps": 5}, "max_steps"),
        ("gpt2", {**ADAFACTOR, "decay_type": "pow"}, "decay_exponent"),
        ("easytransfer", {"train_steps": None, "clip_norm": "maybe"}, "train_steps clip_norm"),
        ("easytransfer", {"learning_rate": True}, "learning_rate"),
        ("jack", {"clip": 1, "optimizer": ["adam"]}, "clip optimizer"),
        ("jack", {"clip": [1, -1], "learning_rate_decay": 2}, "clip learning_rate_decay"),
        ("lingvo", {**SINGLE_CLIP, "clip_gradient_norm_to_value": 1}, next(iter(SINGLE_CLIP))),
        ("lingvo", {"optimizer": {"cls": "XLAShardingAdafactor"}}, "optimizer.cls"),
        ("lingvo", {"bprop_variable_filter": "^(?!head)"}, "bprop_variable_filter[0]"),
        (
            "lingvo",
            {"lr_schedule": {"cls": "PiecewiseConstantSchedule", "boundaries": [2, 1]}},
            "lr_schedule.values",
        ),
        ("xlnet", {"num_train_steps": 2.5, "init_lr": "nan"}, "num_train_steps init_lr"),
        ("triviaqa", {"num_decay_steps": 0}, "num_decay_steps"),
        ("model_garden", {"optimizer": {"type": "lars"}, "ema": {"a": 1}}, "optimizer.type ema"),
        ("model_garden", one_of("optimizer", "adam", amsgrad=True), "optimizer.adam.amsgrad"),
        (
            "model_garden",
            one_of("optimizer", "sgd", clipnorm=1, global_clipnorm=1),
            "optimizer.sgd.global_clipnorm",
        ),
        (
            "model_garden",
            one_of("learning_rate", "polynomial", initial_learning_rate=1, cycle=True),
            "learning_rate.polynomial.decay_steps learning_rate.polynomial.cycle",
        ),
    ],
)
def test_bad_params_are_refused_at_their_keys(dialect: str, params: Document, keys: str) -> None:
    expected = {f"recipe.params.{key}" for key in keys.split()}
    assert set(faults_in(recipe_job(dialect, params))) == expected
