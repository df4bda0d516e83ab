"""Which labels there are, and whether rows of 0 and 1 are flags."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.data.codec import Chunk, Codec, DataContext, Decode, Statistics, counted
from service.data.description import LabelCount
from service.data.examples import TARGET, UNKNOWN, WEIGHT, Arrays, Indices
from service.data.files import InvalidData, Profile, Source
from service.data.formats import find_column, is_missing_spelling, to_numpy
from service.data.parent import Parent
from service.data.records import ROW, Records, Rows, Store
from service.data.vocabulary import Lookup, known_values, spelling_warnings
from service.data.workspace import Splits
from service.specs.faults import listing
from service.tasks.classification.labels import by_value, inherit_labels, label_counts
from service.tasks.multilabel import records as stored
from service.tasks.multilabel.cells import BadCell, items_in, items_of
from service.tasks.multilabel.labels import LabelSets
from service.tasks.multilabel.records import EMPTY_CELL, WIDTH

MAX_LABELS = 10_000
"""A batch holds a value for each label of each row."""

_DICTIONARY_BYTES = 16 << 20
_TOTALS = "totals"
"""Among the statistics' counts: the `LabelSets` fields that are about all labels."""
_LOOKS_JOINED = re.compile(r"[|;]|^\d+([ .]\d+)+$")


@dataclass
class _Tally:
    """Of one split."""

    counts: dict[str, int]
    weights: dict[str, float]
    total: float = 0
    empty_cells: int = 0
    most_in_a_row: int = 0


class LabelSetCodec(Codec[LabelSets]):
    def __init__(self, context: DataContext) -> None:
        column, self._workspace = context.selection.target, context.workspace
        assert column
        self.columns, self.fields, self._column = [column], stored.FIELDS, column
        self._is_weighted = bool(context.selection.weight)
        self._may_have_one = self._workspace.is_sample or bool(context.parent)
        self._class_names = self._profile(self._workspace.train[0]).item_names

    @property
    def fit_settings(self) -> object:
        return self._may_have_one

    def takes_empty_cells(self, source: Source) -> bool:
        """A column of lists has [] for "no labels", and labels joined by commas have only this."""
        return self._profile(source).kind not in ("list", "array", "empty")

    def fill(self, chunk: Chunk) -> None:
        cells, names = chunk.cells[self._column.name], self._profile(chunk.source).item_names
        if not self._column.shape:
            encoded = cells.fill_null("").dictionary_encode()
            self._fill_from(chunk, encoded.dictionary.to_pylist(), np.asarray(encoded.indices))
        elif np.isin(values := to_numpy(cells), (0, 1)).all() and not names and values.shape[1] > 2:
            self._check_count(values.shape[1])
            keys = stored.keys_of_places(values.shape[1])
            blobs = [keys[row].tobytes() for row in values.astype(bool)]
            chunk.records[TARGET], chunk.records[WIDTH] = chunk.writer.store(blobs), len(keys)
        else:
            self._fill_from(chunk, values.tolist(), np.arange(len(values)))

    def _fill_from(self, chunk: Chunk, distinct: list[Any], places: Indices) -> None:
        """`places` has each row's among the `distinct` cells."""
        dictionary = chunk.dictionaries.of(TARGET, _DICTIONARY_BYTES)
        names, blobs, widths = self._profile(chunk.source).item_names, [], []
        for at, cell in enumerate(distinct):
            try:
                items = items_in(cell) if isinstance(cell, str) else items_of(cell)
                items = _named(items, names) if names else items
            except BadCell as error:
                row = chunk.records[ROW][np.argmax(places == at)]
                raise InvalidData(f"{self._place(chunk.source.name, row)} {error}") from None
            self._check_count(max(len(items), len(dictionary.keys)))
            blob, width = stored.packed(items, dictionary)
            blobs.append(blob)
            widths.append(EMPTY_CELL if isinstance(cell, str) and not cell.strip() else width)
        if dictionary.is_full:
            raise InvalidData(f'the labels in "{self._column.name}" are too long: is it free text?')
        chunk.records[TARGET] = chunk.writer.store(blobs)[places]
        chunk.records[WIDTH] = np.array(widths)[places]

    def fit(self, splits: Splits) -> Statistics:
        stores = list(dict.fromkeys(rows.store for rows in splits.present.values()))
        flags = self._flags(stores)
        known = self._known(stores, flags)
        tallies = {name: self._tally(rows, known, flags) for name, rows in splits.present.items()}
        train = tallies["train"]
        declared = known.values if flags else self._class_names or []
        names = list(dict.fromkeys([*declared, *sorted(train.counts, key=by_value)]))
        self._check_count(len(names))
        if not train.counts or (len(names) < 2 and not self._may_have_one):
            found = f'only the label "{names[0]}"' if train.counts else "no label"
            raise InvalidData(
                f'the training rows have {found} in "{self._column.name}"; multilabel needs at '
                "least two, and classification answers yes or no"
            )
        totals = {"flags": flags, "empty cells": train.empty_cells, "rows": len(splits.train)}
        return Statistics(
            vocabularies={TARGET: names},
            counts={split: each.counts for split, each in tallies.items()} | {_TOTALS: totals},
            label_weights={
                name: weight * len(splits.train) / train.total
                for name, weight in train.weights.items()
                if train.total
            },
            aliases={TARGET: known.aliases},
            warnings=list(self._warnings(tallies, names, flags)),
        )

    def describe(self, statistics: Statistics) -> LabelSets:
        names, totals = statistics.vocabularies[TARGET], statistics.counts[_TOTALS]
        return LabelSets(
            names,
            not totals["flags"] and all(re.fullmatch(r"0|[1-9][0-9]{0,8}", each) for each in names),
            statistics.aliases[TARGET],
            statistics.counts["train"],
            self._workspace.is_sample and not totals["flags"],
            weights=statistics.label_weights,
            total=totals["rows"],
            flags=totals["flags"],
            has_empty_cells=bool(totals["empty cells"]),
        )

    def inherit(self, own: LabelSets, parent: Parent, rows: int) -> tuple[LabelSets, list[str]]:
        return inherit_labels(own, parent, self._column.name)

    def label_counts(self, description: LabelSets, statistics: Statistics) -> list[LabelCount]:
        by_split = {name: each for name, each in statistics.counts.items() if name != _TOTALS}
        return label_counts(description, by_split)

    def decoder(self, description: LabelSets) -> Decode:
        lookup = Lookup(description.names, description.aliases)

        def decode(store: Store, records: Records) -> Arrays:
            rows, keys = stored.mentions(store, records, bool(description.flags))
            # `UNKNOWN` indexes the last column.
            targets = np.zeros((len(records), len(description.names) + 1), bool)
            targets[rows, lookup.places(keys)] = True
            return {TARGET: targets[:, :-1]}

        return decode

    def reading(self, labels: LabelSets) -> str:
        """For the plan."""
        if labels.flags:
            return f"each row has a 0 or a 1 for each of the labels 0 to {labels.flags - 1}"
        if self._class_names:
            return "it holds lists of classes, which the file's metadata names"
        if self.takes_empty_cells(self._workspace.train[0]):
            return "it holds labels joined by commas"
        return "it holds lists of labels" + (", by their ids" if labels.are_indices else "")

    def _profile(self, source: Source) -> Profile:
        profiles = self._workspace.info(source).profiles
        return profiles[find_column(self._column.name, list(profiles)) or self._column.name]

    def _place(self, file: str, row: int) -> str:
        return f'{file}: "{self._column.name}" in row {row} (from 0)'

    def _check_count(self, labels: int) -> None:
        if labels > MAX_LABELS:
            raise InvalidData(f'"{self._column.name}" has more than {MAX_LABELS:,} labels')

    def _flags(self, stores: list[Store]) -> int:
        """The rows' length, if each holds that many 0 and 1. Otherwise 0: they are labels."""

        def first_row(is_wanted: Callable[[Records], NDArray[np.bool_]]) -> tuple[str, int] | None:
            for store in stores:
                for places, records in store.scan():
                    if len(found := np.flatnonzero(is_wanted(records))):
                        (origin,) = store.origins(places[found[:1]])
                        return self._place(origin.file, origin.row), int(records[WIDTH][found[0]])
            return None

        def repeats(records: Records) -> NDArray[np.bool_]:
            widths, ones = records[WIDTH], stored.sizes(records)
            return np.asarray((widths > 0) & ((ones > 1) | (widths - ones > 1)))

        flagged = first_row(repeats)
        if self._class_names and not flagged:
            return 0
        width = flagged[1] if flagged else 2
        if (other := first_row(lambda records: records[WIDTH] != width)) is None:
            return width
        if flagged:
            raise InvalidData(
                f"{flagged[0]} is a row of {width} flags, each 0 or 1, but {other[0]} is not; "
                "write all rows in one way"
            )
        return 0

    def _known(self, stores: list[Store], flags: int) -> Lookup:
        """Every label of the job's files, under the name that it is shown by."""
        if flags:
            return Lookup([str(place) for place in range(flags)], {})
        found = known_values(stores, [TARGET], 3 * _DICTIONARY_BYTES, unify=True)[TARGET]
        if not (names := self._class_names):
            return found
        # Another file may hold the ids alone.
        ids = {str(at): name for at, name in enumerate(names) if str(at) not in names}
        others = [each for each in found.values if each not in ids]
        return Lookup(list(dict.fromkeys(names + others)), ids)

    def _tally(self, rows: Rows, known: Lookup, flags: int) -> _Tally:
        tally, size = _Tally({}, {}), len(known.values)
        counts, weights = np.zeros(size, np.int64), np.zeros(size)
        for records in stored.in_chunks(rows):
            owners, keys = stored.mentions(rows.store, records, bool(flags))
            places = known.places(keys)
            if (places == UNKNOWN).any():
                raise InvalidData(f"the files have more than {MAX_LABELS:,} labels between them")
            counts += np.bincount(places, minlength=size)
            if self._is_weighted:
                weights += np.bincount(places, records[WEIGHT][owners], size)
                tally.total += float(records[WEIGHT].sum(dtype=float))
            tally.empty_cells += int(np.count_nonzero(records[WIDTH] == EMPTY_CELL))
            tally.most_in_a_row = max(tally.most_in_a_row, np.bincount(owners).max(initial=0))
        tally.counts = known.by_value(counts)
        tally.weights = dict(zip(known.values, weights.tolist(), strict=True))
        return tally

    def _warnings(self, tallies: dict[str, _Tally], names: list[str], flags: int) -> Iterator[str]:
        column, train = f'"{self._column.name}"', tallies["train"]
        for split, tally in tallies.items():
            if unseen := sorted(set(tally.counts) - set(names)):
                yield f"labels found only in {split}, which its scores leave out: {listing(unseen)}"
            if tally.empty_cells:
                yield (
                    f"{column} is empty in {counted(tally.empty_cells, 'row')} of {split}, which "
                    'is read as "no labels"; if such rows were never labelled, remove them'
                )
        if flags == 2:
            yield f"{column} is read as two flags: [0, 1] has the label 1, and not the label 0"
        profile = self._profile(self._workspace.train[0])
        if profile.kind in ("number", "integer") and train.most_in_a_row > 1:
            yield f"{column} could hold numbers with commas, but 3,5 is read as the labels 3 and 5"
        if train.most_in_a_row < 2 and not flags:
            yield (
                f"no training row has more than one label in {column}; only commas separate "
                "labels, and if each row has exactly one, set task to classification"
            )
        if joined := [f'"{name[:40]}"' for name in names if _LOOKS_JOINED.search(name)]:
            yield f"only commas separate labels, so each of these is one: {listing(joined)}"
        for name in filter(is_missing_spelling, train.counts):
            yield (
                f'"{name}" in {column} ({counted(train.counts[name], "row")}) is trained as a '
                "label; if it stands for no labels, empty those cells"
            )
        yield from spelling_warnings(self._column.name, train.counts)


def _named(ids: list[str], names: list[str]) -> list[str]:
    if wrong := [each for each in ids if not (each.isdecimal() and int(each) < len(names))]:
        raise BadCell(f"holds class {wrong[0]}, but the file's metadata names {len(names)} classes")
    return [names[int(each)] for each in dict.fromkeys(ids)]
