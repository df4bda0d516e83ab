"""Llama's family, against transformers' numbers from `benchmarks.language_parity --record`."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from service.data.examples import TARGET
from service.data.tokenizer import PADDING_MASK, TOKEN_IDS
from service.networks.transformer import saving, size
from service.networks.transformer.layout import PackedLayout
from service.tasks.language_modeling import loss
from service.tasks.task import cross_entropies, known_sum
from service.training.model.probe import as_tensors
from tests.support.language_models import as_in_a_job, differences, model_of, token_losses
from tests.support.tiny_decoders import CHATS, DECODERS
from tests.support.trainer import assert_close, merged

REFERENCE = json.loads((Path(__file__).parents[1] / "cases" / "decoders.json").read_text())


def compared(trainer, job, name):
    model, dataset = model_of(trainer, job)
    return differences(model, dataset.train, CHATS, REFERENCE[name])


@pytest.mark.parametrize("name", DECODERS)
def test_ids_losses_and_greedy_texts_are_those_of_transformers(trainer, chat_job, name):
    found = compared(trainer, chat_job(name), name)
    assert found["other ids"] == found["other greedy texts"] == 0 and found["loss"] < 2e-5


@pytest.mark.parametrize(
    ("name", "ignored"),
    [
        ("llama3", {"rope_scaling": None}),
        ("llama", {"rms_norm_eps": None}),
        ("mistral", {"sliding_window": None}),
    ],
)
def test_the_reference_would_show_a_setting_that_is_ignored(trainer, chat_job, name, ignored):
    assert compared(trainer, chat_job(name, **ignored), name)["loss"] > 0.01


@pytest.mark.parametrize(
    ("name", "settings", "named"),
    [
        (
            "llama",
            {"rope_scaling": {"type": "yarn", "factor": 4}},
            'rope_scaling.rope_type to "yarn"',
        ),
        ("llama", {"rope_parameters": {"mscale": 2}}, "rope_parameters.mscale"),
        ("llama", {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling.factor"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"num_key_value_heads": 3}, "num_key_value_heads"),
        ("llama3", {"tie_word_embeddings": True}, "tie_word_embeddings"),
        ("mistral", {"layer_types": ["full_attention"] * 2}, "layer_types"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, "layer_types"),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused_by_name(
    trainer, chat_job, name, settings, named
):
    assert named in trainer.faults(chat_job(name, **settings))["model.name"]


def test_no_row_sees_another_and_no_work_goes_to_padding(trainer, chat_job):
    model, dataset = model_of(trainer, chat_job())
    batch = dataset.train.take(np.arange(len(CHATS)))
    together = token_losses(model, batch)
    for row in range(len(CHATS)):
        (alone,) = token_losses(model, dataset.train.take(np.array([row])))
        np.testing.assert_allclose(together[row, : len(alone)], alone, atol=1e-5)

    ids, is_real = tf.constant(batch[TOKEN_IDS]), tf.constant(batch[PADDING_MASK] > 0)
    layout = PackedLayout(model.network.root.architecture, ids, is_real)
    assert np.array_equal(layout.by_row(layout.token_ids)[is_real], ids[is_real])
    # Three of the chats begin with the same system message.
    assert len(layout.token_ids) < batch[PADDING_MASK].sum() - 30


@pytest.mark.parametrize(("name", "smoothing"), [("qwen3", 0), ("biased", 0.1)])
def test_gradients_are_those_of_plain_differentiation(
    trainer, chat_job, monkeypatch, name, smoothing
):
    monkeypatch.setattr(loss, "MAX_LOGITS_AT_ONCE", 0)
    monkeypatch.setattr(loss, "MIN_TOKENS_AT_ONCE", 5)
    model, dataset = model_of(trainer, merged(chat_job(name), train={"label_smoothing": smoothing}))
    batch, network = dataset.train.take(np.arange(len(CHATS))), model.network

    def gradients(total_of, rows):
        with tf.GradientTape() as tape:
            total = total_of(rows)
        found = tape.gradient(total, model.tensors)
        return {"loss": total} | {key: tf.convert_to_tensor(each) for key, each in found.items()}

    def plain(rows):
        losses = cross_entropies(network.forward(rows, False), rows[TARGET], smoothing)
        return known_sum(losses, rows[TARGET], rows)

    ours = as_in_a_job(lambda rows: gradients(lambda at: network.for_loss(at, True), rows), batch)
    for key, expected in gradients(plain, as_tensors(batch)).items():
        np.testing.assert_allclose(ours[key], expected, rtol=1e-3, atol=2e-4, err_msg=key)


def test_only_the_replies_get_logits_and_only_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(loss, "MAX_LOGITS_AT_ONCE", 100 * 1000)
    targets = tf.constant(([-1] * 7 + [3] * 3) * 70)
    for is_static in (False, True):
        chunks = loss.Chunks.of(targets, 1000, is_static)
        used = chunks.places[: chunks.count][chunks.targets[: chunks.count] >= 0]
        assert used.numpy().tolist() == np.flatnonzero(targets >= 0).tolist()
        assert int(chunks.count) == 3 and chunks.places.shape[1] <= 100


@pytest.mark.parametrize("train", [{"compile": True}, {"microbatches": 3, "recompute": True}])
def test_every_way_to_run_a_step_gives_the_same_weights(trainer, chat_job, train):
    job = merged(chat_job("qwen2"), optimizer={"type": "sgd"})
    assert_close(trainer.train(merged(job, train=train)), trainer.train(job), 1e-5)


def test_memory_limits_the_parameters(trainer, chat_job, monkeypatch):
    monkeypatch.setattr(size, "usable_memory", lambda: 24 * 2**30)
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
    job = chat_job(**sizes)
    assert "the worker has 24 GiB. model.lora with" in trainer.faults(job)["model.name"]
    monkeypatch.setattr(size, "usable_memory", lambda: 30_000)
    halved = chat_job(lora={"base_type": "bfloat16"})
    assert trainer.plan(halved).kind == "planned" and trainer.faults(chat_job(lora={}))


def test_a_large_model_ends_in_shards_for_transformers(trainer, chat_job, monkeypatch):
    monkeypatch.setattr("service.networks.transformer.build.MAX_SAVED_MODEL_PARAMETERS", 1000)
    monkeypatch.setattr(saving, "MAX_SHARD_BYTES", 30_000)
    export = trainer.train(chat_job("mistral", sliding_window=None), export=True).outcome.export
    with zipfile.ZipFile(export.path) as archive:
        shards = json.loads(archive.read("model.safetensors.index.json"))["weight_map"].values()
        assert export.format == "transformers" and len({*shards} & {*archive.namelist()}) > 1
        assert json.loads(archive.read("config.json"))["sliding_window"] is None


def test_a_small_one_ends_in_a_saved_model_that_gives_logits(trainer, chat_job):
    served, _ = trainer.train(chat_job("qwen3"), export=True).served()
    logits = served["serving_default"](token_ids=tf.constant([[5, 6, 7]]))["logits"]
    assert logits.shape[:2] == (1, 3) and np.isfinite(logits).all()


def test_weights_without_the_prefix_and_in_bfloat16_load(trainer, chat_job, tmp_path):
    job, path = chat_job(lora={"base_type": "bfloat16"}), tmp_path / "llama" / "model.safetensors"
    assert "rounds the pretrained weights" in trainer.plan(job).warnings[0]
    halved = {k.removeprefix("model."): v.astype("bfloat16") for k, v in load_file(path).items()}
    save_file(halved, path)
    assert trainer.plan(job).warnings == []
