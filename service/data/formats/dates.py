"""Dates and durations, as files store them and as people write them, in seconds."""

import calendar
import re
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Order = Literal["day first", "month first"]
ORDERS: tuple[Order, ...] = ("day first", "month first")

_MONTHS = {
    spelling: number
    for number, name in enumerate(
        "january february march april may june july august september october november "  # noqa: SIM905
        "december".split(),
        1,
    )
    for spelling in (name, name[:3], name[:4])
}
_WRITTEN = (
    r"(?i)^(?P<a>\d{4}|\d\d?|[a-z]{3,9})(?:[-/]|\. ?| )(?P<b>\d\d?|[a-z]{3,9})(?:[-/]|[.,] ?| )"
    r"(?P<c>\d{4}|\d\d?)"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6})\d*)?)?)? ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
OFFSET_HOURS = (-12, 14)
"""The ends of the time zones. What lies beyond is no zone, but perhaps the end of 09:00-17:00."""
_NEAR_OFFSET_ENDS = r"(-1[2-9]|\+1[4-9]|[-+]2\d)(:?\d\d)?$"
_HOURS_FROM_TO = r" (?P<start>\d\d?)(?::?\d\d)? ?-(?P<end>\d\d)(?::?\d\d)?$"
# These may as well be numbers or codes, so they are dates only in a column that is declared so.
_SHORT_FORMS = {
    r"^([12]\d{3})(\d\d)(\d\d)T?(\d{6}(?:Z|[-+]\d{4})?)$": r"\1-\2-\3T\4",
    r"^([12]\d{3})(\d\d)(\d\d)(?:\.0)?$": r"\1-\2-\3",
    r"^([12]\d{3})(?:[-/](\d\d?)|(\d\d))$": r"\1-\2\3-01",
    r"(?i)^(\d\d?[-/]|[a-z]{3,9}[- ])([12]\d{3})$": r"\2-\101",
    r"^([12]\d{3})(?:\.0)?$": r"\1-01-01",
}
_COMPACT_HOURS = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d)?$"
# From 1973 to 2100. No number is in this range in two of the units.
_EPOCH_SECONDS = (1e8, calendar.timegm((2100, 1, 1, 0, 0, 0)))
_EPOCH_UNITS = (1, 10**3, 10**6, 10**9)
_MICROSECONDS = 10**6


def is_date(type_: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(type_) or pa.types.is_date(type_))


def typed_seconds(cells: pa.Array) -> pa.Array:
    """Of dates, timestamps or durations. A timestamp without a zone is taken to be in UTC."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[cells.type.unit]
    ticks = cells.cast(pa.int64())
    # Cut to what text is cut to, so that both give the same seconds.
    if per_second > _MICROSECONDS and is_date(cells.type):
        ticks, per_second = pc.divide(ticks, 1000), _MICROSECONDS
    return pc.divide(ticks.cast(pa.float64(), safe=False), float(per_second))


def iso_text(cells: pa.Array) -> pa.Array:
    if getattr(cells.type, "tz", None):
        cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))
    text = pc.replace_substring(cells.cast(pa.string()), " ", "T")
    return pc.replace_substring_regex(text, r"\.0+(Z?)$", r"\1")


def may_be_date(text: str) -> bool:
    """A quick look at one cell's form, which does not check the calendar."""
    match = re.match(_WRITTEN, text)
    return match is not None and any(len(part) == 4 and part.isdigit() for part in match.groups(""))


def may_be_time_ranges(cells: pa.Array) -> bool:
    """Whether each ends as 09:00-11:00 does, which is also a time with its zone."""
    hours = pc.extract_regex(cells, _HOURS_FROM_TO)
    if hours.null_count > cells.null_count:
        return False
    start, end = (each.cast(pa.int8()) for each in hours.flatten())
    return not pc.less_equal(start, end).false_count


def written_seconds(cells: pa.Array) -> dict[Order, NDArray[np.float64]]:
    """Under each order in which 01/02/2024 can be read. NaN for a cell that is then no date."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # A cast goes on after a failure, slowly, so try a few cells first.
            cells[:32].cast(pa.timestamp("us", zone))
            seconds = typed_seconds(cells.cast(pa.timestamp("us", zone)))
            # The cast takes any offset below 24 hours.
            if zone and pc.match_substring_regex(cells, _NEAR_OFFSET_ENDS).true_count:
                break
            return dict.fromkeys(ORDERS, seconds.to_numpy(zero_copy_only=False))
    found = pc.extract_regex(cells, _WRITTEN)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    (a, a_is_name), (b, b_is_name), (c, _) = (_numbers(parts[name]) for name in "abc")
    time = _time(parts)
    year_first = np.where(a_is_name, np.nan, _seconds(a, b, c, time))
    day_first = np.where(a_is_name, np.nan, _seconds(c, b, a, time))
    month_first = np.where(b_is_name, np.nan, _seconds(c, a, b, time))
    plain = np.fmax(year_first, np.where(a_is_name, month_first, np.nan))
    plain = np.fmax(plain, np.where(b_is_name, day_first, np.nan))
    return {"day first": np.fmax(plain, day_first), "month first": np.fmax(plain, month_first)}


def written_out(cells: pa.Array) -> pa.Array:
    """With 20240301, 2024-03 and 2024 as whole dates."""
    for pattern, replacement in _SHORT_FORMS.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def epoch_seconds(cells: pa.Array, unit: int | None) -> tuple[NDArray[np.float64], int | None]:
    """Of counts since 1970 in one unit, and how many of that unit make a second.

    NaN for any other cell, and for one such as 2024030112 that may be a date with its hour.
    """
    is_count = pc.and_not(
        pc.match_substring_regex(cells, r"^\d+(\.\d*)?([eE]\+?\d+)?$"),
        pc.match_substring_regex(cells, _COMPACT_HOURS),
    )
    counts = pc.if_else(is_count, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    low, high = _EPOCH_SECONDS
    fits = {each: (counts >= low * each) & (counts < high * each) for each in _EPOCH_UNITS}
    first_rows = {each: rows.argmax() for each, rows in fits.items() if rows.any()}
    unit = unit or min(first_rows, key=lambda each: first_rows[each], default=None)
    return np.where(fits[unit or 1], counts / (unit or 1), np.nan), unit


def _numbers(cells: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A part of each date, NaN where it is absent, and whether it was a month's name."""
    encoded = cells.fill_null("").dictionary_encode()
    parts = encoded.dictionary.to_pylist()
    numbers = [int(each) if each.isdigit() else _MONTHS.get(each.lower(), np.nan) for each in parts]
    rows = encoded.indices.to_numpy()
    return np.array(numbers, float)[rows], np.array([each.isalpha() for each in parts], bool)[rows]


def _time(parts: dict[str, pa.Array]) -> NDArray[np.float64]:
    """In microseconds from midnight in UTC."""

    def holds(name: str, text: str) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(pc.ascii_lower(parts[name]), text).fill_null(False))

    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(_numbers(parts[name])[0])
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    fraction = pc.utf8_rpad(parts["fraction"].fill_null(""), 6, "0").cast(pa.float64()).to_numpy()
    has_half = ~holds("half", "")
    is_valid = (hour < np.where(has_half, 13, 24)) & (minute < 60) & (second <= 60)
    hour = np.where(has_half, hour % 12 + 12 * holds("half", "pm"), hour)
    zone = (60 * zone_hour + zone_minute) * np.where(holds("sign", "-"), -1, 1)
    is_valid &= (zone >= 60 * OFFSET_HOURS[0]) & (zone <= 60 * OFFSET_HOURS[1]) & (zone_minute < 60)
    seconds = 60 * (60 * hour + minute - zone) + second
    return np.where(is_valid, seconds * _MICROSECONDS + fraction, np.nan)


def _seconds(
    year: NDArray[Any], month: NDArray[Any], day: NDArray[Any], time: NDArray[Any]
) -> NDArray[np.float64]:
    is_valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(is_valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    start, end = ((months + n).astype("M8[M]").astype("M8[D]").astype(np.int64) for n in (0, 1))
    microseconds = (start + day - 1) * 86400 * _MICROSECONDS + time
    return np.where(is_valid & (day <= end - start), microseconds / _MICROSECONDS, np.nan)
