"""A job's history as CSV: a row for each step, and a column for each metric."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from service.metrics import history
from service.models.database import Database
from service.strict_json import spell

STEPS_AT_ONCE = 20_000


def csv_lines(database: Database, job_id: str, selection: history.Selection) -> Iterator[str]:
    """The selection gives its names and its last step. Each piece is read on its own."""
    names = list(selection.names or ())
    yield _header(names)
    for start in range(selection.from_step, selection.to_step + 1, STEPS_AT_ONCE):
        end = min(start + STEPS_AT_ONCE - 1, selection.to_step)
        with database.read() as session:
            series = history.read(session, job_id, replace(selection, from_step=start, to_step=end))
        # A step has a second row where an attempt made it again after a rollback.
        rows: dict[tuple[int, int], list[str]] = {}
        for name, points in series.items():
            column, repeats = names.index(name), dict[int, int]()
            for step, value in zip(points["step"].tolist(), points["value"], strict=True):
                repeats[step] = repeats.get(step, -1) + 1
                rows.setdefault((step, repeats[step]), [""] * len(names))[column] = _cell(value)
        yield "".join(f"{key[0]},{','.join(rows[key])}\n" for key in sorted(rows))


def _header(names: list[str]) -> str:
    # A spreadsheet would run a cell that starts like a formula.
    cells = [f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name for name in names]
    # The writer quotes only the line breaks of its own terminator, so that has both.
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(["step", *cells])
    return text.getvalue().removesuffix("\r\n") + "\n"


def _cell(value: np.float32) -> str:
    return str(value) if math.isfinite(value) else spell(float(value))
