"""The dataset of a job that predicts one column from others."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, RootModel

from service.data.codec import Chunk, Codec, DataContext, Statistics, counted
from service.data.column_types import JobColumn
from service.data.examples import WEIGHT, Arrays, Dataset
from service.data.files import Column, InvalidData, Source
from service.data.names import ColumnNames
from service.data.records import ROW, Records, RecordWriter, Store, StoredExamples
from service.data.row_codecs import RowCodec, SplitCodec, WeightCodec
from service.data.row_schema import KnownColumn, Notation, Notations, RowSchema
from service.data.vocabulary import Dictionaries
from service.data.workspace import Stores, Workspace
from service.specs.data import Data

_DROPPED = "dropped"
_Notations = RootModel[Notations]
_NOTATIONS_FILE = "notations.json"


class _Summary(BaseModel):
    held_out: list[int]
    inputs: Statistics
    target: Statistics
    mean_weights: dict[str, float]
    warnings: list[str]


class _Codecs(NamedTuple):
    inputs: Codec[Any]
    target: Codec[Any]
    weight: WeightCodec | None
    split: SplitCodec | None

    @property
    def of_rows(self) -> list[RowCodec]:
        return [codec for codec in (self.weight, self.split) if codec]


def columnar_dataset(context: DataContext, inputs: Codec[Any], target: Codec[Any]) -> Dataset:
    workspace, data, selection = context.workspace, context.data, context.selection
    weight = WeightCodec(selection.weight) if selection.weight else None
    codecs = _Codecs(
        inputs, target, weight, SplitCodec(selection.split) if selection.split else None
    )
    stores = workspace.parse(
        "rows",
        [
            inputs.settings,
            target.settings,
            *([c.column.name, c.column.type] for c in codecs.of_rows),
        ],
        [(ROW, "<i8", ()), *inputs.fields, *target.fields, *(c.field for c in codecs.of_rows)],
        partial(_parse, workspace, codecs),
    )
    parsing_warnings = inputs.parsing_warnings(stores)
    for store in stores.present:
        if not len(store):
            raise InvalidData(f"no row of {store.parts[0].name} has {_a_target(target)}")
    fitting = [data.validation_fraction, data.split_seed, inputs.fit_settings, target.fit_settings]
    summarize = partial(_summarize, stores, data, codecs)
    summary = workspace.cache.value(
        "summary", [stores.key, fitting], _Summary, summarize, workspace.sources
    )
    splits = stores.split(summary.held_out)
    warnings = [*_dropped_warnings(stores, target), *parsing_warnings, *summary.warnings]

    def preprocessing(codec: Codec[Any], statistics: Statistics) -> Any:
        fitted = codec.describe(statistics)
        if context.parent:
            fitted, changes = codec.inherit(fitted, context.parent, len(splits.train))
            warnings.extend(changes)
        return fitted

    of_inputs, of_target = (
        preprocessing(inputs, summary.inputs),
        preprocessing(target, summary.target),
    )
    decode_inputs, decode_target = inputs.decoder(of_inputs), target.decoder(of_target)

    def decode(split: str, store: Store, records: Records) -> Arrays:
        weights = {WEIGHT: records[WEIGHT] / summary.mean_weights[split]} if weight else {}
        return decode_inputs(store, records) | decode_target(store, records) | weights

    examples = {
        split: StoredExamples(rows, partial(decode, split), inputs.count_tokens)
        for split, rows in splits.present.items()
    }
    held_out, labels = (
        (examples.get("validation"), examples.get("test")),
        target.label_counts(of_target, summary.target),
    )
    schema = _schema(stores.train, codecs)
    return Dataset(
        examples["train"], *held_out, of_inputs, of_target, warnings, labels, schema=schema
    )


def _schema(train: Store, codecs: _Codecs) -> RowSchema:
    files = [
        _Notations.model_validate_json((part.folder / _NOTATIONS_FILE).read_bytes()).root
        for part in train.parts
    ]
    # A column of whole numbers shows no decimal mark, but those beside it may.
    usual = Notation.merged(each for file in files for each in file.values()).decimal_marks

    def known(column: JobColumn) -> KnownColumn:
        notation = Notation.merged(file[column.name] for file in files if column.name in file)
        notation.decimal_marks = notation.decimal_marks or usual
        fields = column.model_dump(include={"name", "type", "shape", "meaning"})
        return KnownColumn(**fields, notation=notation)

    features, targets = (
        [known(each) for each in codec.columns] for codec in (codecs.inputs, codecs.target)
    )
    weight = known(codecs.weight.column) if codecs.weight else None
    return RowSchema(features=features, target=next(iter(targets), None), weight=weight)


def _parse(
    workspace: Workspace, codecs: _Codecs, source: Source, writer: RecordWriter, folder: Path
) -> None:
    in_file = ColumnNames(column.name for column in workspace.info(source).columns or [])
    of_rows = [each.column for each in codecs.of_rows if in_file.find(each.column.name)]
    required = [] if codecs.target.takes_empty_cells(source) else codecs.target.columns
    columns = [*codecs.inputs.columns, *codecs.target.columns, *of_rows]
    dictionaries, first_row, notations = Dictionaries(), 0, Notations()
    for cells in workspace.cells(source, columns, notations):
        rows = np.arange(first_row, first_row := first_row + len(next(iter(cells.values()))))
        for column in required:
            has_target = has_value(cells[column.name, column.type], column)
            if missing := len(rows) - has_target.true_count:
                writer.counts[_DROPPED] += missing
                cells = {key: values.filter(has_target) for key, values in cells.items()}
                rows = rows[np.asarray(has_target)]
        if not len(rows):
            continue
        records = np.zeros(len(rows), writer.dtype)
        records[ROW], is_kept = rows, np.ones(len(rows), bool)
        # A number beyond float32 becomes infinite, and the guard then names its row.
        with np.errstate(over="ignore"):
            for codec in (codecs.inputs, codecs.target):
                own = {column.name: cells[column.name, column.type] for column in codec.columns}
                codec.fill(chunk := Chunk(source, own, records, writer, dictionaries, is_kept))
            for each in codecs.of_rows:
                each.fill(cells.get((each.column.name, each.column.type)), chunk)
        writer.append(records if is_kept.all() else records[is_kept])
    dictionaries.save(folder)
    spellings = {c.name: in_file.find(c.name) or c.name for c in columns}
    found = {name: notations.get(spelling, Notation()) for name, spelling in spellings.items()}
    (folder / _NOTATIONS_FILE).write_text(_Notations(found).model_dump_json())


def has_value(cells: pa.Array, column: Column) -> pa.Array:
    if column.type in ("text", "code"):
        return pc.not_equal(pc.ascii_trim_whitespace(cells.fill_null("")), "")
    return pc.invert(cells.is_null(nan_is_null=column.type == "number"))


def _summarize(stores: Stores, data: Data, codecs: _Codecs) -> _Summary:
    inputs, target, weight, split = codecs
    held_out = []
    if stores.validation is None and data.validation_fraction:
        held_out = (split or target).hold_out(
            stores.train, data.validation_fraction, data.split_seed
        )
    splits = stores.split(held_out)
    of_target, of_inputs = target.fit(splits), inputs.fit(splits)
    overlap = inputs.overlap_warnings(splits)
    return _Summary(
        held_out=held_out,
        inputs=of_inputs,
        target=of_target,
        mean_weights={
            name: weight.mean(name, rows) for name, rows in splits.present.items() if weight
        },
        warnings=[*of_inputs.warnings, *of_target.warnings, *overlap],
    )


def _dropped_warnings(stores: Stores, target: Codec[Any]) -> Iterator[str]:
    for store in stores.present:
        if dropped := store.count(_DROPPED):
            first, *others = (part.name for part in store.parts if part.counts.get(_DROPPED))
            files = first + (f" and {counted(len(others), 'other file')}" if others else "")
            yield f"dropped {counted(dropped, 'row')} of {files} without {_a_target(target)}"


def _a_target(target: Codec[Any]) -> str:
    return "".join(f'a target ("{column.name}")' for column in target.columns) or "values"
