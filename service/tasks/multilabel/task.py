import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.codec import DataContext
from service.data.examples import TARGET, Arrays, Dataset, Examples
from service.data.row_schema import KnownColumn
from service.inputs.input import Batch
from service.networks.network import Head, Network
from service.reports.builder import PROBABILITIES, ReportBuilder
from service.specs.faults import listing, refuse
from service.specs.loss import CLASS_LOSSES, Focal
from service.tasks.answers import as_json
from service.tasks.class_weights import named_weights
from service.tasks.focal import focal_terms
from service.tasks.multilabel.codec import LabelSetCodec
from service.tasks.multilabel.labels import LabelSets
from service.tasks.multilabel.report import (
    ACTUAL,
    PREDICTED,
    LabelSetMetric,
    LabelSetReport,
    chosen,
)
from service.tasks.task import (
    MIN_PROBABILITY,
    CodedTarget,
    Metric,
    Task,
    TaskOptions,
    Tensors,
    on_real_rows,
    probability_columns,
    table_dataset,
    weighted,
)


class Multilabel(Task):
    """A row gets each label whose probability is above a half. Its loss is a mean over labels."""

    Target = LabelSets
    target: LabelSets
    losses = CLASS_LOSSES

    def __init__(self, target: LabelSets, options: TaskOptions) -> None:
        super().__init__(target, options)
        self._use(target)

    @classmethod
    def dataset(cls, context: DataContext) -> Dataset:
        dataset = table_dataset(context, codec := LabelSetCodec(context))
        reading = {"type": "list", "reason": codec.reading(dataset.target)}
        columns = [
            each.model_copy(update=reading) if each.use == "target" else each
            for each in context.selection.uses
        ]
        # Lists that all had one length in training may vary in new rows.
        target = KnownColumn(name=codec.columns[0].name, type="text", meaning="list")
        schema = dataset.schema and dataset.schema.model_copy(update={"target": target})
        return replace(dataset, columns=columns, schema=schema)

    @property
    def head(self) -> Head:
        """A new one starts at each label's odds, as most labels are rare."""
        head = Head(
            "multilabel",
            len(self.target.names),
            self.target.names,
            wants_logits=True,
            problem_type="multi_label_classification",
            reads_probabilities=self.target.are_probabilities,
            label_smoothing=self.options.train.label_smoothing,
            bias=np.log(self._odds(self._weights())).tolist(),
        )
        return self.with_loss(head)

    def accept(self, network: Network, outputs: Any, batch: Batch) -> None:
        super().accept(network, outputs, batch)
        if outputs.shape.rank != 2:
            shape = list(outputs.shape[1:])
            raise refuse("model", f"gives rows of shape {shape}, and not one score for each label")
        target, given = self.target, outputs.shape[1]
        fits_as_ids = target.are_indices and max(map(int, target.names)) < given
        has_more = (fits_as_ids or target.is_partial) and given > len(target.names)
        classes = given if has_more else None
        self._use(replace(target, classes=classes, are_probabilities=network.gives_probabilities))
        if given != len(self.labels):
            raise refuse(
                "model",
                f"has {given} outputs, and the training rows have {len(self.labels)} labels: "
                f"{listing(self.labels)}",
            )

    def loss_sum(self, outputs: tf.Tensor, batch: Batch, training: bool) -> tf.Tensor:
        (loss, alpha), actual = self.objective, self._actual(batch)
        smoothing = self.options.train.label_smoothing if training else 0
        wanted = tf.cast(actual, tf.float32) * (1 - smoothing) + smoothing / 2
        logits, gamma = self._logits(outputs), loss.gamma if isinstance(loss, Focal) else 0
        if_no, if_yes = (
            factor * focal_terms(tf.math.log_sigmoid(sign * logits), gamma)
            for factor, sign in zip(alpha or (1, 1), (-1, 1), strict=True)
        )
        losses = wanted * if_yes + (1 - wanted) * if_no
        if training and self.class_weights:
            losses *= tf.where(actual, self._weights().astype(np.float32), 1.0)
        return tf.reduce_sum(on_real_rows(weighted(losses, batch), batch)) / len(self.labels)

    def observe(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return {ACTUAL: self._actual(batch), PREDICTED: self._probabilities(outputs) > 0.5}

    def observe_for_report(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return self.observe(outputs, batch) | {PROBABILITIES: self._probabilities(outputs)}

    def baseline_outputs(self, outputs: tf.Tensor) -> tf.Tensor:
        odds = self._odds(1.0)
        row = odds / (1 + odds) if self.target.are_probabilities else np.log(odds)
        return tf.broadcast_to(tf.constant(row, tf.float32), tf.shape(outputs))

    def new_metric(self, examples: Examples | None) -> Metric:
        return LabelSetMetric(self.labels)

    def new_report(self, examples: Examples | None = None) -> ReportBuilder:
        return LabelSetReport(self.labels, self.target.shares)

    def answer(self, outputs: tf.Tensor) -> Tensors:
        """`labels` has the shape of `probabilities`, and is empty where a label is not given."""
        probabilities = self._probabilities(outputs)
        labels = tf.where(probabilities > 0.5, tf.constant(self.labels), "")
        return {"labels": labels, "probabilities": probabilities}

    def predictions(self, answers: Arrays) -> list[dict[str, JsonValue]]:
        return [
            {"labels": labels, "probabilities": dict(zip(self.labels, each, strict=True))}
            for labels, each in zip(
                self._given(answers), as_json(answers["probabilities"]), strict=True
            )
        ]

    def prediction_columns(self, answers: Arrays) -> dict[str, pa.Array]:
        """A job can read `labels` again as its target."""
        has_commas = any("," in label for label in self.labels)
        cells = [
            json.dumps(labels, ensure_ascii=False) if has_commas else ",".join(labels)
            for labels in self._given(answers)
        ]
        probabilities = probability_columns(self.labels, answers)
        return {"labels": pa.array(cells, pa.string())} | probabilities

    def encode_target(self, cells: pa.Array, column: KnownColumn) -> CodedTarget:
        return CodedTarget(*self.target.encode(cells))

    def show(self, target: NDArray[Any]) -> JsonValue:
        return chosen(self.target.names, target)

    def _use(self, target: LabelSets) -> None:
        self.target, wanted = target, self.options.train.class_weight
        self.labels: list[str] = target.outputs
        if isinstance(wanted, dict):
            known = named_weights(wanted, target.names, target.aliases, target.is_partial)
            self.class_weights = known
        elif wanted:
            self.class_weights = {
                label: (1 - share) / share if MIN_PROBABILITY < share < 1 - MIN_PROBABILITY else 1.0
                for label, share in zip(self.labels, target.shares.tolist(), strict=True)
            }

    def _weights(self) -> NDArray[np.float64]:
        return np.array([self.class_weights.get(label, 1.0) for label in self.labels])

    def _odds(self, weights: NDArray[np.float64] | float) -> NDArray[np.float64]:
        """With half a row more on each side, so that none is 0 or infinite."""
        shares, half_row = self.target.shares, 0.5 / self.target.total
        return (shares * weights + half_row) / (np.maximum(1 - shares, 0) + half_row)

    def _given(self, answers: Arrays) -> list[list[Any]]:
        return [chosen(self.labels, row) for row in answers["probabilities"] > 0.5]

    def _actual(self, batch: Batch) -> tf.Tensor:
        """Where the labels are ids with gaps, each is the number of its output."""
        if self.target.classes is None:
            return batch[TARGET]
        places = {name: place for place, name in enumerate(self.target.names)}
        columns = [places.get(label, len(places)) for label in self.labels]
        return tf.gather(tf.pad(batch[TARGET], [[0, 0], [0, 1]]), columns, axis=1)

    def _probabilities(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.target.are_probabilities else tf.sigmoid(outputs)

    def _logits(self, outputs: tf.Tensor) -> tf.Tensor:
        if not self.target.are_probabilities:
            return outputs
        outputs = tf.clip_by_value(outputs, 0, 1)
        return tf.math.log(outputs + MIN_PROBABILITY) - tf.math.log(1 - outputs + MIN_PROBABILITY)
