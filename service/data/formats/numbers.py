"""Numbers and missing values as people write them."""

from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.data.formats.batches import occurs

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")
MAX_EXACT_WHOLE = 2**53

_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "(null)", "none", "nil", "missing"}
    | {"\\n", "?", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_MISSING_CELLS = pa.array(sorted(_MISSING))
_MAX_MISSING_BYTES = 16
_FIRST_CELLS = 32
_NO_TEXT = pa.scalar(None, pa.string())


def _number_pattern(decimal: str, group: str) -> str:
    # Groups of two before the last three are India's.
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    digits = rf"({whole})([{decimal}]\d*)?|[{decimal}]\d+"
    return rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_LOOKALIKES = {
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{THIN SPACE}": " ",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{INFINITY}": "inf",
    **{chr(ord(character) + 0xFEE0): character for character in "0123456789.,-+"},
}
_WITH_UNITS = (
    r"^(?P<open>\(?)(?P<sign>[-+]?)(?P<currency>\p{Sc}?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<trailing_sign>-?)"
    r"(?P<unit> ?(?:%|\p{Sc}|°[CF]?)| \pL[\pL/²³]{0,5}|)(?P<close>\)?)$"
)
# RE2 takes 10 ms to compile Unicode's letters, and pyarrow compiles a pattern at each call.
_WITH_ANY_UNITS = _WITH_UNITS.replace(r"\pL[\pL", r"[A-Za-z[:^ascii:]][A-Za-z[:^ascii:]")


def is_missing_spelling(text: str) -> bool:
    """Whether `text` is a way to write "no value", such as NA, null, ? or #DIV/0!."""
    return text.strip().lower() in _MISSING


def missing_as_null(cells: pa.Array) -> pa.Array:
    is_missing = pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(cells)), _MISSING_CELLS)
    return pc.if_else(is_missing, _NO_TEXT, cells) if is_missing.true_count else cells


def first_missing_spelling(cells: pa.Array) -> str | None:
    """Such as NA. An empty cell is none."""
    short = pc.unique(cells.filter(pc.less_equal(pc.binary_length(cells), _MAX_MISSING_BYTES)))
    short = pc.ascii_trim_whitespace(short)
    found = short.filter(pc.is_in(pc.ascii_lower(short), _MISSING_CELLS))
    return next(filter(None, found.to_pylist()), None)


def zero_padded(cells: pa.Array) -> NDArray[np.intp]:
    """The rows that start with a zero and another digit. A pattern would take ten times as long."""
    _, offsets, data = cells.buffers()
    if not data:
        return np.empty(0, np.intp)
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    text = np.frombuffer(data, np.uint8)
    first, second = (text[skip:].take(starts[:-1], mode="clip") for skip in (0, len(text) > 1))
    rows = np.flatnonzero((first == ord("0")) & (second - ord("0") < 10))
    padded: NDArray[np.intp] = rows[starts[rows + 1] - starts[rows] > 1]
    return padded


def first_true(mask: pa.Array) -> int | None:
    index: int = pc.index(mask, True).as_py()
    return index if index >= 0 else None


class NumberParser:
    """A run of text cells, read as numbers.

    1,234 and 1.234 each have two readings. Which one holds is settled by other cells, such as
    0,5 or 1,234.5, that fit only one decimal mark.
    """

    def __init__(self, cells: pa.Array) -> None:
        self.units: dict[str, int] = {}
        """The first row that has each."""
        self.row_units: pa.Array | None = None
        """Empty in a row that has none; None if no row has one."""
        self._cells = cells
        # Most columns need no more than a cast, which is many times faster than a pattern.
        self._plain_mark: DecimalMark = "," if occurs(",", cells) else "."
        self._plain = _cast(cells, self._plain_mark)
        if self._plain is None:
            self._cells = missing_as_null(pc.ascii_trim_whitespace(cells))
            self._plain = _cast(self._cells, self._plain_mark)
        if self._plain is None and self.non_numeric:
            self._cells = self._without_units()
            del self._fits, self.non_numeric

    @cached_property
    def non_numeric(self) -> list[int]:
        """The rows that hold neither a number nor a missing value."""
        if self._plain is not None:
            return []
        invalids = pc.invert(pc.or_(*self._fits.values()))
        return list(pc.indices_nonzero(invalids).to_pylist())

    def first_requiring(self, mark: DecimalMark) -> int | None:
        """The first row that is a number only if `mark` is the decimal mark."""
        if (self._plain is not None and mark != self._plain_mark) or not self._has_marks:
            return None
        # The first cells mostly settle it, which spares the others the patterns.
        if self._plain is not None and len(self._cells) > _FIRST_CELLS:
            row = NumberParser(self._cells[:_FIRST_CELLS]).first_requiring(mark)
            if row is not None:
                return row
        return first_true(pc.and_not(self._fits[mark], self._fits[_other(mark)]))

    def first_ambiguous(self) -> int | None:
        if not self._has_marks:
            return None
        marked = pc.match_substring_regex(self._cells, "[.,]")
        return first_true(pc.and_(marked, pc.and_(*self._fits.values())))

    def first_bare_exponent(self) -> int | None:
        """The first row such as 12E1, which may be a code. Programs write 1.2E2 or 12e+01."""
        data = self._cells.buffers()[2]
        if not data or np.frombuffer(data, np.uint8).max() < ord("E"):
            return None
        return first_true(pc.match_substring_regex(self._cells, r"^\d+[eE]\d+$"))

    def invalid(self, mark: DecimalMark) -> NDArray[np.bool_]:
        """Whether each row is neither missing nor a number under `mark`."""
        if self.is_plain(mark):
            return np.zeros(len(self._cells), bool)
        return ~np.asarray(self._fits[mark].fill_null(True))

    def first_bare(self) -> int | None:
        """The first row that is a number other than zero, and has no unit."""
        values = self._plain
        if values is None:
            values = pc.coalesce(*map(self.values, DECIMAL_MARKS))
        is_bare = pc.greater(pc.abs(values), 0)
        if self.row_units is not None:
            is_bare = pc.and_(is_bare, pc.equal(self.row_units, ""))
        return first_true(is_bare)

    def values(self, mark: DecimalMark) -> pa.Array:
        """As float64, with null for a cell that is missing or is no number under `mark`."""
        if self.is_plain(mark):
            return nan_as_null(self._plain)
        return self.plain_text(mark).cast(pa.float64())

    def plain_text(self, mark: DecimalMark) -> pa.Array:
        """The numbers with a decimal point and nothing else, and null for any other cell."""
        cells = self._cells
        if not self.is_plain(mark):
            cells = pc.if_else(self._fits[mark], cells, _NO_TEXT)
        for separator in _other(mark) + " '":
            if occurs(separator, cells):
                cells = pc.replace_substring(cells, separator, "")
        return pc.replace_substring(cells, mark, ".")

    def is_plain(self, mark: DecimalMark) -> bool:
        return self._plain is not None and (mark == self._plain_mark or not self._has_marks)

    @cached_property
    def _fits(self) -> dict[DecimalMark, pa.Array]:
        return {m: pc.match_substring_regex(self._cells, _PATTERNS[m]) for m in DECIMAL_MARKS}

    @cached_property
    def _has_marks(self) -> bool:
        return any(occurs(mark, self._cells) for mark in DECIMAL_MARKS)

    def _without_units(self) -> pa.Array:
        """Spells -$5, (5), 5- and 5 kg as bare numbers, and notes their units."""
        cells = self._cells
        for lookalike, character in _LOOKALIKES.items():
            if occurs(lookalike, cells):
                cells = pc.replace_substring(cells, lookalike, character)
        parts = pc.extract_regex(cells, _WITH_ANY_UNITS)
        if pc.string_is_ascii(pc.struct_field(parts, "unit")).false_count:
            parts = pc.extract_regex(cells, _WITH_UNITS)
        part = dict(zip(parts.type.names, parts.flatten(), strict=True))

        def joined(*names: str) -> pa.Array:
            return pc.binary_join_element_wise(*(part[name] for name in names), "")

        signs = joined("open", "sign", "inner_sign", "trailing_sign", "close")
        negative = pc.is_in(signs, pa.array(["-", "()"]))
        bare = pc.if_else(negative, pc.binary_join_element_wise("-", part["digits"], ""), _NO_TEXT)
        bare = pc.if_else(pc.is_in(signs, pa.array(["", "+"])), part["digits"], bare)
        units = pc.ascii_trim_whitespace(joined("currency", "unit")).fill_null("")
        self.row_units = units
        encoded = units.dictionary_encode()
        _, rows = np.unique(encoded.indices.to_numpy(), return_index=True)
        firsts = zip(encoded.dictionary.to_pylist(), rows.tolist(), strict=True)
        self.units = {unit: row for unit, row in firsts if unit}
        return pc.coalesce(bare, cells)


def nan_as_null(values: pa.Array) -> pa.Array:
    is_nan = pc.is_nan(values)
    return pc.if_else(is_nan, None, values) if is_nan.true_count else values


def _cast(cells: pa.Array, mark: DecimalMark) -> pa.Array | None:
    if mark == ",":
        if occurs(".", cells):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        # A cast goes on after a failure, slowly, so try a few cells first.
        cells[:_FIRST_CELLS].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _other(mark: DecimalMark) -> DecimalMark:
    return "," if mark == "." else "."
