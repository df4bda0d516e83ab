"""The rows of the user's file that a job's export is checked on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from service.data.examples import Examples, Indices
from service.data.files import Source
from service.data.formats import Kind, read_columns, to_numpy
from service.inputs.input import Sample
from service.protocol import JobInputs
from service.training.model.trainable import TrainableModel


def first_rows(model: TrainableModel, examples: Examples, inputs: JobInputs) -> Sample:
    """The first training rows, as far as they come from one file."""
    rows, train = model.task.checked_rows, inputs.spec.train
    if examples.lengths is not None or model.input.has_long_steps:
        rows = min(rows, 8, max(train.batch_size // train.microbatches, 1))
    first = np.arange(min(rows, len(examples)))
    files, places = examples.files(first), np.array([each.row for each in examples.origins(first)])
    count = 1
    while count < len(first) and files[count] == files[0] and places[count] > places[count - 1]:
        count += 1
    source = inputs.sources("data.train")[files[0]]
    cells = _cells(source, model.input.column_kinds, places[:count])
    return Sample(examples.take(np.arange(count)), cells)


def _cells(source: Source, kinds: Mapping[str, Kind], rows: Indices) -> dict[str, list[Any]]:
    cells: dict[str, list[Any]] = {column: [] for column in kinds}
    start = 0
    for part in read_columns(source, kinds) if kinds else ():
        taken = part.take(rows[(rows >= start) & (rows < start + len(part))] - start)
        for column, kind in kinds.items():
            values = taken[column].field("bytes") if kind == "image" else taken[column]
            is_string = kind in ("text", "image")
            cells[column] += (
                values.fill_null("").to_pylist() if is_string else list(to_numpy(values))
            )
        if (start := start + len(part)) > rows[-1]:
            break
    return cells
