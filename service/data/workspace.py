"""A job's files, each parsed once into the cache."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pyarrow as pa
from pydantic import RootModel

from service.data.cache import Cache, Value, read_value, write_value
from service.data.columns import NamedInfo
from service.data.files import Column, FileInfo, InvalidData, Source
from service.data.formats import Kind, inspect_file, read_columns, reading_key
from service.data.names import ColumnNames
from service.data.records import Field, Part, RecordWriter, Rows, Store, write_records
from service.data.row_schema import Notations

SAMPLE_ROWS = 5000
SAMPLE_PICTURES = 256

Parser = Callable[[Source, RecordWriter, Path], None]
"""Writes a file's records; it may add files of its own to the entry's folder."""
Piece = TypeVar("Piece", bound=Sized)

_Counts = RootModel[dict[str, int]]


class Splits(NamedTuple):
    train: Rows
    validation: Rows | None
    test: Rows | None

    @property
    def present(self) -> dict[str, Rows]:
        return {name: rows for name, rows in self._asdict().items() if rows is not None}


class Stores(NamedTuple):
    train: Store
    validation: Store | None
    test: Store | None

    @property
    def key(self) -> list[list[str]]:
        """For cache entries that are made from these."""
        return [[part.folder.name for part in store.parts] if store else [] for store in self]

    @property
    def present(self) -> list[Store]:
        return [store for store in self if store is not None]

    def split(self, held_out: list[int]) -> Splits:
        validation, test = (None if store is None else Rows(store) for store in self[1:])
        if held_out:
            validation = Rows(self.train, held_out, is_held=True)
        return Splits(Rows(self.train, held_out), validation, test)


@dataclass(frozen=True)
class Workspace:
    cache: Cache
    train: list[Source]
    validation: list[Source]
    test: list[Source]
    is_sample: bool = False
    """Only the start of each file is parsed."""
    inspect: Callable[[Source], FileInfo] = inspect_file

    @property
    def sources(self) -> list[Source]:
        return self.train + self.validation + self.test

    @property
    def is_legacy(self) -> bool:
        return self.train[0].is_legacy

    @property
    def by_field(self) -> dict[str, list[Source]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    def info(self, source: Source) -> FileInfo:
        inspect = partial(self.inspect, source)
        return self.about(source, "info", self.inspect.__name__, FileInfo, inspect)

    def infos(self) -> dict[str, list[NamedInfo]]:
        """By field."""
        infos = {source: self.info(source) for source in self.sources}
        if self.is_legacy:
            columns = (column for info in infos.values() for column in info.columns or [])
            numeric = {column.name for column in columns if column.type == "number"}
            infos = {each: self._with_numbers(each, info, numeric) for each, info in infos.items()}
        return {
            field: [(each.name, infos[each]) for each in sources]
            for field, sources in self.by_field.items()
        }

    def about(
        self,
        source: Source,
        kind: str,
        settings: object,
        model: type[Value],
        make: Callable[[], Value],
    ) -> Value:
        return self.cache.value(kind, [_key(source), settings], model, make, [source])

    def parse(self, kind: str, settings: object, fields: list[Field], parser: Parser) -> Stores:
        dtype = np.dtype(fields)

        def store(sources: list[Source]) -> Store:
            key = [settings, str(dtype), self.is_sample]
            return Store(
                [self._part(source, kind, key, dtype, parser) for source in sources], dtype
            )

        others = (store(sources) if sources else None for sources in (self.validation, self.test))
        return Stores(store(self.train), *others)

    def batches(
        self, source: Source, columns: Sequence[Column], notations: Notations | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The columns, under the names given here however this file spells them."""
        in_file = ColumnNames(column.name for column in self.info(source).columns or [])
        spellings = {c.name: in_file.find(c.name) or c.name for c in columns}
        kinds = {spellings[column.name]: cast(Kind, column.type) for column in columns}
        batches = (
            pa.record_batch({name: batch.column(spelling) for name, spelling in spellings.items()})
            for batch in read_columns(source, kinds, notations)
        )
        rows = SAMPLE_PICTURES if "image" in kinds.values() else SAMPLE_ROWS
        if self.is_sample:
            batches = (batch.slice(0, rows) for batch in batches)
        return self.limit(batches, rows)

    def cells(
        self, source: Source, columns: Sequence[Column], notations: Notations
    ) -> Iterator[dict[tuple[str, str], pa.Array]]:
        """By name and type. A column that is wanted as two types takes a second pass.

        Fills `notations`, by this file's names, with those of the first pass.
        """
        passes: list[dict[str, Column]] = [{}, {}]
        for column in columns:
            is_second = passes[0].setdefault(column.name, column).type != column.type
            passes[is_second][column.name] = column
        first, second = (list(each.values()) for each in passes)
        whole = replace(self, is_sample=False)
        again = _RowQueue(whole.batches(source, second)) if second else None
        for batch in self.batches(source, first, notations):
            cells = {(each.name, each.type): batch[each.name] for each in first}
            if again:
                same_rows = again.take(len(batch))
                cells |= {(each.name, each.type): same_rows[each.name] for each in second}
            yield cells

    def limit(self, pieces: Iterable[Piece], sample_size: int) -> Iterator[Piece]:
        """All the pieces, or in a sample those that reach `sample_size` between them."""
        for piece in pieces:
            yield piece
            sample_size -= len(piece)
            if self.is_sample and sample_size <= 0:
                return

    def _with_numbers(self, source: Source, info: FileInfo, numeric: set[str]) -> FileInfo:
        """Under the old reading, an empty column is text though other files show numbers."""

        def retyped(column: Column) -> Column:
            number = Column(name=column.name, type="number")
            try:
                deque(self.batches(source, [number]), maxlen=0)
            except InvalidData:
                return column
            return number

        columns = [
            self.about(source, "type", [c.name, self.is_sample], Column, partial(retyped, c))
            if c.type == "text" and c.name in numeric
            else c
            for c in info.columns or []
        ]
        return info.model_copy(update={"columns": columns}) if columns else info

    def _part(
        self, source: Source, kind: str, settings: object, dtype: np.dtype[np.void], parser: Parser
    ) -> Part:
        def build(folder: Path) -> None:
            with write_records(folder, dtype) as writer:
                parser(source, writer, folder)
            write_value(folder, _Counts(dict(writer.counts)))

        folder = self.cache.folder(kind, [_key(source), settings], build, [source])
        return Part(source.name, folder, read_value(folder, _Counts).root)


class _RowQueue:
    """A format may cut its batches at other rows when it is asked for other columns."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches, self._waiting = batches, next(batches)

    def take(self, rows: int) -> pa.RecordBatch:
        while len(self._waiting) < rows:
            self._waiting = pa.concat_batches([self._waiting, next(self._batches)])
        taken, self._waiting = self._waiting[:rows], self._waiting[rows:]
        return taken


def _key(source: Source) -> list[object]:
    return [source.sha256, reading_key(source)]
