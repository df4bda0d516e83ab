from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.codec import DataContext
from service.data.examples import TARGET, UNKNOWN, Arrays, Dataset, Examples
from service.data.row_schema import KnownColumn
from service.inputs.input import Batch
from service.networks.network import Head, Network
from service.reports.builder import PROBABILITIES, ReportBuilder
from service.reports.ranking import MAX_RANKED_LABELS
from service.specs.faults import listing, refuse
from service.specs.loss import CLASS_LOSSES, Focal
from service.tasks.answers import as_json
from service.tasks.class_weights import FIELD, named_weights
from service.tasks.classification.codec import LabelCodec, encode_labels
from service.tasks.classification.labels import Labels
from service.tasks.classification.metric import ACTUAL, PREDICTED, LabelMetric
from service.tasks.classification.report import CONFIDENCE, LabelReport
from service.tasks.classification.scoring import (
    RANKING_METRICS,
    check_scoring,
    imbalance_warnings,
    positive_label,
)
from service.tasks.focal import focal_terms
from service.tasks.task import (
    MIN_PROBABILITY,
    CodedTarget,
    Metric,
    Task,
    TaskOptions,
    Tensors,
    cross_entropies,
    known_count,
    known_in_rows,
    known_sum,
    probability_columns,
    real_targets,
    table_dataset,
)


class Classification(Task):
    Target = Labels
    target: Labels
    losses = CLASS_LOSSES

    def __init__(self, target: Labels, options: TaskOptions) -> None:
        super().__init__(target, options)
        self._use(target)

    @classmethod
    def dataset(cls, context: DataContext) -> Dataset:
        return table_dataset(context, LabelCodec(context))

    @property
    def head(self) -> Head:
        names, smoothing = self.target.names, self.options.train.label_smoothing
        head = Head(
            "classification",
            len(names),
            names,
            wants_logits=True,
            problem_type="single_label_classification",
            reads_probabilities=self.target.are_probabilities,
            label_smoothing=smoothing,
        )
        return self.with_loss(head)

    def accept(self, network: Network, outputs: Any, batch: Batch) -> None:
        super().accept(network, outputs, batch)
        if outputs.shape.rank > 2:
            shape = list(outputs.shape[1:])
            raise refuse("model", f"gives rows of shape {shape}, and not one score for each class")
        self._use(replace(self.target, are_probabilities=network.gives_probabilities))
        classes = self._logits(outputs).shape[-1]
        fits_as_indices = self.target.are_indices and int(self.labels[-1]) < classes
        if (fits_as_indices or self.target.is_partial) and classes > len(self.labels):
            self._use(replace(self.target, classes=classes))
        if classes != len(self.labels):
            raise refuse(
                "model",
                f"tells {classes} classes apart, and the training rows have {len(self.labels)}: "
                f"{listing(self.labels)}",
            )
        self.class_weights = self._class_weights()

    def warnings(self, dataset: Dataset) -> Iterator[str]:
        if not self.target.is_partial:
            check_scoring(self.target, self.options.evaluation, dataset)
        return imbalance_warnings(self.target, self.options.evaluation, dataset)

    def count(self, batch: Batch) -> tf.Tensor:
        return known_count(batch)

    def row_counts(self, batch: Batch) -> tf.Tensor:
        return known_in_rows(batch)

    def loss_sum(self, outputs: tf.Tensor, batch: Batch, training: bool) -> tf.Tensor:
        smoothing = self.options.train.label_smoothing if training else 0
        targets = self._outputs(real_targets(batch))
        losses = self._losses(self._logits(outputs), targets, smoothing)
        if training and self.class_weights:
            weights = [self.class_weights.get(label, 1.0) for label in self.labels]
            losses *= tf.gather(weights, tf.maximum(targets, 0))
        return known_sum(losses, targets, batch)

    def observe(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return self._observe(outputs, batch, self._ranked_in_training)

    def observe_for_report(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        confidence = tf.reduce_max(tf.nn.softmax(self._logits(outputs)), axis=-1)
        return self._observe(outputs, batch, self._ranked) | {CONFIDENCE: confidence}

    def baseline_outputs(self, outputs: tf.Tensor) -> tf.Tensor | None:
        """Gives each label its share of the training rows."""
        if (shares := self.target.shares) is None:
            return None
        logits = np.log(shares + MIN_PROBABILITY)
        row = shares if self.target.are_probabilities else logits - logits[0]
        is_single = outputs.shape.rank == 1 or outputs.shape[-1] == 1
        return tf.broadcast_to(tf.constant(row[is_single:], tf.float32), tf.shape(outputs))

    def new_metric(self, examples: Examples | None) -> Metric:
        return LabelMetric(self.labels, self._ranked_in_training)

    def new_report(self, examples: Examples | None = None) -> ReportBuilder:
        return LabelReport(self.labels, self._ranked, self.target.shares)

    def answer(self, outputs: tf.Tensor) -> Tensors:
        logits = self._logits(outputs)
        return {
            "label": tf.gather(self.labels, tf.argmax(logits, -1)),
            "probabilities": tf.nn.softmax(logits),
        }

    def predictions(self, answers: Arrays) -> list[dict[str, JsonValue]]:
        rows = zip(answers["label"], as_json(answers["probabilities"]), strict=True)
        return [
            {"label": label.decode(), "probabilities": dict(zip(self.labels, each, strict=True))}
            for label, each in rows
        ]

    def prediction_columns(self, answers: Arrays) -> dict[str, pa.Array]:
        probabilities = probability_columns(self.labels, answers)
        return {"label": pa.array(answers["label"], pa.string())} | probabilities

    def encode_target(self, cells: pa.Array, column: KnownColumn) -> CodedTarget:
        return CodedTarget(*encode_labels(cells, column, self.target))

    def show(self, target: NDArray[Any]) -> JsonValue:
        return self.target.names[int(target)]

    def _use(self, target: Labels) -> None:
        self.target = target
        self.labels: list[str] = target.outputs
        self.positive_label = positive_label(target, self.options.evaluation)

    @property
    def _ranked(self) -> list[int]:
        """The outputs that `roc_auc` and `pr_auc` are a mean over."""
        if self.positive_label is not None:
            return [self.labels.index(self.positive_label)]
        return list(range(len(self.labels))) if len(self.labels) <= MAX_RANKED_LABELS else []

    @property
    def _ranked_in_training(self) -> list[int]:
        """Each takes a sort of the rows, which many labels would make most of an evaluation."""
        is_wanted = len(self.labels) == 2 or self.options.evaluation.metric in RANKING_METRICS
        return self._ranked if is_wanted else []

    def _observe(self, outputs: tf.Tensor, batch: Batch, ranked: list[int]) -> Tensors:
        logits = self._logits(outputs)
        is_number = ~tf.reduce_any(tf.math.is_nan(logits), axis=-1)
        predicted = tf.where(is_number, tf.argmax(logits, -1, tf.int32), UNKNOWN)
        observed = {PREDICTED: predicted, ACTUAL: self._outputs(batch[TARGET])}
        if ranked:
            observed[PROBABILITIES] = tf.gather(tf.nn.softmax(logits), ranked, axis=-1)
        return observed

    def _class_weights(self) -> dict[str, float]:
        target, wanted = self.target, self.options.train.class_weight
        if wanted is None or target.shares is None:
            return {}
        shares = {
            name: each
            for name, each in zip(self.labels, target.shares.tolist(), strict=True)
            if each
        }
        if isinstance(wanted, str):
            return {name: 1 / (len(shares) * share) for name, share in shares.items()}
        weights = named_weights(wanted, target.names, target.aliases, target.is_partial)
        if not (target.is_partial or any(weights[name] for name in target.counts)):
            raise refuse(FIELD, "gives every training row the weight 0")
        return weights

    def _losses(self, logits: tf.Tensor, targets: tf.Tensor, smoothing: float) -> tf.Tensor:
        loss, alpha = self.objective
        if not isinstance(loss, Focal):
            return cross_entropies(logits, targets, smoothing)
        classes = logits.shape[-1]
        wanted = tf.one_hot(targets, classes) * (1 - smoothing) + smoothing / classes
        terms = focal_terms(tf.nn.log_softmax(logits), loss.gamma) * (alpha or 1.0)
        return tf.reduce_sum(wanted * terms, axis=-1)

    def _outputs(self, places: tf.Tensor) -> tf.Tensor:
        """Where the labels are indices with gaps, each is the number of its output."""
        names = self.target.names
        if self.target.is_partial or names == self.labels[: len(names)]:
            return places
        return tf.gather([UNKNOWN, *map(int, names)], places + 1)

    def _logits(self, outputs: tf.Tensor) -> tf.Tensor:
        """A single output is the logit, or the probability, of the second of two classes."""
        if outputs.shape.rank == 1:
            outputs = outputs[:, None]
        is_single = outputs.shape[-1] == 1
        if not self.target.are_probabilities:
            return tf.concat([tf.zeros_like(outputs), outputs], axis=-1) if is_single else outputs
        if is_single:
            outputs = tf.clip_by_value(tf.concat([1 - outputs, outputs], axis=-1), 0, 1)
        return tf.math.log(outputs + MIN_PROBABILITY)
