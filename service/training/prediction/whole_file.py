"""Predicting for every row of a file, from where the stored parts end."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import pyarrow as pa
import tensorflow as tf

from service.data.examples import TARGET, WEIGHT, Arrays
from service.data.formats import count_rows, reading_warnings
from service.data.formats.batches import quoted
from service.data.new_rows import NewRows
from service.protocol import FileScored, PartSaved, ScoreFile, ScoringProgress, Stopped
from service.reports.baseline import baseline_warnings
from service.reports.file_rows import read_rows
from service.reports.report import Report
from service.training.link import Link
from service.training.model.build import HOST
from service.training.prediction.parts import PartWriter, read_examined
from service.training.prediction.predictor import Predictor, Scored
from service.training.prediction.tally import Tally

ERROR = "error"
KEPT_PREFIX = "input/"
# The rows of a call double until it takes this long, so a slow model still heeds a stop.
CALL_SECONDS = 1
FIRST_CALL_ROWS = 64

_ROW = "row of the file"


class FileScorer:
    def __init__(self, command: ScoreFile, predictor: Predictor, link: Link) -> None:
        self._command, self._predictor, self._link = command, predictor, link
        self._source = command.file._replace(keeps_bad_rows=True)
        self._task, self._tally = predictor.model.task, Tally()
        self._report = self._task.new_report() if predictor.schema.target else None
        self._kept_names: dict[str, str] | None = None

    def run(self, report_status: Callable[[str], None]) -> FileScored | Stopped:
        # The rows are counted while the first are scored. A stop does not wait for that.
        counter = ThreadPoolExecutor(1, "counter")
        total = counter.submit(lambda: self._command.total_rows or count_rows(self._source))
        counter.shutdown(wait=False)
        self._resume()
        report_status("scoring the rows")
        writer = PartWriter(self._command.folder, self._tally)
        self._link.send(self._progress(total))
        for scored in self._score_the_rest():
            examined = self._examine(scored)
            self._add_to_report(examined)
            self._tally.add(scored.rows)
            writer.add(self._output(scored), examined)
            must_wait = self._link.stop_requested or not self._link.is_permitted
            if writer.is_full or must_wait:
                self._link.send(PartSaved(part=writer.write()))
            self._link.send(self._progress(total))
            if must_wait:
                self._link.wait_for_permit()
                if self._link.stop_requested:
                    return Stopped()
        if writer.rows:
            self._link.send(PartSaved(part=writer.write()))
        wait([total])
        self._link.send(self._progress(total))
        report = self._final_report(report_status)
        return FileScored(warnings=list(self._warnings(report)), report=report)

    def _progress(self, total: Future[int]) -> ScoringProgress:
        """Raises what the count has found wrong with the file."""
        tally, known = self._tally, total.result() if total.done() else self._command.total_rows
        return ScoringProgress(rows=tally.rows, failed_rows=tally.failed_rows, total_rows=known)

    def _resume(self) -> None:
        for part in self._command.parts:
            examined, self._tally = read_examined(part)
            self._add_to_report(examined)

    def _score_the_rest(self) -> Iterator[Scored]:
        done, size = self._tally.rows, FIRST_CALL_ROWS
        for rows in self._predictor.read_file(self._source, self._command.keep):
            if self._kept_names is None:
                self._name_the_columns(rows)
            start, done = done, max(0, done - rows.count)
            while start < rows.count:
                began, piece = time.monotonic(), rows.slice(start, size)
                scored = self._predictor.score(piece)
                if piece.count == size and time.monotonic() - began < CALL_SECONDS:
                    size *= 2
                start += piece.count
                yield scored

    def _name_the_columns(self, rows: NewRows) -> None:
        """Some readers tell no names apart by their case."""
        ours = [*self._predictor.score(rows.slice(0, 1)).columns, ERROR]
        reserved, self._kept_names = {name.casefold() for name in ours}, {}
        for name in self._command.keep:
            own = name
            while own.casefold() in reserved or (own != name and own in self._command.keep):
                own = KEPT_PREFIX + own
            self._kept_names[name] = own

    def _output(self, scored: Scored) -> pa.RecordBatch:
        rows, errors = scored.rows, np.full(scored.rows.count, None, object)
        errors[list(rows.errors)] = [each.message for each in rows.errors.values()]
        kept = {own: rows.kept[name] for name, own in (self._kept_names or {}).items()}
        return pa.record_batch(kept | scored.columns | {ERROR: pa.array(errors, pa.string())})

    def _examine(self, scored: Scored) -> Arrays:
        has_target, weights = scored.has_target, scored.rows.weights
        if weights is not None:
            has_target = has_target & ~np.isnan(weights)
        if scored.outputs is None or not has_target.any():
            return {}
        batch = {TARGET: scored.batch[TARGET]} | ({} if weights is None else {WEIGHT: weights})
        with tf.device(HOST):
            examined = self._task.examine(
                tf.constant(scored.outputs[has_target]),
                {name: tf.constant(each[has_target]) for name, each in batch.items()},
            )
        rows = self._tally.rows + np.flatnonzero(has_target)
        return {name: each.numpy() for name, each in examined.items()} | {_ROW: rows}

    def _add_to_report(self, examined: Arrays) -> None:
        if self._report and examined:
            self._report.add(examined[_ROW], {k: v for k, v in examined.items() if k != _ROW})

    def _final_report(self, report_status: Callable[[str], None]) -> Report | None:
        schema, tally = self._predictor.schema, self._tally
        if not (schema.target and self._report and self._report.rows):
            return None
        report_status("making the report")
        features = [column.name for column in schema.features]
        locate = partial(read_rows, self._source, inputs=features, target=schema.target.name)
        report = self._report.report(locate, tally.rows - tally.failed_rows - self._report.rows)
        report.checkpoint = self._command.checkpoint.step
        report.warnings += baseline_warnings(report, self._command.inputs.spec.evaluation)
        if tally.failed_rows:
            report.notes.append(
                f"Rows that could not be scored are left out: {tally.failed_rows:,}."
            )
        return report

    def _warnings(self, report: Report | None) -> Iterator[str]:
        yield from (f"{self._source.name}: {each}" for each in reading_warnings(self._source))
        for name, own in (self._kept_names or {}).items():
            if own != name:
                yield f"The kept column {quoted(name)} is {quoted(own)}, as its name is taken."
        yield from self._tally.sentences()
        if self._tally.has_target_column and report is None:
            yield "There is no report, as no scored row has a target that it could use."
