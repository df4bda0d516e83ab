"""An encoder's batch, computed in a shard for each core."""

import math

import numpy as np
import pytest
import tensorflow as tf

from service import protocol
from service.training import loading
from service.training.model import shards
from service.training.model.build import fresh_builder
from service.training.model.datasets import prepare
from tests.support.tables import write_table
from tests.support.trainer import assert_close, assert_same_run, merged

TEXTS = ["the " * n + "good" + " the" * (n % 3) for n in range(9)]


@pytest.fixture
def text_job(tiny, tmp_path):
    """Its batches have 4, 4 and 1 rows, so three shards are uneven or empty."""

    def job(task="classification", family="bert", **model):
        answers = [{"text": ["good"], "answer_start": [each.index("good")]} for each in TEXTS]
        columns = {"question": ["it"] * 9, "context": TEXTS, "answers": answers}
        rows = write_table(tmp_path / "rows.jsonl", **columns, label=list("abc") * 3)
        names = {"text": "context", "target": "label"} if task == "classification" else {}
        return {
            "task": task,
            "model": {"type": "pretrained", **tiny(family), **model},
            "data": {"train": rows, "validation": rows, "max_length": 20, **names},
            "optimizer": {"type": "sgd"},
            "schedule": {"learning_rate": 0.05},
            "train": {"steps": 4, "batch_size": 4},
        }

    return job


@pytest.mark.parametrize("task", ["classification", "question_answering"])
def test_shards_give_the_update_and_the_scores_of_a_whole_batch(
    trainer, text_job, monkeypatch, task
):
    job = text_job(task, dropout=0, attention_dropout=0)
    whole = trainer.train(job)
    monkeypatch.setattr(loading, "use_shards_if_faster", lambda *_: 3)
    sharded = trainer.train(job, export=task == "classification")
    assert_close(sharded, whole)
    np.testing.assert_allclose(sharded["eval/loss"], whole["eval/loss"], rtol=1e-5)


def test_a_sharded_job_with_dropout_resumes_to_the_same_bytes(trainer, text_job, monkeypatch):
    monkeypatch.setattr(loading, "use_shards_if_faster", lambda *_: 2)
    job = text_job(dropout=0.3)
    assert_same_run(trainer.train(job, resume=trainer.train(job, stop_at=2)), trainer.train(job))


@pytest.mark.parametrize(
    ("cores", "family", "train", "expected"),
    [
        (2, "bert", {}, 2),
        (1, "bert", {}, 1),
        (8, "bert", {"batch_size": 8}, 1),
        (2, "gpt2", {}, 1),
        (2, "bert", {"batch_size": 1}, 1),
        (2, "bert", {"recompute": True}, 1),
        (2, "bert", {"compile": True}, 1),
    ],
)
def test_only_an_encoder_on_a_few_cores_is_sharded(
    trainer, text_job, monkeypatch, cores, family, train, expected
):
    threads = {}
    monkeypatch.setattr(shards, "usable_cores", lambda: cores)
    monkeypatch.setattr(shards, "MIN_WIDTH", 1)
    monkeypatch.setattr(shards, "MIN_TOKENS_IN_SHARD", 1)
    for kind in ("intra", "inter"):
        setter = f"set_{kind}_op_parallelism_threads"
        monkeypatch.setattr(tf.config.threading, setter, lambda n, at=kind: threads.update({at: n}))
    inputs = trainer.inputs(merged(text_job(family=family), train=train))
    command = protocol.Train(job_id="job_test", inputs=inputs, folder=trainer.folder)
    builder = fresh_builder(inputs, print)
    rows = prepare(inputs, builder.tokenizer, None, math.inf, builder.find_processor).train
    assert shards.use_shards_if_faster(command, builder, rows) == expected
    assert threads == ({"intra": 1, "inter": 2} if expected == 2 else {})
