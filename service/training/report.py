"""The report of the weights that a model holds, on one split of the job's rows."""

from functools import partial

import numpy as np

from service.data.examples import Dataset, Examples, Indices
from service.data.files import Source
from service.inputs import INPUTS
from service.inputs.input import Batch
from service.protocol import JobInputs
from service.reports.baseline import baseline_warnings
from service.reports.builder import FileRow
from service.reports.file_rows import read_rows
from service.reports.report import Report, Split
from service.tasks.task import Tensors
from service.training.distribution.replicas import Replicas
from service.training.model.probe import in_float32
from service.training.model.trainable import TrainableModel
from service.training.runner.evaluator import Evaluator
from service.training.runner.stopwatch import Stopwatch


def splits_of(dataset: Dataset) -> dict[Split, Examples]:
    held_out: dict[Split, Examples | None] = {
        "validation": dataset.validation,
        "test": dataset.test,
    }
    return {split: examples for split, examples in held_out.items() if examples}


def make_report(
    inputs: JobInputs,
    model: TrainableModel,
    dataset: Dataset,
    replicas: Replicas,
    split: Split,
    step: int,
) -> Report:
    def examine(batch: Batch) -> Tensors:
        return model.task.examine(in_float32(model.network.for_loss(batch, False)), batch)

    spec, examples, rows = inputs.spec, splits_of(dataset)[split], 0
    limit = spec.evaluation.max_batches if split == "validation" else None
    evaluator = Evaluator(spec, model, examples, replicas, Stopwatch(), limit)
    builder = model.task.new_report(examples)
    for indices, observed in evaluator.map(examine):
        builder.add(indices, observed)
        rows += len(indices)
    sources = inputs.sources(f"data.{split}") or inputs.sources("data.train")
    report = builder.report(partial(_locate, model, dataset, examples, sources))
    report.split, report.checkpoint = split, step
    report.warnings += baseline_warnings(report, spec.evaluation)
    if split == "validation" and (metric := spec.evaluation.metric) not in report.metrics:
        problem = f"The rows that are evaluated give no {metric}"
        report.warnings.append(f"{problem}, so the latest checkpoint stands for the best.")
    if rows < len(examples):
        report.notes.append(f"evaluation.max_batches takes {rows:,} of the {len(examples):,} rows.")
    return report


def _locate(
    model: TrainableModel,
    dataset: Dataset,
    examples: Examples,
    sources: list[Source],
    indices: Indices,
) -> list[FileRow]:
    """A row that has no cells, as one of plain text, is shown as the model gets it."""
    features = [column.name for column in dataset.columns if column.use == "feature"]
    target = next((column.name for column in dataset.columns if column.use == "target"), None)
    files = examples.files(indices)
    rows = np.array([origin.row for origin in examples.origins(indices)], np.int64)
    found: dict[tuple[int, int], FileRow] = {}
    for file in np.unique(files).tolist():
        for each in read_rows(sources[file], np.unique(rows[files == file]), features, target):
            found[file, each.row] = each
    located = (found[key] for key in zip(files.tolist(), rows.tolist(), strict=True))
    has_pictures = INPUTS[model.input_kind].gives == "pixels"

    def shown(row: FileRow, index: Indices) -> FileRow:
        if row.inputs and not has_pictures:
            return row
        batch = examples.take(index)
        inputs = row.inputs or model.input.show(batch)[0]
        return row._replace(inputs=inputs, picture=model.input.thumbnails(batch)[0])

    return list(map(shown, located, indices[:, None]))
