"""Reading ahead, several text steps in a call, and XLA around the step, with a CPU as the GPU."""

import logging
import threading
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from service.data.files import InvalidData
from service.data.order import BatchOrder
from service.training import commands
from service.training.callbacks import reports
from service.training.distribution.replicas import DataParallel, Replicas
from service.training.runner import evaluator, stopwatch
from service.training.runner.blocks import BlockRunner
from service.training.runner.feeds import Feed, ParallelFeed
from service.training.runner.read_ahead import MAX_BLOCK_STEPS, ReadAhead
from service.training.step.optimizer import Optimizer
from tests.support.trainer import Run, assert_same_metrics, assert_same_run, merged

MODEL = SimpleNamespace(
    fillers={"ids": -1},
    input=SimpleNamespace(max_length=64, augmented=lambda batch, *_: batch),
    task=SimpleNamespace(options=SimpleNamespace(train=SimpleNamespace(seed=0))),
)


class Texts:
    """Each row repeats its own number."""

    def __init__(self, rows, broken=None):
        self.lengths = np.random.default_rng(0).integers(1, 41, rows, np.int32)
        self.broken, self.threads = broken, {}

    def __len__(self):
        return len(self.lengths)

    def take(self, indices):
        self.threads |= dict.fromkeys(indices.tolist(), threading.current_thread())
        if self.broken in indices:
            raise InvalidData("a broken row")
        lengths = self.lengths[indices, None]
        return {"ids": np.where(np.arange(lengths.max()) < lengths, indices[:, None], -1)}


@pytest.fixture
def as_gpu(monkeypatch):
    monkeypatch.setattr(Replicas, "scope", lambda _: nullcontext())
    monkeypatch.setattr(commands, "replicas_on", lambda *_: Replicas("gpu"))


@pytest.mark.parametrize("devices", ["gpu", "gpus", "tpu"])
def test_a_step_gets_the_batch_that_it_would_alone_wherever_its_block_began(devices):
    texts, draw = Texts(41), np.random.default_rng(0)
    order, feed = BatchOrder(texts, 4, 0, True, True), Feed(MODEL, texts, bucketed=True)
    if devices != "gpu":
        shape = {"replicas": range(2), "rows_each": 1, "pieces": 2}
        feed = ParallelFeed(MODEL, texts, bucketed=True, static=devices == "tpu", **shape)
    ahead, first, most_lengths = ReadAhead(order, feed, padded=False, on_cpu=False), 1, 0
    for _ in range(40):
        count = int(draw.integers(ahead.longest_from(first))) + 1
        buffers, signature = ahead.take(first, count, count)
        ahead.start_next()
        batches = [feed.batch_at(buffers, place) for place in range(count)]
        for step, batch in enumerate(batches, first):
            alone = {key: each[0] for key, each in feed.take(order.indices(step)[None]).items()}
            np.testing.assert_equal({key: each.numpy() for key, each in batch.items()}, alone)
            assert dict(signature)["ids"].is_compatible_with(batch["ids"])
        most_lengths = max(most_lengths, len({batch["ids"].shape[-1] for batch in batches}))
        # At times it goes back, as after a rollback.
        first = first + count if draw.random() < 0.8 else int(draw.integers(first)) + 1
    assert (most_lengths > 1) == (devices != "tpu")


def test_a_thread_reads_one_chunk_ahead_and_its_error_waits_for_that_chunk():
    steps = MAX_BLOCK_STEPS
    texts = Texts(4 * steps, broken=2 * steps)
    order = BatchOrder(texts, 1, 0, False, False)
    ahead = ReadAhead(order, Feed(MODEL, texts), padded=False, on_cpu=False)
    for first in range(1, 2 * steps + 1):
        assert ahead.take(first, 1, 1)[0]["ids"][0, 0, 0] == first - 1
        ahead.start_next()
    with pytest.raises(InvalidData, match="a broken row"):
        ahead.longest_from(2 * steps + 1)
    assert texts.threads[0] is threading.current_thread() is not texts.threads[steps]
    assert max(texts.threads) == 2 * steps


def test_a_gpus_text_steps_share_a_call_and_resume_to_the_same_bytes(
    trainer, as_gpu, tiny, tmp_path
):
    rows = [f"{'good ' * length},{'ab'[n % 2]}" for n, length in enumerate([2, 2, 9, 9] * 3)]
    (file := tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]))
    job = {
        "task": "classification",
        "model": {"type": "pretrained", **tiny("bert")},
        "data": {"train": file, "text": "text", "target": "label", "max_length": 16},
        "optimizer": {"type": "sgd"},
        "freeze": {"only": ["^head/"]},
        "train": {"steps": 6, "batch_size": 2},
    }
    job = merged(job, data={"shuffle": False, "validation_fraction": 0})
    trainer.options["block_seconds"] = 1e6
    with mock.patch.object(
        BlockRunner, "_call", autospec=True, side_effect=BlockRunner._call
    ) as calls:
        unbroken = trainer.train(merged(job, checkpoint={"every_steps": 3, "keep": "all"}))
    assert [len(call.args[2]) for call in calls.call_args_list] == [1, 2, 3]

    resumed = Run(unbroken.spec)
    resumed.history = {name: dict(series) for name, series in unbroken.history.items()}
    resumed.kept, trainer.options["block_seconds"] = {3: unbroken.kept[3]}, 0
    assert_same_run(trainer.train(job, resume=resumed), unbroken)


@pytest.mark.parametrize(
    "strategy", [None, tf.distribute.OneDeviceStrategy], ids=["one", "several"]
)
def test_gpus_evaluate_and_update_with_xla(trainer, as_gpu, penguins_job, monkeypatch, strategy):
    job = merged(penguins_job, optimizer={"type": "sgd"}, train={"steps": 2})
    if strategy:
        replicas = DataParallel("gpu", strategy("CPU:0"))
        monkeypatch.setattr(commands, "replicas_on", lambda *_: replicas)
    plain, compiled = trainer.train(merged(job, train={"compile": False})), set()

    def watched(function):
        def traced(*arguments):
            compiled.add((function.__name__, bool(tf.__internal__.get_enclosing_xla_context())))
            return function(*arguments)

        return traced

    monkeypatch.setattr(evaluator, "observe", watched(evaluator.observe))
    monkeypatch.setattr(Optimizer, "apply", watched(Optimizer.apply))
    assert_same_metrics(trainer.train(job), plain, 1e-5)
    assert compiled == {("observe", True), ("apply", True)}


def test_metrics_that_xla_cannot_take_are_evaluated_without_it(
    trainer, as_gpu, plugin, penguins_job, caplog, monkeypatch
):
    def metrics(_, targets, outputs):
        return {"host": tf.numpy_function(lambda x: np.ones(len(x), "f"), [outputs], tf.float32)}

    caplog.set_level(logging.INFO, "service")
    job = merged(penguins_job, train={"steps": 1})
    monkeypatch.setattr("trainop_quantiles.Quantiles.metrics", metrics)
    model = {"type": "plugin", "name": "quantiles"}
    run = trainer.train(merged(job, task="custom", model=model, data={"target": "year"}))
    assert run["eval/host"].tolist() == [1]
    assert "GPU, with XLA" in caplog.text and "Evaluating without XLA" in caplog.text


def test_waiting_is_the_share_of_time_outside_steps_and_evaluation(
    trainer, penguins_job, monkeypatch
):
    """On this clock a step takes 3 s, an evaluation 4 s, and reading a step's rows 1 s."""
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0])

    def taking(seconds, function):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    def with_slow_calls(seconds, new_call):
        return lambda *arguments: taking(seconds, new_call(*arguments))

    for module in (reports, stopwatch):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(reports, "THROUGHPUT_SECONDS", 0)
    monkeypatch.setattr(ReadAhead, "take", taking(1, ReadAhead.take))
    for owner, name, seconds in [
        (BlockRunner, "_new_block_call", 3),
        (evaluator.Evaluator, "_new_call", 4),
    ]:
        monkeypatch.setattr(owner, name, with_slow_calls(seconds, getattr(owner, name)))
    trainer.options["block_seconds"] = 0
    run = trainer.train(merged(penguins_job, train={"steps": 4}, evaluation={"every_steps": 2}))
    assert run.history["device/waiting"] == {2: 1 / 4, 3: 1 / 8, 4: 1 / 4}
