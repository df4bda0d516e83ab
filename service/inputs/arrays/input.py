import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.examples import Arrays
from service.data.formats import to_numpy
from service.data.new_rows import NewRows
from service.data.stored_arrays import STRING
from service.inputs.arrays.codec import ArrayColumn, ArrayInputs, array_key
from service.inputs.arrays.keras_export import keras_inputs
from service.inputs.input import (
    DEFAULT_SIGNATURE,
    MAX_VALUES_SHOWN,
    Batch,
    Feed,
    KerasInputs,
    NumericInput,
    Sample,
    Signature,
    limited,
    rounded,
)
from service.inputs.keras_inputs import as_declared, declared_inputs, fits
from service.inputs.names import input_names
from service.specs.faults import InvalidSpec, choices_hint, listing, refuse


class ArrayInput(NumericInput):
    Preprocessing = ArrayInputs
    preprocessing: ArrayInputs

    @property
    def is_standardised(self) -> bool:
        return any(column.mean is not None for column in self.preprocessing.columns)

    def vector(self) -> tuple[Feed, int]:
        columns = self.preprocessing.columns

        def flat(batch: Batch, column: ArrayColumn) -> tf.Tensor:
            values = tf.cast(_scaled(batch, column), tf.float32)
            return tf.reshape(values, [-1, math.prod(column.shape)])

        width = sum(math.prod(column.shape) for column in columns)
        return lambda batch: tf.concat([flat(batch, each) for each in columns], axis=1), width

    def row_specs(self) -> dict[str, tf.TensorSpec]:
        return {
            c.name: tf.TensorSpec(c.shape, c.dtype if c.mean is None else "float32")
            for c in self.preprocessing.columns
        }

    def feed(self, model: keras.Model) -> Feed:
        columns, declared = _columns_by_input(model, self.preprocessing), declared_inputs(model)
        if not declared and len(columns) == 1:
            return lambda batch: _scaled(batch, *columns.values())
        if not declared:
            return lambda batch: {name: _scaled(batch, column) for name, column in columns.items()}
        for tensor, column in zip(declared, columns.values(), strict=True):
            if not fits(tensor, column.shape) or (tensor.dtype == STRING) != (
                column.dtype == STRING
            ):
                raise _mismatch(tensor, column)
        return lambda batch: as_declared(model, [_scaled(batch, each) for each in columns.values()])

    def signatures(self, own_model: keras.Layer | None) -> dict[str, Signature]:
        columns = _columns_by_input(own_model, self.preprocessing)
        declared = {tensor.name: tensor for tensor in declared_inputs(own_model)}
        names, inputs = input_names(columns, as_of_old=self.preprocessing.has_old_names), {}
        for name, column in columns.items():
            is_number = own_model is None or column.dtype.startswith("float")
            shape, dtype = column.shape, tf.float32 if is_number else column.dtype
            if name in declared:
                shape, dtype = declared[name].shape[1:], declared[name].dtype
            if column.mean is not None:
                dtype = tf.float32 if column.origin is None else tf.float64
            inputs[names[name]] = tf.TensorSpec([None, *shape], dtype)
        keys = {names[name]: column.key for name, column in columns.items()}

        def to_batch(given: Batch) -> Batch:
            return {keys[name]: given[name] for name in given}

        return {DEFAULT_SIGNATURE: Signature(inputs, to_batch, keys=keys)}

    def encode(self, rows: NewRows) -> Arrays:
        names = {array_key(at): column.name for at, column in enumerate(rows.features)}
        columns = self.preprocessing.columns
        return {each.key: _encoded(rows, names[each.key], each) for each in columns}

    def keras_inputs(self, own_model: keras.Model | None) -> KerasInputs:
        specs = self.signatures(own_model)[DEFAULT_SIGNATURE].inputs.values()
        return keras_inputs(_columns_by_input(own_model, self.preprocessing), specs, own_model)

    def made_up_rows(self) -> Sample:
        batch: Arrays = {}
        for column in self.preprocessing.columns:
            # Whole numbers become 1, which an embedding has a row for and does not mask.
            values = np.random.default_rng(0).uniform(1, 2, (1, *column.shape))
            is_text = column.dtype == STRING
            batch[column.key] = np.array(["a"], object) if is_text else values.astype(column.dtype)
        return Sample(batch, {}, is_valid=False)

    def show(self, batch: Arrays) -> list[dict[str, JsonValue]]:
        columns = self.preprocessing.columns[:MAX_VALUES_SHOWN]
        rows = zip(*(np.asarray(_scaled(batch, each)) for each in columns), strict=True)
        return [
            {c.name: rounded(value) for c, value in zip(columns, row, strict=True)} for row in rows
        ]

    def summary(self) -> dict[str, Any]:
        scalings = {
            each.name: each.moments for each in self.preprocessing.columns if each.mean is not None
        }
        return {"columns": list(scalings), "scalings": scalings}


def _encoded(rows: NewRows, name: str, column: ArrayColumn) -> NDArray[Any]:
    cells = rows.cells[name]
    if column.dtype == STRING:
        return np.array(cells.fill_null("").to_pylist(), object)

    def anywhere(mask: NDArray[np.bool_]) -> Any:
        return mask.reshape(rows.count, -1).any(axis=1)

    is_float = column.dtype.startswith("float")
    if cells.null_count and not is_float:
        # NumPy would hold long integers beside a missing one as floats, and round them.
        rows.refuse(cells.is_null(), name, "has no value, and the model needs one")
        cells = cells.fill_null(0)
    values = to_numpy(cells)
    with np.errstate(over="ignore", invalid="ignore"):
        stored = values.astype(column.dtype if is_float or column.mean is None else np.float64)
        if column.mean is not None:
            rows.refuse(anywhere(~np.isfinite(stored)), name, "needs finite numbers")
        elif not is_float:
            rows.refuse(anywhere(stored != values), name, f"needs numbers that fit {column.dtype}")
        if column.limit is not None:
            mean = np.reshape(column.origin, column.shape) if column.origin else column.mean
            is_far = (np.abs(stored - mean) / column.scale > column.limit) & (column.limit > 0)
            rows.warn(anywhere(is_far), name, "is far outside the training rows, so it is clipped")
    return stored


def _scaled(batch: Batch, column: ArrayColumn) -> tf.Tensor:
    values = batch[column.key]
    if column.mean is None:
        return values
    if column.origin:
        values = tf.cast(values, tf.float64) - np.reshape(column.origin, column.shape)
    return limited((tf.cast(values, tf.float32) - column.mean) / column.scale, column.limit)


def _columns_by_input(model: keras.Layer | None, arrays: ArrayInputs) -> dict[str, ArrayColumn]:
    """The column that feeds each of the model's inputs, by the input's name."""
    columns = {column.name: column for column in arrays.columns}
    names = [tensor.name for tensor in declared_inputs(model)]
    if not names:
        return columns
    if len(names) == len(columns) == 1:
        return {names[0]: arrays.columns[0]}
    for name in columns:
        if name not in names:
            hint = choices_hint(name, names, "model's inputs")
            raise refuse("data.inputs", f'the model has no input "{name}"; {hint}')
    if unfed := [name for name in names if name not in columns]:
        raise refuse("data.inputs", f"names no column for the model's input {listing(unfed)}")
    return {name: columns[name] for name in names}


def _mismatch(tensor: keras.KerasTensor, column: ArrayColumn) -> InvalidSpec:
    return refuse(
        "data.train",
        f'the model\'s input "{tensor.name}" takes {tensor.dtype} rows of shape '
        f"{list(tensor.shape[1:])}, and the data has {column.dtype} rows of shape "
        f"{list(column.shape)}; data.types can give a column another type",
    )
