"""Building a report from batches of rows, in memory that does not grow with their number."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from pydantic import JsonValue

from service.data.examples import WEIGHT, Arrays, Indices
from service.reports.classes import Doubles
from service.reports.report import Report, ReportRow
from service.reports.top_rows import INDEX, KEY, TopRows

WORST_ROWS = 50

LOSS = "row loss"
"""Summed over the row's tokens, and before its weight."""
COUNT = "row count"
"""Of the row's examples or tokens that have a loss."""
PROBABILITIES = "probabilities"
"""[rows, ranked labels]."""
OF_BASELINE = "baseline's "
"""Begins the names of what was observed of the baseline."""
ONLY_SHOWN = "shown "
"""Begins the names of what the metric does not get."""


class Metric(Protocol):
    def add(self, indices: Indices, observed: Arrays) -> None: ...

    def scores(self, loss: float) -> dict[str, float]:
        """The task's metrics other than the loss."""


class FileRow(NamedTuple):
    """A row as the user's file has it."""

    file: str
    row: int
    place: str | None
    inputs: dict[str, JsonValue]
    target: JsonValue
    picture: str | None = None


Locate = Callable[[Indices], list[FileRow]]
"""Finds the rows that were added with these indices, which ascend."""


def weights_of(observed: Arrays, rows: int) -> Doubles:
    return observed[WEIGHT].astype(np.float64) if WEIGHT in observed else np.ones(rows)


class _Scores:
    def __init__(self, metric: Metric) -> None:
        self._metric, self._loss, self._count = metric, 0.0, 0.0

    def add(self, indices: Indices, observed: Arrays) -> None:
        weights = weights_of(observed, len(indices))
        self._loss += float(weights @ observed.pop(LOSS))
        self._count += float(weights @ observed.pop(COUNT))
        self._metric.add(indices, observed)

    def scores(self) -> dict[str, float]:
        loss = self._loss / self._count if self._count else math.nan
        return {"loss": loss, **self._metric.scores(loss)}


class ReportBuilder:
    """As it stands it gives the scores and the worst rows. A task's subclass adds what fits."""

    kept: tuple[str, ...] = ()
    """The observed arrays that `show` needs."""

    def __init__(
        self, metric: Metric, baseline: Metric | None = None, baseline_answer: JsonValue = None
    ) -> None:
        self._scores = _Scores(metric)
        self._baseline = _Scores(baseline) if baseline else None
        self._baseline_answer = baseline_answer
        self._baseline_probabilities: Doubles | None = None
        self._worst = TopRows(WORST_ROWS)
        self._rows, self._is_weighted = 0, False

    @property
    def rows(self) -> int:
        return self._rows

    def add(self, indices: Indices, observed: Arrays) -> None:
        """Takes what `Task.examine` gave for rows that have a target, and a number for each."""
        if not len(indices):
            return
        self._rows += len(indices)
        self._is_weighted |= WEIGHT in observed
        own = {k: v for k, v in observed.items() if not k.startswith((OF_BASELINE, ONLY_SHOWN))}
        if self._baseline:
            of_baseline = {name: observed.get(OF_BASELINE + name, own[name]) for name in own}
            self._baseline.add(indices, self._tied(of_baseline))
        self._scores.add(indices, own)
        has_loss = (observed[COUNT] > 0) & (weights_of(observed, len(indices)) > 0)
        self._worst.add({k: v[has_loss] for k, v in self.listable(indices, observed).items()})

    def _tied(self, of_baseline: Arrays) -> Arrays:
        """A kernel rounds equal rows apart by their place in the batch, which would rank them."""
        if (found := of_baseline.get(PROBABILITIES)) is None:
            return of_baseline
        if self._baseline_probabilities is None:
            self._baseline_probabilities = found[0]
        return of_baseline | {
            PROBABILITIES: np.broadcast_to(self._baseline_probabilities, found.shape)
        }

    def report(self, locate: Locate, rows_without_target: int = 0) -> Report:
        report = Report(rows=self._rows, metrics={})
        if rows_without_target:
            report.notes.append(f"Rows without a target are left out: {rows_without_target:,}.")
        if self._is_weighted:
            report.notes.append("Scores and counts weigh each row by data.weight.")
        if not self._rows:
            return report
        report.metrics, report.worst = self._scores.scores(), self.listed(self._worst.top())
        if self._baseline:
            report.baseline, report.baseline_answer = self._baseline.scores(), self._baseline_answer
        self.complete(report)
        _locate(report.listed_rows(), locate)
        return report

    def complete(self, report: Report) -> None:
        """Fills in the parts that fit the task."""

    def show(self, row: Arrays) -> dict[str, Any]:
        """Fields of a `ReportRow`, from one row's `kept`. The file has the target by default."""
        return {}

    def listable(self, indices: Indices, observed: Arrays) -> Arrays:
        """For a `TopRows` by loss."""
        losses = observed[LOSS] / np.maximum(observed[COUNT], 1).astype(np.float32)
        kept = {name: observed[name] for name in (COUNT, *self.kept)}
        return {INDEX: indices, KEY: losses, **kept}

    def listed(self, top: Arrays) -> list[ReportRow]:
        """Until they are located, their `row` is the index that they were added with."""
        return [
            ReportRow(
                row=index,
                loss=top[KEY][at] if top[COUNT][at] else None,
                **self.show({name: values[at] for name, values in top.items()}),
            )
            for at, index in enumerate(top[INDEX].tolist())
        ]


def _locate(rows: list[ReportRow], locate: Locate) -> None:
    indices = sorted({each.row for each in rows})
    found = dict(zip(indices, locate(np.array(indices, np.int64)), strict=True))
    for each in rows:
        each.file, each.row, each.place, inputs, target, each.picture = found[each.row]
        each.inputs = each.inputs or inputs
        each.target = target if each.target is None else each.target
