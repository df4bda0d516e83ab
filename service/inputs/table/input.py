from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.examples import Arrays
from service.data.formats import Kind
from service.data.new_rows import NewRows
from service.inputs.input import (
    DEFAULT_SIGNATURE,
    MAX_VALUES_SHOWN,
    Batch,
    Feed,
    KerasInputs,
    NumericInput,
    Sample,
    Signature,
    rounded,
)
from service.inputs.keras_inputs import as_declared, declared_inputs, fits, own_scaling
from service.inputs.names import input_names
from service.inputs.table.cells import category_places, dtype_of_input, number_values
from service.inputs.table.codec import number_arrays
from service.inputs.table.columns import CATEGORIES, CYCLES, NUMBERS, TableInputs, cycle_arrays
from service.inputs.table.encoding import TableEncoder, hints_of
from service.inputs.table.features import Position, TableFeatures
from service.inputs.table.keras_export import keras_inputs
from service.specs.faults import listing, refuse

_KINDS: dict[str, Kind] = {"number": "number", "date": "date"}


class TableInput(NumericInput):
    Preprocessing = TableInputs
    preprocessing: TableInputs

    def __init__(self, preprocessing: TableInputs) -> None:
        super().__init__(preprocessing)
        self.one_hot_width = sum(len(column.vocabulary) for column in preprocessing.categories)
        self.column_kinds = {
            name: _KINDS.get(each.type, "text") for name, each in preprocessing.columns.items()
        }
        self._flags_missing = False

    @property
    def is_standardised(self) -> bool:
        return bool(self.preprocessing.is_scaled)

    def vector(self) -> tuple[Feed, int]:
        self._flags_missing = True
        features = TableFeatures(self.preprocessing, flag_missing=True)
        return features, features.width

    def row_specs(self) -> dict[str, tf.TensorSpec]:
        width = TableFeatures(self.preprocessing, flag_missing=False).width
        return {"features": tf.TensorSpec([width])}

    def feed(self, model: keras.Model) -> Feed:
        if self.preprocessing.is_scaled is None:
            layer = own_scaling(model)
            self.preprocessing = replace(self.preprocessing, is_scaled=layer is None)
            if layer and self.preprocessing.numbers:
                self.warnings.append(
                    f'Numbers reach the model unscaled, since its layer "{layer}" expects them '
                    "as they are. To standardise them first, set data.scale to true."
                )
        table = self.preprocessing
        features, declared = TableFeatures(table, flag_missing=False), declared_inputs(model)
        if not declared:
            return features
        if len(declared) > 1:
            names = listing(tensor.name for tensor in declared)
            raise refuse("data.inputs", f"is needed to give a column to each model input: {names}")
        if declared[0].dtype == "string":
            example = f"{{{declared[0].name}: {table.column_order[0]}}}"
            raise refuse("data.inputs", f"is needed to give the model a column of text: {example}")
        if not fits(declared[0], (features.width,)):
            raise refuse(
                "data.features",
                f"the model takes rows of shape {list(declared[0].shape[1:])}, and the columns "
                f"give {features.width} values: one for a number, and one for each category of a "
                f"text, from {listing(table.column_order)}",
            )
        return lambda batch: as_declared(model, [features(batch)])

    def signatures(self, own_model: keras.Layer | None) -> dict[str, Signature]:
        table = self.preprocessing
        names = input_names(table.column_order, as_of_old=table.has_old_names)

        def to_batch(given: Batch) -> Batch:
            numbers = [
                (each, number_values(given[names[each.name]], each)) for each in table.numbers
            ]
            parts = {
                NUMBERS: [
                    tf.cast(values - (each.origin or 0), tf.float32) for each, values in numbers
                ],
                CYCLES: [
                    tf.cast(part, tf.float32)
                    for each in numbers
                    for part in cycle_arrays(*each, tf)
                ],
                CATEGORIES: [
                    category_places(given[names[each.name]], each) for each in table.categories
                ],
            }
            return {key: tf.stack(columns, axis=1) for key, columns in parts.items() if columns}

        inputs = {
            names[name]: tf.TensorSpec([None], dtype_of_input(each))
            for name, each in table.columns.items()
        }
        columns = {name: column for column, name in names.items()}
        return {DEFAULT_SIGNATURE: Signature(inputs, to_batch, columns)}

    def encode(self, rows: NewRows) -> Arrays:
        return self._encoder(rows)

    def hints(self) -> dict[str, dict[str, Any]]:
        return {name: hints_of(column) for name, column in self.preprocessing.columns.items()}

    @cached_property
    def _encoder(self) -> TableEncoder:
        return TableEncoder(self.preprocessing)

    def keras_inputs(self, own_model: keras.Model | None) -> KerasInputs:
        return keras_inputs(self.preprocessing, own_model)

    def made_up_rows(self) -> Sample:
        table, cells = self.preprocessing, dict[str, list[Any]]()
        values = [
            (each, np.array([1.0 if each.type == "boolean" else sum(each.moments)]))
            for each in table.numbers
        ]
        for column, value in values:
            cells[column.name] = ["true"] if column.type == "boolean" else list(value)
        batch = number_arrays(values)
        if table.categories:
            cells |= {each.name: each.vocabulary[-1:] or [""] for each in table.categories}
            batch[CATEGORIES] = np.array(
                [[len(each.vocabulary) - 1 for each in table.categories]], np.int32
            )
        return Sample(batch, cells)

    def show(self, batch: Arrays) -> list[dict[str, JsonValue]]:
        features = TableFeatures(self.preprocessing, flag_missing=self._flags_missing)
        rows = []
        for vector in features(batch).numpy().tolist():
            # A category that is unknown or missing stays None.
            shown: dict[str, JsonValue] = {}
            for (name, aspect, detail), value in zip(features.positions, vector, strict=True):
                if aspect == "is":
                    shown[name] = detail if value else shown.get(name)
                else:
                    part = "" if aspect == "value" else f" ({f'{detail} {aspect}'.strip()})"
                    shown[name + part] = rounded(value)
            rows.append(dict(islice(shown.items(), MAX_VALUES_SHOWN)))
        return rows

    def column_types(self) -> dict[str, str]:
        return {name: column.type for name, column in self.preprocessing.columns.items()}

    def positions(self) -> list[Position]:
        # By place, as the next job's files may spell a name in another way.
        places = {name: str(at) for at, name in enumerate(self.preprocessing.column_order)}
        positions = TableFeatures(self.preprocessing, flag_missing=True).positions
        return [(places[name], aspect, detail) for name, aspect, detail in positions]

    def is_broken(self, key: str, values: NDArray[Any]) -> NDArray[np.bool_]:
        # Here NaN stands for a missing cell, which does no harm.
        return np.isinf(values) if key in (NUMBERS, CYCLES) else super().is_broken(key, values)

    def summary(self) -> dict[str, Any]:
        table = self.preprocessing
        return {
            "columns": table.column_order,
            "scalings": {each.name: each.moments for each in table.numbers},
            "vocabularies": {each.name: each.digest for each in table.categories},
        }
