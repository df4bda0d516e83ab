"""What every file format provides."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple
from zipfile import ZipInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.files import Source
from service.data.formats.batches import Batch, occurs, quoted
from service.data.formats.partitions import partition_values
from service.data.formats.schema import Conventions, Schema, infer_schema
from service.data.formats.streams import BAD_BYTE, byte_chunks, text_chunks
from service.data.formats.zips import open_archive
from service.specs.data import Read
from trainop.picture_folders import is_clutter

MEMBERS_SEEN = 20_000

RangeReader = Callable[[int, int], bytes]
"""Returns a file's bytes from a start up to a stop."""


def suffix_of(source: Source) -> str:
    return PurePosixPath(re.sub(r"\.gz(ip)?$", "", source.name.strip().lower())).suffix


class Reading(NamedTuple):
    """How a file is read, and what its header or metadata say of its columns."""

    read: Read = Read()
    warnings: Sequence[str] = ()
    profiles: Mapping[str, Mapping[str, object]] = {}
    """Fields of `Profile`, by column."""


class Sample:
    """The parts of a file by which its format is recognised."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.suffix = suffix_of(source)
        self.head = next(byte_chunks(source.path), b"")

    @cached_property
    def members(self) -> list[str] | None:
        """The first names in a zip archive, or None for any other file."""
        if not self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return None
        names: list[str] = []

        def note(member: ZipInfo) -> None:
            if len(names) < MEMBERS_SEEN and not is_clutter(member.filename):
                names.append(member.filename)

        with open_archive(self.source.path, note):
            return names

    @cached_property
    def text(self) -> str:
        """The start of the text, without leading spaces."""
        return next((c for c in text_chunks(self.source) if not c.isspace()), "").lstrip()


class Format:
    """A kind of file. `registry.FORMATS` lists them all."""

    contents: str
    """What such a file holds, for messages."""
    suffixes: tuple[str, ...] = ()
    is_text = False
    is_table = False
    holds_arrays = False
    """Whether the columns are raw arrays, with `x` and `y` as the default input and target."""

    def recognises(self, sample: Sample) -> bool:
        raise NotImplementedError

    def opened(self, source: Source) -> AbstractContextManager["Format"]:
        """The format for several calls on one file, which then share what is slow to find."""
        return nullcontext(self)

    def check(self, source: Source) -> int | None:
        """Checks the whole of a file that is no table, and counts its rows if it has any."""
        raise NotImplementedError

    def reading(self, source: Source) -> Reading:
        return Reading()

    def peek_columns(self, start: Source, read: RangeReader, size: int) -> list[str] | None:
        """The columns' names, if a copy of the file's `start` or a few reads can show them."""
        return None


class TableFormat(Format):
    """A format with rows and named columns."""

    is_table = True
    is_typed = False
    """Whether the file gives each column a type, so that text is text even if it spells 7."""
    has_fixed_columns = True
    """False if a column may first appear far into the file."""

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        """The rows in file order. Columns that are not `wanted` may be left out."""
        raise NotImplementedError

    def rows(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        """The `batches`, with the columns that the file's folders stand for."""
        partitions = partition_values(source)
        for batch in self.batches(source, wanted):
            if source.keeps_bad_rows and self.is_text:
                batch = _with_bad_bytes_as_faults(batch, wanted)
            added = {
                name: pa.repeat(pa.scalar(value, pa.string()), batch.rows)
                for name, value in partitions.items()
                if name not in batch.columns and (wanted is None or name in wanted)
            }
            strings = batch.columns if self.is_typed else batch.strings
            yield batch._replace(columns=batch.columns | added, strings=strings)

    def conventions(self, source: Source) -> Conventions:
        return Conventions(self.is_typed)

    def schema(self, source: Source) -> Schema:
        return infer_schema(self.rows(source), self.conventions(source), source.is_legacy)


def _with_bad_bytes_as_faults(batch: Batch, wanted: Collection[str] | None) -> Batch:
    columns, faults = dict(batch.columns), dict(batch.faults)
    for name, cells in batch.columns.items():
        is_text = (wanted is None or name in wanted) and pa.types.is_string(cells.type)
        if is_text and occurs(BAD_BYTE, cells):
            is_bad = pc.match_substring(cells, BAD_BYTE).fill_null(False)
            if is_bad.true_count:
                columns[name] = pc.replace_substring(cells, BAD_BYTE, "\ufffd")
                cause = f"column {quoted(name)} holds bytes that are not in the file's encoding"
                for row in np.flatnonzero(is_bad).tolist():
                    faults.setdefault(row, f"{batch.place(row)}: {cause}")
    return batch._replace(columns=columns, faults=faults)
