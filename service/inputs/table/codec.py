"""Fitting each number's scaling and each category's vocabulary."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.data.codec import Chunk, Codec, DataContext, Decode, Statistics
from service.data.column_types import JobColumn
from service.data.examples import Arrays
from service.data.formats import to_numpy
from service.data.moments import scaling_of
from service.data.parent import Parent
from service.data.records import Records, Rows, Store
from service.data.vocabulary import Lookup, known_values, spelling_warnings
from service.data.workspace import Splits, Stores
from service.inputs.table.columns import (
    CATEGORIES,
    CYCLE_SECONDS,
    CYCLES,
    NUMBERS,
    CategoryColumn,
    NumberColumn,
    TableInputs,
    cycle_arrays,
)
from service.inputs.table.inheritance import inherit_table

MAX_CATEGORIES = 1000

_EXACT = "exact numbers"
_DICTIONARY_BYTES = 128 << 20
_MIN_VALUES_TO_JUDGE = 20
_MIN_UNKNOWN_ROWS = 5
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


class TableCodec(Codec[TableInputs]):
    def __init__(self, context: DataContext) -> None:
        self.columns = columns = context.selection.features
        self._context, self._is_legacy = context, context.workspace.is_legacy
        kept = context.parent.inputs if context.parent else None
        centred = (
            {each.name for each in kept.numbers if each.origin is not None}
            if isinstance(kept, TableInputs)
            else set()
        )
        self._categories = [each.name for each in columns if each.meaning == "category"]
        self._numbers: dict[str, list[JobColumn]] = {NUMBERS: [], _EXACT: []}
        """By field. Only the few that need it are stored in float64."""
        for column in (each for each in columns if each.meaning != "category"):
            is_exact = column.meaning == "date" or column.needs_centring or column.name in centred
            self._numbers[_EXACT if is_exact else NUMBERS].append(column)
        self._budget = _DICTIONARY_BYTES // max(len(self._categories), 8)
        widths = {field: len(each) for field, each in self._numbers.items()} | {
            CATEGORIES: len(self._categories)
        }
        dtypes = {NUMBERS: "<f4", _EXACT: "<f8", CATEGORIES: "<u8"}
        self.fields = [(field, dtypes[field], (width,)) for field, width in widths.items() if width]
        self._numbers = {field: each for field, each in self._numbers.items() if each}

    @property
    def settings(self) -> list[Any]:
        return [*super().settings, [column.name for column in self._numbers.get(_EXACT, [])]]

    def fill(self, chunk: Chunk) -> None:
        for field, columns in self._numbers.items():
            numbers = [to_numpy(chunk.cells[column.name]) for column in columns]
            chunk.records[field] = np.array(numbers, chunk.records[field].dtype).T
        for place, name in enumerate(self._categories):
            dictionary = chunk.dictionaries.of(name, self._budget)
            chunk.records[CATEGORIES][:, place] = dictionary.encode(chunk.cells[name])

    def parsing_warnings(self, stores: Stores) -> list[str]:
        return [
            f'the column "{column.name}" differs only by rounding, so it has no effect; if the '
            "differences are real, give it the type number in data.types"
            for column in self._context.selection.features
            if column.is_rounding_noise
        ]

    def fit(self, splits: Splits) -> Statistics:
        statistics = Statistics()
        for field, columns in self._numbers.items():
            chunks = (records[field] for records in splits.train.scan())
            statistics.scalings[field] = scaling_of(chunks, len(columns), np.float64)
        if dates := self._numbers.get(_EXACT):
            times = (records[_EXACT] % CYCLE_SECONDS["day"] for records in splits.train.scan())
            statistics.scalings[CYCLES] = scaling_of(times, len(dates))
        if self._categories:
            self._fit_vocabularies(splits, statistics)
        return statistics

    def describe(self, statistics: Statistics) -> TableInputs:
        order = [column.name for column in self.columns]
        numbers = {
            column.name: self._number(column, field, place, statistics)
            for field, columns in self._numbers.items()
            for place, column in enumerate(columns)
        }
        categories = [
            CategoryColumn(
                name,
                statistics.vocabularies[name],
                statistics.aliases[name],
                statistics.counts[name],
                has_missing=name not in statistics.complete,
            )
            for name in self._categories
        ]
        is_scaled = self._context.data.scale
        if is_scaled is None and (self._is_legacy or not self._context.keeps_arrays):
            is_scaled = True
        in_order = [numbers[name] for name in order if name in numbers]
        return TableInputs(in_order, categories, order, is_scaled, self._is_legacy)

    def inherit(self, own: TableInputs, parent: Parent, rows: int) -> tuple[TableInputs, list[str]]:
        return inherit_table(own, self._context, rows)

    def decoder(self, description: TableInputs) -> Decode:
        stored = {
            c.name: (field, at)
            for field, each in self._numbers.items()
            for at, c in enumerate(each)
        }
        numbers = [(column, *stored[column.name]) for column in description.numbers]
        is_plain = [(field, at) for _, field, at in numbers] == [
            (NUMBERS, at) for at in range(len(numbers))
        ]
        places = {name: place for place, name in enumerate(self._categories)}
        lookups = [
            (places[each.name], Lookup(each.vocabulary, each.aliases))
            for each in description.categories
        ]

        def decode(_: Store, records: Records) -> Arrays:
            arrays: Arrays = {}
            if numbers and is_plain:
                arrays[NUMBERS] = records[NUMBERS].copy()
            elif numbers:
                arrays |= number_arrays(
                    [(column, records[field][:, at]) for column, field, at in numbers]
                )
            if lookups:
                found = [lookup.places(records[CATEGORIES][:, at]) for at, lookup in lookups]
                arrays[CATEGORIES] = np.stack(found, axis=1)
            return arrays

        return decode

    def _number(
        self, column: JobColumn, field: str, at: int, statistics: Statistics
    ) -> NumberColumn:
        scaling = statistics.scalings[field]
        fitted = NumberColumn(
            column.name, scaling.mean[at], scaling.scale[at], scaling.has_missing[at]
        )
        if self._is_legacy:
            return fitted
        fitted = replace(fitted, limit=scaling.limit[at], type=column.meaning)
        if column.is_rounding_noise:
            fitted = replace(fitted, scale=1.0, limit=0.0)
        if field == _EXACT:
            fitted = replace(fitted, mean=0.0, origin=fitted.mean)
        if column.meaning == "date" and fitted.limit:
            has_times = statistics.scalings[CYCLES].limit[at] > 0
            fitted = replace(fitted, cycles=tuple(CYCLE_SECONDS)[: 3 if has_times else 2])
        return fitted

    def _fit_vocabularies(self, splits: Splits, statistics: Statistics) -> None:
        stores = [rows.store for rows in splits.present.values()]
        known = known_values(
            stores[:1] if self._is_legacy else stores,
            self._categories,
            self._budget,
            unify=not self._is_legacy,
        )
        totals = {split: self._counts(rows, known) for split, rows in splits.present.items()}
        for name, lookup in known.items():
            counts = totals["train"][name]
            commonest = sorted(counts, key=lambda value: (-counts[value], value))
            statistics.vocabularies[name] = vocabulary = sorted(commonest[:MAX_CATEGORIES])
            statistics.counts[name] = {value: counts[value] for value in vocabulary}
            if sum(counts.values()) == len(splits.train):
                statistics.complete.append(name)
            statistics.aliases[name] = Lookup(vocabulary, lookup.aliases).aliases
            warnings = list(_category_warnings(name, counts))
            by_split = {split: each[name] for split, each in totals.items()}
            statistics.warnings += warnings or _unknown_warnings(name, by_split)
            statistics.warnings += spelling_warnings(name, vocabulary)

    def _counts(self, rows: Rows, known: dict[str, Lookup]) -> dict[str, dict[str, int]]:
        totals = {name: np.zeros(len(lookup.values), np.int64) for name, lookup in known.items()}
        for records in rows.scan():
            for at, name in enumerate(self._categories):
                totals[name] += known[name].counts(records[CATEGORIES][:, at])
        return {name: lookup.by_value(totals[name]) for name, lookup in known.items()}


def number_arrays(columns: list[tuple[NumberColumn, NDArray[Any]]]) -> Arrays:
    with np.errstate(over="ignore", invalid="ignore"):
        parts = {
            NUMBERS: [values - (column.origin or 0) for column, values in columns],
            CYCLES: [
                each for column, values in columns for each in cycle_arrays(column, values, np)
            ],
        }
        return {key: np.stack(each, 1).astype(np.float32) for key, each in parts.items() if each}


def _category_warnings(name: str, counts: dict[str, int]) -> Iterator[str]:
    if len(counts) < _MIN_VALUES_TO_JUDGE:
        return
    words = [value for value in counts if not _NUMBER.fullmatch(value)]
    if 0 < len(words) <= len(counts) // 10:
        yield (
            f'the column "{name}" is mostly numbers, but is read as categories '
            f'because of cells such as "{words[0][:40]}"'
        )
    if len(counts) > MAX_CATEGORIES:
        yield (
            f'the column "{name}" has more than {MAX_CATEGORIES:,} values; '
            "all but the commonest are treated as unknown"
        )
    elif len(counts) >= 0.98 * sum(counts.values()):
        yield f'the column "{name}" looks like an id: its values hardly repeat'


def _unknown_warnings(name: str, counts: dict[str, dict[str, int]]) -> Iterator[str]:
    """Takes each split's counts. Another file may spell the same things in another way."""
    for split, held_out in counts.items():
        unknown = {value: n for value, n in held_out.items() if value not in counts["train"]}
        if (rows := sum(unknown.values())) >= max(sum(held_out.values()) / 4, _MIN_UNKNOWN_ROWS):
            yield (
                f'{rows:,} {split} rows have a value of "{name}" that no training row has, such as '
                f'"{max(unknown, key=unknown.__getitem__)[:40]}"'
            )
