"""From rows as the training file had them to a task's answers."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.examples import TARGET, Arrays, Indices
from service.data.files import Source
from service.data.new_rows import MAX_FAULTS, CellError, NewRows, RowReader
from service.data.row_schema import InputColumn
from service.protocol import JobInputs
from service.specs.faults import Fault, InvalidSpec, refuse
from service.tasks import TASKS
from service.training.distribution.replicas import Replicas
from service.training.model.trainable import TrainableModel
from service.training.prediction.forward import OUTPUTS, Forward
from service.training.runner.evaluator import ROWS_OF_SMALL_STEPS

MAX_ROWS_AT_ONCE = 8192
MAX_ANSWERS_AT_ONCE = 1 << 22
# Each call waits for the reader's thread to give up the GIL, which outlasts such a network's work.
MAX_TINY_PARAMETERS, ROWS_OF_TINY_STEPS = 200_000, 4096


class Scored(NamedTuple):
    """Consecutive rows of a file. Every array has an entry for each, scored or not."""

    rows: NewRows
    """With their `errors`, `warnings`, `kept` columns, and the `cells` of their features."""
    columns: dict[str, pa.Array]
    """The answers, as a file holds them. Null in a row that has an error."""
    batch: Arrays
    """As in training, with `TARGET` if the file has it. Empty unless a row is one example."""
    outputs: NDArray[Any] | None
    """The network's, as `Task.observe` and `Task.loss_sum` take them."""
    has_target: NDArray[np.bool_]
    """The rows that were scored and have a target, which are those of a report."""


class Predictor:
    """Takes a model with its weights loaded. Raises `InvalidSpec` if it cannot predict."""

    def __init__(
        self, model: TrainableModel, inputs: JobInputs, replicas: Replicas | None = None
    ) -> None:
        spec = inputs.spec
        if reason := TASKS[spec.task].why_no_predictions:
            raise refuse("task", reason)
        if model.schema is None:
            raise refuse("checkpoint", "does not say how its columns were read; train it again")
        self.model, self.schema = model, model.schema
        self._reader = RowReader(model.schema, inputs.is_legacy)
        # What a step takes in training fits in memory.
        size = math.ceil(spec.train.batch_size / spec.train.microbatches)
        if spec.model.has_small_steps:
            is_tiny = model.network.root.count_params() <= MAX_TINY_PARAMETERS
            size = max(size, ROWS_OF_TINY_STEPS if is_tiny else ROWS_OF_SMALL_STEPS)
        self._forward = Forward(model, size, replicas or Replicas("cpu"))

    def columns(self) -> list[InputColumn]:
        hints = self.model.input.hints()
        return [
            InputColumn(
                name=name,
                type=column.meaning,
                shape=column.shape,
                unit=next(iter(column.notation.units), None),
                decimal_mark=max(column.notation.decimal_marks, default="."),
                **hints.get(name, {}),
            )
            for name, column in {each.name: each for each in self.schema.features}.items()
        ]

    def predict(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, JsonValue]]:
        """For a few JSON rows. Raises `InvalidSpec`, which names the rows and columns at fault."""
        new = self._reader.from_json(rows)
        answers = {} if new.errors else self._answer(new)[0]
        if new.errors:
            raise InvalidSpec(
                [
                    Fault(f"rows[{row}]" + (f".{column}" if column else ""), message)
                    for row, (column, message) in sorted(new.errors.items())[:MAX_FAULTS]
                ]
            )
        predictions = self.model.task.predictions(answers)
        for row, warnings in new.warnings.items():
            predictions[row]["warnings"] = list(warnings)
        return predictions

    def score_file(self, source: Source, keep: Collection[str] = ()) -> Iterator[Scored]:
        """In the file's order and in bounded memory. Raises `InvalidData`."""
        return map(self.score, self.read_file(source, keep))

    def read_file(self, source: Source, keep: Collection[str] = ()) -> Iterator[NewRows]:
        """The same file is always cut into the same pieces."""
        size = MAX_ANSWERS_AT_ONCE // (self.model.task.head.outputs or 1)
        batches = self._reader.from_file(source, keep)
        # The next batch is read while this one is scored.
        with ThreadPoolExecutor(1, "reader") as reader:
            coming = reader.submit(next, batches, None)
            while (rows := coming.result()) is not None:
                coming = reader.submit(next, batches, None)
                yield from rows.pieces(int(np.clip(size, 1, MAX_ROWS_AT_ONCE)))

    def score(self, rows: NewRows) -> Scored:
        answers, batch, outputs = self._answer(rows)
        is_sound, has_target = rows.is_sound, np.zeros(rows.count, bool)
        if rows.target is not None and self.schema.target:
            coded = self.model.task.encode_target(rows.target, self.schema.target)
            if coded is not None:
                batch[TARGET], has_target = coded.values, coded.is_present & is_sound
        columns = self.model.task.prediction_columns(answers)
        if rows.errors:
            places = pa.array(np.arange(rows.count), mask=~is_sound)
            columns = {name: cells.take(places) for name, cells in columns.items()}
        return Scored(rows, columns, batch, outputs, has_target)

    def _answer(self, rows: NewRows) -> tuple[Arrays, Arrays, NDArray[Any] | None]:
        answers, batch = self.model.task.answer_rows(
            rows, self.model.input, partial(self._run, rows)
        )
        outputs = answers.pop(OUTPUTS, None)
        return answers, batch, outputs

    def _run(self, rows: NewRows, batch: Arrays, owners: Indices) -> Arrays:
        answers, rejected = self._forward(batch, rows.is_sound[owners])
        causes = {
            example: f"the model rejects this row: {why}" for example, why in rejected.items()
        }
        for name, values in answers.items():
            if values.dtype.kind == "f" and name != OUTPUTS:
                is_finite = np.isfinite(values.reshape(len(owners), -1)).all(axis=1)
                broken = np.flatnonzero(~is_finite).tolist()
                causes |= dict.fromkeys(broken, "the model gives no finite answer for this row")
        for example, cause in causes.items():
            rows.errors.setdefault(int(owners[example]), CellError(None, cause))
        return answers
