"""The form in which every table format hands over its rows."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import pyarrow as pa

from service.data.files import InvalidData

BATCH_BYTES = 2 * 1024**2
MAX_ROW_BYTES = 16 * 1024**2
MAX_COLUMNS = 20_000


class Cell(NamedTuple):
    place: str
    text: str


class Batch(NamedTuple):
    """Consecutive rows, in the types that the file gives them."""

    rows: int
    columns: dict[str, pa.Array]
    place: Callable[[int], str]
    """Where one of these rows is in the file, such as "line 12"."""
    strings: Collection[str] = ()
    """The columns whose text the file marks as strings, so that "7" there is no number."""
    nested: Mapping[str, str] = {}
    """The columns that hold a `list` or an `object`, spelt as JSON."""
    spelt: Callable[[str], pa.Array] | None = None
    """A column as the file spells it, where its numbers were parsed from text."""
    faults: Mapping[int, str] = {}
    """Why rows could not be read, by row. Only where the source `keeps_bad_rows`."""

    def cell(self, cells: pa.Array, row: int) -> Cell:
        return Cell(self.place(row), cells[row].as_py())

    def slice(self, rows: slice) -> "Batch":
        start, spelt = rows.start, self.spelt
        return self._replace(
            rows=rows.stop - start,
            columns={name: cells[rows] for name, cells in self.columns.items()},
            place=lambda row: self.place(start + row),
            spelt=spelt and (lambda name: spelt(name)[rows]),
            faults={at - start: why for at, why in self.faults.items() if start <= at < rows.stop},
        )

    def error_at(self, row: int, cause: str) -> InvalidData:
        return InvalidData(f"{self.place(row)}: {cause}")


def numbered(noun: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{noun} {first + row}"


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InvalidData(
            f"has more than {MAX_COLUMNS:,} columns; store wide rows as arrays in an npz file"
        )


def check_size(size: int, subject: str) -> None:
    if size > MAX_ROW_BYTES:
        raise InvalidData(f"{subject} is larger than {MAX_ROW_BYTES // 1024**2} MiB")


def quoted(text: str, max_characters: int = 60) -> str:
    """A user's text, fit to show in a message."""
    shown = "".join(c if c.isprintable() else " " for c in text[:max_characters])
    return f'"{shown}{"..." if len(text) > max_characters else ""}"'


def occurs(text: str, cells: pa.Array) -> bool:
    """Searches all the cells' bytes at once. May also find what a slice or a null hides."""
    data = cells.buffers()[2]
    return data is not None and text.encode() in data.to_pybytes()
