"""Reading an export's inputs, in TensorFlow's own operations."""

import math
import unicodedata

import tensorflow as tf

from service.data.files import BOOLEAN_SPELLINGS
from service.data.formats.dates import OFFSET_HOURS
from service.data.vocabulary import other_spellings
from service.inputs.table.columns import CategoryColumn, NumberColumn

_DATE = (
    r"^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?"
    r" ?(?:Z|([-+])(\d\d):?([0-5]\d)?)?$"
)
_DAYS_BEFORE_1970 = 719469


def dtype_of_input(column: NumberColumn | CategoryColumn) -> tf.DType:
    if not isinstance(column, NumberColumn) or column.type != "number":
        return tf.string
    return tf.float32 if column.origin is None else tf.float64


def number_values(cells: tf.Tensor, column: NumberColumn) -> tf.Tensor:
    """NaN where a cell is missing."""
    if column.type == "number":
        return cells
    cells = tf.strings.strip(cells)
    values = _seconds(cells) if column.type == "date" else _truth(tf.strings.lower(cells))
    wrong = tf.boolean_mask(cells, tf.math.is_nan(values) & (cells != ""))
    form = (
        "ISO 8601 dates, such as 2024-03-01T12:30:00Z" if column.type == "date" else "true or false"
    )
    with tf.control_dependencies(
        [tf.Assert(tf.size(wrong) == 0, [f"{column.name} takes {form}, not", wrong])]
    ):
        return tf.identity(values)


def category_numbers(column: CategoryColumn) -> dict[str, int]:
    """By each spelling of a value: its place in the vocabulary, from 1."""
    aliases = other_spellings(column.vocabulary) | column.aliases
    numbers = {value: number for number, value in enumerate(column.vocabulary, 1)}
    numbers |= {alias: numbers[value] for alias, value in aliases.items() if value in numbers}
    # Files are read with their accents composed, which a caller's text may not have.
    return numbers | {unicodedata.normalize("NFD", value): at for value, at in numbers.items()}


def category_places(cells: tf.Tensor, column: CategoryColumn) -> tf.Tensor:
    """In the vocabulary, or -1."""
    numbers = category_numbers(column)
    matches = tf.strings.strip(cells)[:, None] == tf.constant(list(numbers), tf.string)
    numbered = tf.cast(matches, tf.int32) * tf.constant(list(numbers.values()), tf.int32)
    return tf.reduce_sum(numbered, axis=1) - 1


def _truth(cells: tf.Tensor) -> tf.Tensor:
    is_true, is_false = (
        tf.reduce_any(cells[:, None] == BOOLEAN_SPELLINGS[each], 1) for each in (True, False)
    )
    return tf.where(is_true | is_false, tf.cast(is_true, tf.float32), math.nan)


def _seconds(cells: tf.Tensor) -> tf.Tensor:
    is_date = tf.strings.regex_full_match(cells, _DATE)
    dates = tf.where(is_date, cells, "1970-01-01")

    def part(group: int) -> tf.Tensor:
        return tf.strings.to_number(
            tf.strings.regex_replace(dates, _DATE, rf"0\{group}"), tf.float64
        )

    months = 12 * part(1) + part(2)
    days = _days_before(months) + part(3)
    offset = 60 * part(8) + part(9)
    offset = tf.where(tf.strings.regex_replace(dates, _DATE, r"\7") == "-", -offset, offset)
    is_date &= days <= _days_before(months + 1)
    is_date &= (offset >= 60 * OFFSET_HOURS[0]) & (offset <= 60 * OFFSET_HOURS[1])
    minutes = ((days - _DAYS_BEFORE_1970) * 24 + part(4)) * 60 + part(5) - offset
    return tf.where(is_date, minutes * 60 + part(6), tf.constant(math.nan, tf.float64))


def _days_before(months: tf.Tensor) -> tf.Tensor:
    # Counted from March, a year has its leap day last.
    year, month = (months - 3) // 12, (months - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
