"""From the rows of some steps to arrays in the shapes that a job's devices take."""

import math

import numpy as np
import tensorflow as tf

from service.data.examples import IS_REAL, Arrays, Examples, Indices
from service.inputs.input import Batch
from service.specs.run import Train
from service.training.distribution.replicas import DataParallel, Replicas
from service.training.model.trainable import TrainableModel

BUCKETS = 4
BUCKET_MULTIPLE = 8
LENGTH = "padded length"
"""Int32, for each step. Only where the steps of a block may differ in it."""

BatchSpec = tuple[tuple[str, tf.TensorSpec], ...]


def length_buckets(longest: int, max_length: int) -> list[int]:
    """Each about twice the one before, so that padding at most doubles a batch."""
    lengths = (math.ceil(longest / 2**halvings / BUCKET_MULTIPLE) for halvings in range(BUCKETS))
    return sorted({min(length * BUCKET_MULTIPLE, max(max_length, longest)) for length in lengths})


class Feed:
    """For one device. Arrays are [steps, rows, ...]."""

    _length_axis = 1
    """Of one step's texts."""
    _static = False

    def __init__(
        self, model: TrainableModel, examples: Examples, *, bucketed: bool = False
    ) -> None:
        self._examples, self._buckets, self.fillers = examples, list[int](), model.fillers
        self.has_long_steps = bool(self.fillers) or model.input.has_long_steps
        self._input, self._seed = model.input, model.task.options.train.seed
        if bucketed and examples.lengths is not None:
            self._buckets = length_buckets(int(examples.lengths.max()), model.input.max_length)

    def take(self, indices: Indices, first: int | None = None) -> Arrays:
        """Takes [steps, rows], and in training the number of the first step."""
        arrays = self._examples.take(rows := indices.ravel())
        if first is not None:
            steps = np.repeat(first + np.arange(len(indices)), indices[0].size)
            arrays = self._input.augmented(arrays, self._seed, steps, rows)
        if self._buckets:
            length = self._length(arrays, 1)
            arrays = self._padded(arrays, 1, next(each for each in self._buckets if each >= length))
        return {key: each.reshape(*indices.shape, *each.shape[1:]) for key, each in arrays.items()}

    def take_steps(self, indices: Indices, first: int) -> Arrays:
        """As `take`, but `batch_at` then gives each step the padding that it would have alone.

        Where shapes must be static, it ends before the first step of another length.
        """
        if self._examples.lengths is None:
            return self.take(indices, first)
        axis, steps, lengths = self._length_axis + 1, list[Arrays](), list[int]()
        for number, rows in enumerate(indices, first):
            length = self._length(step := self.take(rows[None], number), axis)
            if self._static and lengths and length != lengths[0]:
                break
            steps.append(step)
            lengths.append(length)
        steps = [self._padded(step, axis, max(lengths)) for step in steps]
        arrays = {key: np.concatenate([step[key] for step in steps]) for key in steps[0]}
        return arrays if self._static else arrays | {LENGTH: np.array(lengths, np.int32)}

    def batch_at(self, buffers: Batch, place: tf.Tensor | int) -> Batch:
        """Traced. One step's batch, out of those of a block."""
        batch = {key: tf.gather(buffer, place) for key, buffer in buffers.items()}
        if (length := batch.pop(LENGTH, None)) is None:
            return batch
        cut = (*[slice(None)] * self._length_axis, slice(length))
        return batch | {key: batch[key][cut] for key in self.fillers}

    def signature(self, arrays: Arrays) -> BatchSpec:
        """Of one step, and open wherever one trace can serve several shapes."""
        specs = []
        for key, array in arrays.items():
            sizes, open_axes = enumerate(array.shape[1:]), self._open_axes(key)
            shape = [None if axis in open_axes else size for axis, size in sizes]
            specs.append((key, tf.TensorSpec(shape, tf.as_dtype(array.dtype))))
        return tuple(specs)

    def _open_axes(self, key: str) -> tuple[int, ...]:
        return (0, self._length_axis) if key in self.fillers else (0,)

    def _length(self, arrays: Arrays, axis: int) -> int:
        return int(arrays[next(iter(self.fillers))].shape[axis])

    def _padded(self, arrays: Arrays, axis: int, length: int) -> Arrays:
        extra, padded = length - self._length(arrays, axis), dict(arrays)
        for key, filler in self.fillers.items():
            widths = [(0, extra if each == axis else 0) for each in range(arrays[key].ndim)]
            padded[key] = np.pad(arrays[key], widths, constant_values=filler)
        return padded


class ParallelFeed(Feed):
    """Arrays are [steps, this host's replicas, microbatches, rows, ...], with `IS_REAL`.

    A batch is cut into microbatches as on one device, and each of those fills one replica after
    another. Repeats of its own rows pad it, as they bring no value that it did not have.
    """

    _length_axis = 3

    def __init__(
        self,
        model: TrainableModel,
        examples: Examples,
        *,
        bucketed: bool,
        static: bool,
        replicas: range,
        rows_each: int,
        pieces: int = 1,
    ) -> None:
        super().__init__(model, examples, bucketed=bucketed)
        self._static, self._pieces = static, pieces
        slots = np.arange(replicas.start * rows_each, replicas.stop * rows_each)
        self._slots = slots.reshape(len(replicas), 1, rows_each)

    def take(self, indices: Indices, first: int | None = None) -> Arrays:
        steps, rows = indices.shape
        pieces = np.arange(min(self._pieces, rows))[:, None]
        size, longer = divmod(rows, self._pieces)
        starts, sizes = pieces * size + np.minimum(pieces, longer), size + (pieces < longer)
        is_real = np.repeat((self._slots < sizes)[None], steps, axis=0)
        return super().take(indices[:, starts + self._slots % sizes], first) | {IS_REAL: is_real}

    def _open_axes(self, key: str) -> tuple[int, ...]:
        return (self._length_axis,) if key in self.fillers and not self._static else ()


def training_feed(
    train: Train, model: TrainableModel, examples: Examples, replicas: Replicas, compiled: bool
) -> Feed:
    if not isinstance(replicas, DataParallel):
        return Feed(model, examples, bucketed=compiled and replicas.kind != "cpu")
    piece_rows = math.ceil(min(train.batch_size, len(examples)) / train.microbatches)
    return ParallelFeed(
        model,
        examples,
        bucketed=compiled,
        static=replicas.kind == "tpu",
        replicas=replicas.local,
        rows_each=math.ceil(piece_rows / replicas.count),
        pieces=train.microbatches,
    )


def evaluation_feed(
    model: TrainableModel, examples: Examples, replicas: Replicas, rows_each: int, compiled: bool
) -> Feed:
    if not isinstance(replicas, DataParallel):
        return Feed(model, examples, bucketed=compiled)
    is_tpu, here = replicas.kind == "tpu", range(len(replicas.local))
    return ParallelFeed(
        model,
        examples,
        bucketed=compiled or is_tpu,
        static=is_tpu,
        replicas=here,
        rows_each=rows_each,
    )
