"""Noticing codes that lose digits on their way into a model."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np

from service.data.column_types import MAX_EXACT_FLOAT32
from service.inputs.input import Batch, OwnModelInput
from service.inputs.keras_graph import graph_of
from service.inputs.keras_inputs import LOOKUPS, calls_on_raw_values, declared_inputs


def rounding_warnings(
    model: keras.Model, given: OwnModelInput, batches: Sequence[Batch]
) -> Iterator[str]:
    declared, graph = declared_inputs(model), graph_of(model)
    readers = {}
    for place, tensor in enumerate(declared):
        calls = calls_on_raw_values(graph, [graph.inputs[place]])
        lookup = next((c.operation for c in calls if isinstance(c.operation, LOOKUPS)), None)
        if tensor.dtype != "string" and (lookup or "int" in tensor.dtype):
            readers[place] = f'the layer "{lookup.name}"' if lookup else "the model"
    if not readers:
        return
    feed = given.feed(_with_wide_inputs(declared))
    fed = [keras.tree.flatten(feed(batch)) for batch in batches]
    for place, reader in readers.items():
        tensor = declared[place]
        exact = np.concatenate([np.ravel(values[place]) for values in fed])
        exact = exact[np.isfinite(exact)]
        taken = np.asarray(keras.ops.cast(keras.ops.cast(exact, tensor.dtype), "float64"))
        if (changed := np.flatnonzero(taken != exact)).size:
            before, after = exact[changed[0]], taken[changed[0]]
            wider = "int64" if before.is_integer() else "float32"
            yield (
                f'The model\'s input "{tensor.name}" is {tensor.dtype}, which rounds {before:.16g} '
                f"to {after:.16g} before {reader} sees it. Declare that input as {wider}."
            )
        elif given.column_kinds and np.abs(exact).max(initial=0) > MAX_EXACT_FLOAT32:
            yield (
                f"A table reaches the model as float32, which rounds whole numbers above "
                f"{MAX_EXACT_FLOAT32:,} before {reader} sees them. Give the column to an int64 "
                "input with data.inputs."
            )


def _with_wide_inputs(declared: list[keras.KerasTensor]) -> keras.Model:
    """A model with the same inputs, but of a type that takes every number as it is."""
    inputs = [
        keras.Input(
            batch_shape=each.shape,
            dtype="string" if each.dtype == "string" else "float64",
            name=each.name,
        )
        for each in declared
    ]
    return keras.Model(inputs, inputs, name="wide")
