"""What is known about a user's file."""

from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict

from service.specs.data import Read

PROFILED_ROWS = 10_000
BOOLEAN_SPELLINGS = {
    True: ("true", "t", "yes", "y", "1", "1.0"),
    False: ("false", "f", "no", "n", "0", "0.0"),
}
"""What a column that is read as booleans may hold, in any case."""


class InvalidData(Exception):
    """A file that cannot be read or trained on. The message names the place and the cause."""


class Column(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    type: str
    """`number`, `text`, `array` or `image`."""
    shape: list[int] | None = None
    """Of one row's value, in an `array` column."""


class Profile(BaseModel):
    """What the values of one column are. It is the same whatever the file's format."""

    model_config = ConfigDict(frozen=True)

    kind: Literal[
        "number",
        "integer",
        "boolean",
        "date",
        "duration",
        "code",
        "text",
        "list",
        "object",
        "array",
        "image",
        "empty",
    ]
    """A `code` looks like a number but would lose something as one, such as a leading zero.

    A `list` is one that is no array of numbers. An `empty` column has only missing cells.
    """
    low: float | None = None
    high: float | None = None
    """Of the finite values of a number, an integer, or a date or duration in seconds."""
    sampled: int = 0
    distinct: int = 0
    """Among the `sampled` values: those that are not missing in the first `PROFILED_ROWS` rows."""
    unit: str | None = None
    """What its numbers are written with, such as `%` or `kg`. A currency's sign is none."""
    is_unnamed: bool = False
    """The header left it without a name, as pandas does with its index."""
    spellings: dict[str, str] = {}
    """Of a boolean: how the file first spells `true` and `false`."""
    missing_spelling: str | None = None
    """Of text: the first cell such as `NA`, which is a value here and missing in other kinds."""
    class_names: list[str] | None = None
    """Where the file stores indices into these names."""
    item_names: list[str] | None = None
    """Where it stores lists of indices into these. The reader gives the indices."""
    fields: list[str] = []
    """Of an object whose fields are also columns of their own: their names."""


class FileInfo(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: str
    rows: int | None = None
    columns: list[Column] | None = None
    profiles: dict[str, Profile] = {}
    """By column. Empty under the old reading, and for a file that version 0.1.0 stored."""
    read: Read = Read()
    """How the file was read, whether that was asked for or told from the file."""
    warnings: list[str] = []
    """Of a reading that is not certain."""


class Source(NamedTuple):
    """A file on this machine's disk."""

    name: str
    """The user's name for it, for messages and for its extension."""
    path: Path
    sha256: str
    read: Read = Read()
    is_legacy: bool = False
    """Read it as version 0.1.0 did, for a job that began under that version."""
    keeps_bad_rows: bool = False
    """A broken or empty row is then a row with a fault, where training refuses or skips it."""


def path_of_url(url: str) -> Path:
    # Not urlsplit: in a glob, ? and # belong to the path.
    return Path(unquote(url.removeprefix("file://").removeprefix("localhost")))
