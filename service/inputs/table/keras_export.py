"""How a .keras file takes a table's rows, and makes of them what `TableFeatures` does."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, ops

from service.inputs.input import KerasInputs, Sample
from service.inputs.keras_inputs import as_declared, declared_inputs, in_structure_of
from service.inputs.keras_ops import standardised
from service.inputs.names import input_names
from service.inputs.table.cells import category_numbers, number_values
from service.inputs.table.columns import CYCLE_SECONDS, CategoryColumn, NumberColumn, TableInputs
from service.inputs.table.features import Position, TableFeatures

_FORMS = {
    "number": "A number is in the file's own units.",
    "boolean": "A boolean is 0 or 1.",
    "date": "A date is the seconds since 1970 in UTC.",
    "category": "A category is text, spelt as in the file. Any other text counts as unknown.",
}


def keras_inputs(table: TableInputs, own_model: keras.Model | None) -> KerasInputs:
    if own_model and all(each.type in ("number", "boolean") for each in table.columns.values()):
        return _as_matrix(table, own_model)
    return _by_column(table, own_model)


def _as_matrix(table: TableInputs, model: keras.Model) -> KerasInputs:
    """The matrix that the user's model took."""
    columns, declared = table.column_order, declared_inputs(model)
    fills = table.is_scaled or any(each.has_missing for each in table.numbers)
    is_wide = fills and any(each.origin for each in table.numbers)
    dtype = "float64" if is_wide else declared[0].dtype if declared and not fills else "float32"
    name, rank = (declared[0].name, len(declared[0].shape)) if declared else ("features", 2)
    tensor = keras.Input([len(columns), 1][: rank - 1], dtype=dtype, name=name)
    tensors = in_structure_of(model, [tensor])

    def prepare(given: Any) -> Any:
        matrix = ops.reshape(keras.tree.flatten(given)[0], [-1, len(columns)])
        places = [columns.index(each.name) for each in table.numbers]
        return _for_model(_features(table, ops.take(matrix, np.array(places), 1), {}, False), model)

    def of_sample(sample: Sample) -> Any:
        cells = [_cells(sample, each) for each in table.columns.values()]
        rows = tf.reshape(np.stack(cells, axis=1), [-1, *tensor.shape[1:]])
        return in_structure_of(model, [tf.cast(rows, dtype)])

    described = {name: {"dtype": dtype, "shape": list(tensor.shape), "columns": columns}}
    notes = [
        "A row of the input holds the values of `columns`, in that order.",
        *_forms(table),
        "NaN is a missing value." if fills else "No value may be missing.",
    ]
    return KerasInputs(tensors, prepare if fills else None, of_sample, described, notes)


def _by_column(table: TableInputs, model: keras.Model | None) -> KerasInputs:
    names = input_names(table.column_order, as_of_old=table.has_old_names)
    tensors = {
        names[name]: keras.Input([], dtype=_dtype(each), name=names[name])
        for name, each in table.columns.items()
    }

    def prepare(given: Mapping[str, KerasTensor]) -> Any:
        cells = {column: given[name] for column, name in names.items()}
        dtype = "float64" if any(_dtype(each) == "float64" for each in table.numbers) else "float32"
        parts = [ops.expand_dims(ops.cast(cells[each.name], dtype), 1) for each in table.numbers]
        numbers = ops.concatenate(parts, 1) if parts else None
        return _for_model(_features(table, numbers, cells, flag_missing=model is None), model)

    def of_sample(sample: Sample) -> Any:
        return {
            names[name]: tf.constant(_cells(sample, each).tolist(), _dtype(each))
            for name, each in table.columns.items()
        }

    described = {
        names[name]: {"dtype": _dtype(each), "shape": [None], "column": name, "type": each.type}
        for name, each in table.columns.items()
    }
    notes = ["It takes a dict with a vector for each of `inputs`.", *_forms(table)]
    notes += ["NaN is a missing value."] * bool(table.numbers)
    notes += ["Text needs Keras's TensorFlow backend."] * bool(table.categories)
    return KerasInputs(tensors, prepare, of_sample, described, notes)


def _features(
    table: TableInputs, numbers: KerasTensor, cells: Mapping[str, KerasTensor], flag_missing: bool
) -> KerasTensor:
    features = TableFeatures(table, flag_missing=flag_missing)
    parts: list[KerasTensor] = []
    made: list[Position] = []
    if table.numbers:
        mean, scale, limit, filler = features.scalings()
        missing, origin = ops.isnan(numbers), [each.origin or 0 for each in table.numbers]
        scaled = standardised(numbers, origin, mean, scale, limit)
        parts += [ops.where(missing, filler[None], scaled), ops.cast(missing, "float32")]
        made += [(c.name, aspect, "") for aspect in ("value", "missing") for c in table.numbers]
    for column in table.numbers:
        for cycle in column.cycles:
            turns = ops.divide(ops.expand_dims(cells[column.name], 1), _wide(CYCLE_SECONDS[cycle]))
            angle = ops.multiply(ops.subtract(turns, ops.floor(turns)), _wide(math.tau))
            waves = ops.cast(ops.concatenate([ops.sin(angle), ops.cos(angle)], 1), "float32")
            parts.append(ops.nan_to_num(waves))
            made += [(column.name, "sin", cycle), (column.name, "cos", cycle)]
    for category in table.categories:
        parts.append(_one_hot(cells[category.name], category))
        made += [(category.name, "is", value) for value in category.vocabulary]
    places = {position: place for place, position in enumerate(made)}
    order = np.array([places[position] for position in features.positions])
    return ops.take(ops.concatenate(parts, 1), order, 1)


def _one_hot(cells: KerasTensor, column: CategoryColumn) -> KerasTensor:
    numbers = category_numbers(column)
    # No layer strips spaces, and other readers of a CSV file keep the one after a comma.
    numbers |= {f" {spelling}": number for spelling, number in numbers.items()}
    # A lookup needs a word, and a column may have none.
    numbers = {" ": 0} | numbers
    found = keras.layers.StringLookup(vocabulary=list(numbers), oov_token="")(cells)
    places = ops.take(np.array([0, *numbers.values()]) - 1, found)
    is_value = ops.equal(ops.expand_dims(places, 1), np.arange(len(column.vocabulary))[None])
    return ops.cast(is_value, "float32")


def _for_model(features: KerasTensor, model: keras.Model | None) -> Any:
    return as_declared(model, [features]) if declared_inputs(model) else features


def _wide(value: float) -> Any:
    return np.array([value], np.float64)


def _dtype(column: NumberColumn | CategoryColumn) -> str:
    if isinstance(column, CategoryColumn):
        return "string"
    return "float64" if column.origin or column.type == "date" else "float32"


def _cells(sample: Sample, column: NumberColumn | CategoryColumn) -> Any:
    cells = sample.cells[column.name]
    if isinstance(column, NumberColumn) and column.type == "boolean":
        return number_values(tf.constant(cells), column).numpy()
    return np.array(cells)


def _forms(table: TableInputs) -> list[str]:
    types = {each.type for each in table.columns.values()}
    return [form for name, form in _FORMS.items() if name in types]
