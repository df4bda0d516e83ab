"""Scoring the network on rows that it does not train on."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from service.data.examples import WEIGHT, Arrays, Examples, Indices
from service.inputs.input import Batch
from service.job_spec.spec import JobSpec
from service.protocol import as_metric
from service.tasks.task import Task, Tensors
from service.training.distribution.replicas import DataParallel, Replicas
from service.training.model.probe import in_float32
from service.training.model.trainable import TrainableModel
from service.training.runner.feeds import BatchSpec, evaluation_feed
from service.training.runner.stopwatch import Stopwatch
from service.training.step.xla import with_xla

# Such a model's rows take little memory.
ROWS_OF_SMALL_STEPS = 1024


def observe(model: TrainableModel, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
    """Traced. The sum of the losses, what that is a sum over, and what the metric needs."""
    outputs, task = in_float32(model.network.for_loss(batch, False)), model.task
    observed = task.observe(outputs, batch) | ({WEIGHT: batch[WEIGHT]} if WEIGHT in batch else {})
    return task.loss_sum(outputs, batch, False), task.count(batch), observed


class Evaluator:
    """Uses the replicas of this host alone."""

    def __init__(
        self,
        spec: JobSpec,
        model: TrainableModel,
        examples: Examples,
        replicas: Replicas,
        busy: Stopwatch,
        max_batches: int | None = None,
        xla: bool = False,
    ) -> None:
        self._model, self._replicas, self._busy, self._xla = model, replicas, busy, xla
        rows_each = _rows_each(spec, len(examples), replicas)
        self._batches = _batches(
            spec, model.task, examples, rows_each * len(replicas.local), max_batches
        )
        self._feed = evaluation_feed(model, examples, replicas, rows_each, xla)
        self._examples, self._call = examples, cache(self._new_call)

    def scores(self) -> dict[str, float]:
        metric, total, count = self._model.task.new_metric(self._examples), 0.0, 0.0
        for indices in self._batches:
            buffers = self._feed.take(indices[None])
            call = self._call(self._feed.signature(buffers))
            with self._busy.running():
                results = call({key: buffer[0] for key, buffer in buffers.items()})
                losses, counts, observed = zip(*results, strict=True)
                total, count = total + sum(map(float, losses)), count + sum(map(float, counts))
            metric.add(indices, self._joined(observed, len(indices)))
        loss = total / count if count else math.nan
        return {
            name: as_metric(score) for name, score in {"loss": loss, **metric.scores(loss)}.items()
        }

    def _new_call(self, signature: BatchSpec) -> Any:
        function = with_xla(self._observe) if self._xla else self._observe
        return tf.function(
            lambda batch: self._replicas.run(function, batch), [dict(signature)], autograph=False
        )

    def map(self, function: Callable[[Batch], Tensors]) -> Iterator[tuple[Indices, Arrays]]:
        """The rows of each batch, with what the traced `function` gives for them."""

        def on_replica(batch: Batch) -> Tensors:
            return function(self._own_rows(batch))

        @cache
        def traced(signature: BatchSpec) -> Any:
            return tf.function(
                lambda batch: self._replicas.run(on_replica, batch),
                [dict(signature)],
                autograph=False,
            )

        for indices in self._batches:
            buffers = self._feed.take(indices[None])
            batch = {key: buffer[0] for key, buffer in buffers.items()}
            yield indices, self._joined(traced(self._feed.signature(buffers))(batch), len(indices))

    def _joined(self, observed: Sequence[Tensors], rows: int) -> Arrays:
        if not isinstance(self._replicas, DataParallel):
            return {name: tensor.numpy() for name, tensor in observed[0].items()}
        # The padding comes last.
        return {
            name: np.concatenate([np.atleast_1d(each[name]) for each in observed])[:rows]
            for name in observed[0]
        }

    def _observe(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        return observe(self._model, self._own_rows(batch))

    def _own_rows(self, batch: Batch) -> Batch:
        """Among several replicas, each gets its rows as the only one of a list of pieces."""
        if isinstance(self._replicas, DataParallel):
            return {key: pieces[0] for key, pieces in batch.items()}
        return batch


def _rows_each(spec: JobSpec, rows: int, replicas: Replicas) -> int:
    """What a replica takes in training fits its memory."""
    size = math.ceil(spec.train.batch_size / spec.train.microbatches / replicas.count)
    if spec.model.has_small_steps:
        size = max(size, ROWS_OF_SMALL_STEPS)
    return min(size, math.ceil(rows / len(replicas.local)))


def _batches(
    spec: JobSpec, task: Task, examples: Examples, size: int, max_batches: int | None
) -> list[Indices]:
    indices = np.arange(len(examples))
    if max_batches:
        rows = min(max_batches * spec.train.batch_size, len(examples))
        # Spread over the file, which may be sorted by label.
        in_order = not spec.data.shuffle or task.evaluates_in_order
        indices = indices[:rows] if in_order else indices[:rows] * len(examples) // rows
    if examples.lengths is not None:
        indices = indices[np.argsort(examples.lengths[indices], kind="stable")]
    return [indices[start : start + size] for start in range(0, len(indices), size)]
