"""Reads users' files, in every supported format and as people really save them."""

from service.data.formats.arrays import to_numpy
from service.data.formats.base import Format
from service.data.formats.column_reader import Kind
from service.data.formats.numbers import is_missing_spelling
from service.data.formats.partial import peek
from service.data.formats.reading import (
    column_names,
    count_rows,
    inspect_file,
    inspect_start,
    read_cells,
    read_columns,
    read_questions,
    read_text,
    reading_key,
    reading_warnings,
)
from service.data.formats.registry import FORMATS
from service.data.formats.squad import Answer, Question
from service.data.names import find_column

__all__ = [
    "FORMATS",
    "Answer",
    "Format",
    "Kind",
    "Question",
    "column_names",
    "count_rows",
    "find_column",
    "inspect_file",
    "inspect_start",
    "is_missing_spelling",
    "peek",
    "read_cells",
    "read_columns",
    "read_questions",
    "read_text",
    "reading_key",
    "reading_warnings",
    "to_numpy",
]
