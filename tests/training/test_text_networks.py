import json
import re
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from service.data.tokenizer import PADDING_MASK, SEGMENT_IDS, TOKEN_IDS
from service.networks.network import Network, named_variables, walk_layers
from service.networks.transformer import formulas
from service.networks.transformer.layers import Dropout
from service.networks.transformer.spec import Pretrained, Transformer
from service.specs.faults import InvalidSpec
from tests.support.text_networks import text_network
from tests.support.tiny_checkpoints import FAMILIES, LABELS, POSITIONS, write_checkpoint

ROW = [2, 40, 17, 1, 99, 63, 3]
# The last three outputs of transformers 5.27 for ROW, with BERT's last three tokens in segment 1.
RECORDED = {
    ("bert", "classification"): [0.691348, 0.459902, -0.402121],
    ("bert", "question_answering"): [-0.625713, 0.876961, 1.167587],
    ("distilbert", "classification"): [-0.196041, -0.018008, -0.603376],
    ("distilbert", "question_answering"): [-0.114786, 1.808372, 0.482837],
    ("roberta", "classification"): [0.403104, 0.383333, -0.206652],
    ("roberta", "question_answering"): [-0.215433, -0.862102, 0.152643],
    ("gpt2", "classification"): [0.747079, 1.354981, 0.352144],
    ("gpt2", "question_answering"): [1.828246, 0.609048, 1.570472],
    ("gpt2", "language_modeling"): [0.505582, -1.087191, -0.492355],
}
SIGNATURE = dict.fromkeys(
    (TOKEN_IDS, PADDING_MASK, SEGMENT_IDS), tf.TensorSpec([None, None], tf.int32)
)


def pretrained(
    folder: Path,
    task: str = "classification",
    outputs: int = 3,
    labels: list[str] | None = None,
    max_length: int = POSITIONS,
    **fields: Any,
) -> Network:
    keras.utils.set_random_seed(0)
    model = Pretrained(type="pretrained", name=folder.as_uri(), **fields)
    return text_network(model, task, outputs, max_length, labels)


def scratch(task: str = "language_modeling", max_length: int = 16, **fields: Any) -> Network:
    keras.utils.set_random_seed(0)
    model = Transformer(type="transformer", **{"layers": 1, "width": 8, "heads": 2} | fields)
    return text_network(model, task, 3, max_length)


def batch(*rows: list[int]) -> dict[str, tf.Tensor]:
    ids = tf.ragged.constant(rows, tf.int32)
    mask = tf.ones_like(ids).to_tensor()
    segments = mask * tf.cast(tf.range(mask.shape[1]) >= 4, tf.int32)
    return {TOKEN_IDS: ids.to_tensor(), PADDING_MASK: mask, SEGMENT_IDS: segments}


def predict(network: Network, *rows: list[int], training: bool = False) -> NDArray[np.float32]:
    return np.asarray(network.forward(batch(*rows or [ROW]), training))


def edit_config(folder: Path, **settings: Any) -> Path:
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return folder


def refusal(field: str, words: str) -> Any:
    return pytest.raises(InvalidSpec, match=f"^{re.escape(field)}: .*{words}")


@pytest.mark.parametrize(("family", "task"), RECORDED)
def test_outputs_equal_transformers_with_or_without_padding(
    tmp_path: Path, family: str, task: str
) -> None:
    network = pretrained(write_checkpoint(tmp_path, family, task), task, labels=list(LABELS))
    alone = predict(network)[0]
    padded = predict(network, ROW, ROW * 2, [])

    np.testing.assert_allclose(alone.ravel()[-3:], RECORDED[family, task], atol=5e-6)
    np.testing.assert_allclose(padded[0, : len(alone)], alone, atol=5e-6)
    assert np.isfinite(padded).all()
    assert not network.head_warnings


def test_padding_is_never_an_answer(tmp_path: Path) -> None:
    network = pretrained(write_checkpoint(tmp_path, "bert"), "question_answering")
    probabilities = tf.nn.softmax(predict(network, ROW, ROW * 2), axis=1)
    assert not np.any(probabilities[0, len(ROW) :])


def test_variable_names_are_pinned(tmp_path: Path) -> None:
    def dense(*layers: str) -> set[str]:
        return {f"{layer}/{name}" for layer in layers for name in ("kernel", "bias")}

    def norms(*layers: str) -> set[str]:
        return {f"{layer}/{name}" for layer in layers for name in ("gamma", "beta")}

    block = dense("attention/query", "attention/key", "attention/value", "attention/output")
    block |= dense("feedforward_input", "feedforward_output")
    block |= norms("attention_layer_norm", "feedforward_layer_norm")
    common = {f"layer_{index}/{name}" for index in range(2) for name in block}
    common |= {"embeddings/token/embeddings", "embeddings/position/embeddings"}
    encoder = common | norms("embeddings/layer_norm") | dense("pooler/dense", "head/dense")
    decoder = common | norms("ln_f")
    expected = {
        "bert": encoder | {"embeddings/segment/embeddings"},
        "roberta": encoder | {"embeddings/segment/embeddings"},
        "distilbert": encoder,
        "gpt2": decoder | dense("head/dense"),
    }
    expected["xlm-roberta"] = expected["roberta"]
    for family in FAMILIES:
        network = pretrained(write_checkpoint(tmp_path / family, family))
        assert set(named_variables(network)) == expected[family]
        assert len(network.root.weights) == len(expected[family])
        assert [block.name for block in network.blocks] == ["layer_0", "layer_1"]
    assert set(named_variables(scratch(layers=2))) == decoder


@pytest.mark.parametrize(
    ("labels", "order", "warns"),
    [
        (["Positive", "negative", "neutral"], [2, 0, 1], False),
        (["1", "2", "0"], [1, 2, 0], True),
    ],
)
def test_a_kept_head_follows_the_order_of_the_labels(
    tmp_path: Path, labels: list[str], order: list[int], warns: bool
) -> None:
    network = pretrained(write_checkpoint(tmp_path, "bert", "classification"), labels=labels)
    recorded = np.array(RECORDED["bert", "classification"])
    np.testing.assert_allclose(predict(network)[0], recorded[order], atol=5e-6)
    assert bool(network.head_warnings) == warns


@pytest.mark.parametrize(
    ("task", "labels", "reason"),
    [
        ("classification", ["a", "b", "c"], "for other labels"),
        ("classification", ["a", "b"], "has 3 outputs"),
        ("regression", ["value"], "not for regression"),
    ],
)
def test_a_head_that_does_not_fit_is_replaced(
    tmp_path: Path, task: str, labels: list[str], reason: str
) -> None:
    folder = write_checkpoint(tmp_path, "distilbert", "classification")
    network = pretrained(folder, task, len(labels), labels)
    assert reason in network.head_warnings[0]
    assert not np.any(named_variables(network)["head/dense/bias"][0])
    assert predict(network).shape == (1, len(labels))


def test_shards_half_precision_and_old_names_load(tmp_path: Path) -> None:
    folder = write_checkpoint(tmp_path, "bert", "classification")
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    tensors = {key.replace("Norm.weight", "Norm.gamma"): value for key, value in tensors.items()}
    files = {key: f"model-{index % 2}.safetensors" for index, key in enumerate(tensors)}
    for file, dtype in {
        "model-0.safetensors": "float16",
        "model-1.safetensors": "bfloat16",
    }.items():
        shard = {key: tensors[key].astype(dtype) for key in tensors if files[key] == file}
        save_file(shard, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))

    outputs = predict(pretrained(folder))[0]
    np.testing.assert_allclose(outputs, RECORDED["bert", "classification"], atol=0.02)


def test_an_untied_language_model_has_its_own_head(tmp_path: Path) -> None:
    folder = write_checkpoint(tmp_path, "gpt2", "language_modeling")
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = -tensors["transformer.wte.weight"]
    save_file(tensors, folder / "model.safetensors")

    network = pretrained(edit_config(folder, tie_word_embeddings=False), "language_modeling")
    negated = -predict(network).ravel()[-3:]
    np.testing.assert_allclose(negated, RECORDED["gpt2", "language_modeling"], atol=5e-6)


@pytest.mark.parametrize(
    ("fields", "is_random"),
    [
        ({}, True),
        ({"dropout": 0}, False),
        ({"dropout": 0, "attention_dropout": 0.5}, True),
        ({"dropout": 0.5, "attention_dropout": 0}, True),
    ],
)
def test_dropout_draws_only_from_the_layers_seeds(
    tmp_path: Path, fields: dict[str, Any], is_random: bool
) -> None:
    network = pretrained(write_checkpoint(tmp_path, "roberta"), **fields)
    layers = [layer for _, layer in walk_layers(network.root)]
    seeds = [(seed.state, seed.state.numpy()) for one in layers for seed in one._seed_generators]

    first = predict(network, training=True)
    assert np.array_equal(first, predict(network, training=True)) != is_random
    for state, value in seeds:
        state.assign(value)
    np.testing.assert_array_equal(predict(network, training=True), first)


@pytest.mark.parametrize(
    ("family", "task", "policy", "xla"),
    [
        ("bert", "classification", "mixed_bfloat16", False),
        ("roberta", "question_answering", "mixed_float16", False),
        ("gpt2", "language_modeling", "mixed_bfloat16", False),
        ("gpt2", "regression", "mixed_float16", True),
    ],
)
def test_a_traced_step_under_mixed_precision_reaches_every_variable(
    tmp_path: Path, family: str, task: str, policy: str, xla: bool
) -> None:
    network = pretrained(write_checkpoint(tmp_path, family), task)
    exact = predict(network, ROW, ROW[:3])
    for _, layer in walk_layers(network.root):
        layer.dtype_policy = policy

    def gradients(rows: dict[str, tf.Tensor]) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.tanh(network.forward(rows, True)))
        return list(map(tf.convert_to_tensor, tape.gradient(loss, network.root.weights)))

    step = tf.function(gradients, [SIGNATURE], jit_compile=xla)
    assert all(np.isfinite(gradient).all() for gradient in step(batch(ROW, ROW[:3], [])))
    mixed = predict(network, ROW, ROW[:3])
    assert mixed.dtype == np.float32
    assert 0 < np.abs(mixed - exact).max() < 0.1


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_gradients_derived_by_hand_equal_automatic_ones(tmp_path, monkeypatch, family):
    network = pretrained(write_checkpoint(tmp_path, family), dropout=0)

    def gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(network.forward(batch(ROW, ROW[:3]), True)))
        return map(tf.convert_to_tensor, tape.gradient(loss, network.root.weights))

    by_hand = gradients()
    monkeypatch.setattr(formulas, "apply", lambda formula, *inputs, training: formula(*inputs)[0])
    for ours, automatic in zip(by_hand, gradients(), strict=True):
        np.testing.assert_allclose(ours, automatic, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
def test_dropout_drops_each_value_alone_at_its_rate_and_scales_the_rest(rate, xla):
    values, layer = tf.random.stateless_normal([3, 11, 6001], [1, 2]), Dropout(rate, seed=5)
    dropped = tf.function(lambda: layer(values, training=True), jit_compile=xla)().numpy()
    is_kept = dropped != 0
    np.testing.assert_allclose(dropped[is_kept], values[is_kept] / (1 - rate), 1e-6)
    error = 4 / np.sqrt(is_kept.size)
    assert abs(1 - is_kept.mean() - rate) < error * np.sqrt(rate * (1 - rate))
    for apart in (1, 2, 3, 4):
        assert abs(np.corrcoef(is_kept.flat[apart:], is_kept.flat[:-apart])[0, 1]) < error


def test_a_saved_network_gives_the_same_outputs(tmp_path: Path) -> None:
    network = scratch(dropout=0.1)
    module = tf.Module()
    module.root = network.root
    module.logits = tf.function(lambda rows: network.forward(rows, False), [SIGNATURE])
    tf.saved_model.save(module, str(tmp_path))

    loaded = tf.saved_model.load(str(tmp_path))
    stored = tf.train.list_variables(str(tmp_path / "variables/variables"))
    assert sum(len(shape) > 1 for _, shape in stored) == 8, "two tables and six kernels"
    np.testing.assert_allclose(loaded.logits(batch(ROW)), predict(network), atol=1e-6)


def test_a_new_transformer_is_seeded_causal_and_undecided() -> None:
    network = scratch()
    logits = predict(network)
    variables = named_variables(network)
    query, key = (variables[f"layer_0/attention/{name}/kernel"][0] for name in ("query", "key"))

    assert logits.shape == (1, len(ROW), 257)
    assert np.abs(logits).max() < 0.5
    assert not np.array_equal(query, key)
    np.testing.assert_array_equal(predict(scratch()), logits)
    np.testing.assert_allclose(predict(network, ROW[:4]), logits[:, :4], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model_type": "t5"}, "supported are bert"),
        ({"hidden_act": "mish"}, "activation"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"is_decoder": True}, "is_decoder"),
        ({"hidden_size": "wide"}, "wrong value"),
        ({"num_attention_heads": 3}, "do not divide"),
        ({"hidden_size": 2**20}, "parameters"),
        ({"vocab_size": 10}, "the tokenizer has"),
        ({"intermediate_size": 8}, "has the shape"),
        ({"num_hidden_layers": 3}, "lack encoder.layer.2"),
    ],
)
def test_a_config_that_cannot_work_is_refused(
    tmp_path: Path, settings: dict[str, Any], words: str
) -> None:
    with refusal("model.name", words):
        pretrained(edit_config(write_checkpoint(tmp_path, "bert"), **settings))


def test_missing_or_broken_weights_are_refused(tmp_path: Path) -> None:
    weights = write_checkpoint(tmp_path, "bert") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    with refusal("model.name", "cannot read"):
        pretrained(tmp_path)
    weights.unlink()
    with refusal("model.name", "no model.safetensors"):
        pretrained(tmp_path)


def test_a_job_that_does_not_fit_the_model_is_refused(tmp_path: Path) -> None:
    folder = write_checkpoint(tmp_path, "roberta")
    assert predict(pretrained(folder), [5] * POSITIONS).shape == (1, 3)
    with refusal("data.max_length", f"at most {POSITIONS}"):
        pretrained(folder, max_length=POSITIONS + 1)
    with refusal("task", "next token"):
        pretrained(folder, "language_modeling")
    with refusal("model.width", "parameters"):
        scratch(width=2**20)
    with refusal("data.max_length", "parameters"):
        scratch(max_length=10**9)
