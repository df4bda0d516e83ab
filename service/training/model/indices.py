"""Finding a row that takes a user's model outside one of its embeddings.

Only a plain CPU kernel notices. A GPU gives zeros, XLA takes the nearest entry, and Keras counts a
negative index from the end.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from service.data.examples import Arrays, Dataset, Examples
from service.data.files import InvalidData
from service.inputs.input import Batch
from service.networks.network import walk_layers
from service.specs.run import Train
from service.training.model.overrides import Overrides
from service.training.model.snapshot import preserved
from service.training.model.trainable import TrainableModel

CHUNK_BYTES = 2**20
# A text counts as only a pointer's bytes.
MAX_CHUNK_ROWS = 4096
# Of the class, so that a subclass is seen with what it hands on, and a quantised layer too.
LOOKUP_METHODS = ("call", "_int8_call", "_int4_call")
MARK = "outside an embedding"
FAILED = re.compile(rf"\[{MARK}\] \[(\d+)\] \[(.*?)\]")


def clamping_indices() -> Overrides:
    """For the first tries of a model, which a wrong index would end without naming its row."""

    def clamp(layer: keras.Layer, indices: tf.Tensor) -> tf.Tensor:
        # A plugin's own `tf.function` would keep the trace, and go on clamping.
        if not tf.executing_eagerly():
            return indices
        return tf.where(_is_inside(indices, 0, layer.input_dim), indices, tf.zeros_like(indices))

    return _before_lookups(clamp)


def needs_index_check(model: TrainableModel) -> bool:
    """A built-in model needs none: its tables are built to fit its tokenizer and its rows."""
    layers = walk_layers(model.network.root) if model.builder.spec.is_users_own else ()
    return any(isinstance(layer, keras.layers.Embedding) for _, layer in layers)


def index_check(model: TrainableModel, dataset: Dataset, train: Train) -> "IndexCheck | None":
    return IndexCheck(model, dataset, train) if needs_index_check(model) else None


class IndexCheck:
    """Of all the rows of a job."""

    def __init__(self, model: TrainableModel, dataset: Dataset, train: Train) -> None:
        self._model, self._dataset = model, dataset
        row = dataset.train.take(np.arange(1))
        # Training comes last, as later steps read the losses that the last pass has added.
        self._lookups = Lookups(model, row, (False, True))
        weights = {id(each.tensor.handle) for each in model.weights if each.role != "state"}
        handles = (each for check in self._lookups.checks.values() for each in _handles_of(check))
        self.uses_weights = any(id(handle) in weights for handle in handles)
        """If so it is slow, and its result holds only until they change."""
        row_bytes = sum(each.nbytes for each in row.values())
        self._rows = min(max(CHUNK_BYTES // row_bytes, 1), MAX_CHUNK_ROWS)
        if self.uses_weights:
            self._rows = train.batch_size // train.microbatches

    def run(self) -> None:
        """Raises `InvalidData`."""
        dataset, weights = self._dataset, self._model.weights
        with preserved([weight.tensor for weight in weights if weight.role == "state"]):
            self._scan(dataset.train, True)
            for examples in filter(None, (dataset.validation, dataset.test)):
                self._scan(examples, False)

    def _scan(self, examples: Examples, training: bool) -> None:
        for start in range(0, len(examples), self._rows):
            self._check_rows(examples, training, range(start, len(examples))[: self._rows])

    def _check_rows(self, examples: Examples, training: bool, rows: range) -> None:
        def fault_until(last: int) -> str | None:
            return self._lookups.fault(examples.take(np.arange(rows[0], last + 1)), training)

        if fault := fault_until(rows[-1]):
            # A model may have reshaped its rows, so an index's place does not tell its row.
            first = rows[bisect_left(rows[:-1], True, key=lambda last: bool(fault_until(last)))]
            ((file, row, _),) = examples.origins(np.array([first]))
            raise InvalidData(
                f"{file} row {row} (counted from 0) {fault_until(first) or fault}. "
                "Correct the data, or the layer's input_dim."
            )


class Lookups:
    """Runs only the part of the model that leads up to its embeddings, on batches like `row`."""

    def __init__(self, model: TrainableModel, row: Arrays, modes: Iterable[bool]) -> None:
        self._model, self._keys = model, list(row)
        self._layers: list[keras.Layer] = []
        self._needs_outputs = False
        specs = [
            tf.TensorSpec(
                [None, *([None] if key in model.input.fillers else each.shape[1:])], each.dtype
            )
            for key, each in row.items()
        ]
        self.checks = {training: self._trace(specs, training) for training in modes}

    def fault(self, arrays: Arrays, training: bool) -> str | None:
        try:
            self.checks[training](*(tf.constant(arrays[key]) for key in self._keys))
        except tf.errors.InvalidArgumentError as error:
            if not (found := FAILED.search(error.message)):
                raise
            layer = self._layers[int(found[1])]
            return (
                f'gives the embedding "{layer.name}" the index {found[2]}, and it has entries only '
                f"for 0 to {layer.input_dim - 1}"
            )
        return None

    def _trace(self, specs: list[tf.TensorSpec], training: bool) -> Any:
        needed: list[Any] = []

        def check(layer: keras.Layer, indices: tf.Tensor) -> tf.Tensor:
            # A job that began under version 0.1.0 goes on counting from the end.
            lowest = -layer.input_dim if self._model.builder.origin.is_legacy else 0
            flat = tf.reshape(indices, [-1])
            outside = tf.boolean_mask(flat, ~_is_inside(flat, lowest, layer.input_dim))
            evidence = [MARK, len(self._layers), outside[:1]]
            self._layers.append(layer)
            needed.append(tf.raw_ops.Assert(condition=tf.size(outside) < 1, data=evidence))
            with tf.control_dependencies(needed[-1:]):
                return tf.identity(indices)

        def forward(*arrays: tf.Tensor) -> None:
            batch: Batch = dict(zip(self._keys, arrays, strict=True))
            with _before_lookups(check):
                outputs = self._model.network.forward(batch, training)
            # A lookup within a loop, a branch or a function is reached only through the outputs.
            # Such a function may be traced just once, for training and inference alike.
            outer = [each for each in needed if each.graph is arrays[0].graph]
            self._needs_outputs |= len(outer) < len(needed)
            if self._needs_outputs:
                needed[:] = [*outer, *tf.nest.flatten(outputs)]

        whole = tf.compat.v1.wrap_function(forward, specs)
        return whole.prune(whole.inputs[: len(specs)], needed)


def _handles_of(function: Any) -> list[tf.Tensor]:
    """What it captures and also uses: pruning leaves the other captures in place."""
    return [outer for outer, inner in function.graph.captures if inner.consumers()]


def _is_inside(indices: tf.Tensor, lowest: int, end: int) -> tf.Tensor:
    """Keras cuts off a float's fraction. A NaN is outside."""
    wide = tf.cast(indices, tf.float64)
    return (wide > lowest - 1) & (wide < end)


def _before_lookups(change: Callable[[keras.Layer, tf.Tensor], tf.Tensor]) -> Overrides:
    def changed(layer: keras.Layer, indices: Any) -> Any:
        if isinstance(indices, tf.RaggedTensor | tf.SparseTensor):
            return indices.with_values(changed(layer, indices.values))
        return change(layer, tf.convert_to_tensor(indices))

    def wrapped(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def look_up(layer: keras.Layer, inputs: Any, *args: Any, **kwargs: Any) -> Any:
            return method(layer, changed(layer, inputs), *args, **kwargs)

        return look_up

    kind = keras.layers.Embedding
    return Overrides((kind, name, wrapped(getattr(kind, name))) for name in LOOKUP_METHODS)
