"""The shape of a task, and the parts that several share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.codec import Codec, DataContext
from service.data.columnar import columnar_dataset
from service.data.description import Transcript
from service.data.examples import (
    IS_REAL,
    TARGET,
    UNKNOWN,
    WEIGHT,
    Arrays,
    Dataset,
    Examples,
    Indices,
)
from service.data.new_rows import NewRows
from service.data.row_schema import KnownColumn
from service.data.tokenizer import TextTokenizer
from service.inputs import INPUTS
from service.inputs.input import Batch, Input, rounded
from service.networks.network import Head, Network, Objective
from service.reports.builder import COUNT, LOSS, OF_BASELINE, ReportBuilder
from service.reports.builder import Metric as Metric
from service.specs.data import Data
from service.specs.faults import refuse
from service.specs.generation import Generation, GenerationRequest
from service.specs.loss import LossSpec
from service.specs.run import Evaluation, Train
from service.tasks.answers import as_columns, as_json
from trainop.plugins import Plugin

MIN_PROBABILITY = 1e-12

Tensors = dict[str, tf.Tensor]
Run = Callable[[Arrays, Indices], Arrays]
"""Takes a batch and the row that each of its examples stands for; gives `Task.answer` for each."""


class CodedTarget(NamedTuple):
    values: NDArray[Any]
    """As `TARGET` in a batch."""
    is_present: NDArray[np.bool_]


class Generator(Protocol):
    def merge_adapters(self) -> None:
        """Makes it faster, and the network unfit to train on."""

    def start(
        self, request: GenerationRequest, earlier: Sequence[int] = ()
    ) -> Iterator[Generation]:
        """Raises `InvalidSpec` at once, and computes only when asked for more.

        It goes on from the tokens that were generated `earlier`, and ends with a `finish_reason`.
        """


class TaskOptions(NamedTuple):
    data: Data
    train: Train
    evaluation: Evaluation
    plugin: Plugin
    loss: LossSpec | None = None
    """The spec's."""


class Task(ABC):
    """The methods that take tensors are traced. Counts and losses leave out padded rows."""

    Target: ClassVar[type]
    """The target's coding as plain data, which a checkpoint holds."""
    losses: ClassVar[tuple[LossSpec, ...]] = ()
    """As in its `TaskSpec`."""
    labels: list[str] | None = None
    positive_label: str | None = None
    """Of two labels, the one that `roc_auc` and `pr_auc` are about."""
    target_filler: int | None = None
    """What pads a target that has an entry for each token."""
    evaluates_in_order = False
    """Whether `evaluation.max_batches` must take consecutive rows."""
    uses_plugin_loss = False
    class_weights: Mapping[str, float] = {}
    """By label: what `train.class_weight` comes to."""
    checked_rows = 32
    """How many rows an export is compared on."""
    is_scored_at_start = False
    """Whether the model may be able to do it before its first step."""

    def __init__(self, target: Any, options: TaskOptions) -> None:
        self.target, self.options = target, options
        self._compiled: Objective | None = None

    @classmethod
    @abstractmethod
    def dataset(cls, context: DataContext) -> Dataset:
        """Raises `InvalidSpec` or `InvalidData`."""

    @property
    @abstractmethod
    def head(self) -> Head: ...

    @property
    def objective(self) -> Objective:
        """Of a task that has `losses`."""
        return self._compiled or Objective(self.options.loss or self.losses[0])

    def with_loss(self, head: Head) -> Head:
        optional = () if self.options.loss else self.losses
        return replace(head, loss=self.objective.loss, optional_losses=optional)

    def take_loss_of(self, network: Network) -> None:
        self._compiled = network.objective

    def show(self, target: NDArray[Any]) -> JsonValue:
        """One row's, for the plan."""
        return None if self.target_filler is not None else rounded(target)

    def transcript(self, given: Input, row: Arrays) -> Transcript | None:
        """For the plan, where the loss counts only some of a row's tokens."""
        return None

    @classmethod
    def preprocessing_without_data(
        cls, tokenizer: TextTokenizer, data: Data
    ) -> tuple[str, Any, Any]:
        """Of a task that generates: its kind of input, their preprocessing, and the target's."""
        raise NotImplementedError

    def new_generator(self, network: Network, given: Input) -> Generator:
        raise NotImplementedError

    def sample_requests(self) -> list[GenerationRequest]:
        """For `evaluation.prompts`."""
        return []

    def scalings(self) -> dict[str, tuple[float, float]]:
        """For a checkpoint's `DataSummary`."""
        return {}

    def accept(self, network: Network, outputs: Any, batch: Batch) -> None:
        """Sees the outputs once, before training, and may amend `target`. Raises `InvalidSpec`."""
        if not tf.is_tensor(outputs):
            raise refuse("model", "has several outputs, and the task takes one")

    def warnings(self, dataset: Dataset) -> Iterator[str]:
        """For the plan. Raises `InvalidSpec` if the rows cannot give `evaluation.metric`."""
        yield from ()

    def count(self, batch: Batch) -> tf.Tensor:
        """How many examples or tokens the loss is a mean over."""
        return tf.reduce_sum(tf.cast(batch.get(IS_REAL, row_count(batch)), tf.float32))

    @abstractmethod
    def loss_sum(self, outputs: tf.Tensor, batch: Batch, training: bool) -> tf.Tensor: ...

    @abstractmethod
    def observe(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        """What the metric needs from a validation batch."""

    @abstractmethod
    def new_metric(self, examples: Examples | None) -> Metric: ...

    @abstractmethod
    def answer(self, outputs: tf.Tensor) -> Tensors:
        """What an export returns."""

    def new_report(self, examples: Examples | None = None) -> ReportBuilder:
        """It takes what `examine` gives. Only a task whose metric reads them needs `examples`."""
        return ReportBuilder(self.new_metric(examples))

    def examine(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        """What a report needs from a batch that has targets."""
        examined = self._examine(outputs, batch)
        if (baseline := self.baseline_outputs(outputs)) is not None:
            examined |= {OF_BASELINE + k: v for k, v in self._examine(baseline, batch).items()}
        weights = {WEIGHT: batch[WEIGHT]} if WEIGHT in batch else {}
        return examined | weights | {COUNT: self.row_counts(batch)}

    def observe_for_report(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return self.observe(outputs, batch)

    def baseline_outputs(self, outputs: tf.Tensor) -> tf.Tensor | None:
        """Those of a model that ignores its inputs, in the shape of `outputs`."""
        return None

    def row_counts(self, batch: Batch) -> tf.Tensor:
        """Each row's part of `count`."""
        return tf.ones([row_count(batch)])

    def _examine(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        ones = tf.ones([row_count(batch)])
        # The sum is linear in the rows' weights, so its gradient by them is each row's own loss.
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(ones)
            total = self.loss_sum(outputs, {**batch, WEIGHT: ones}, False)
        return self.observe_for_report(outputs, batch) | {LOSS: tape.gradient(total, ones)}

    def answer_rows(self, rows: NewRows, given: Input, run: Run) -> tuple[Arrays, Arrays]:
        """The answers to new rows, and their batch, which is empty unless a row is one example."""
        batch = given.encode(rows)
        return run(batch, np.arange(rows.count)), batch

    def predictions(self, answers: Arrays) -> list[dict[str, JsonValue]]:
        """Each row's, as JSON."""
        rows = zip(*map(as_json, answers.values()), strict=True)
        return [dict(zip(answers, row, strict=True)) for row in rows]

    def prediction_columns(self, answers: Arrays) -> dict[str, pa.Array]:
        """The same as the columns of a file."""
        return {
            name: cells for each in answers.items() for name, cells in as_columns(*each).items()
        }

    def encode_target(self, cells: pa.Array, column: KnownColumn) -> CodedTarget | None:
        """Of new rows, for a report. None if the task makes none from them."""
        return None


class MeanMetric:
    """Averages each observed array over all validation rows."""

    def __init__(self, finish: Callable[[dict[str, float], float], dict[str, float]]) -> None:
        self._finish = finish
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, float] = defaultdict(float)

    def add(self, indices: Indices, observed: Arrays) -> None:
        weights = observed.pop(WEIGHT, None)
        for name, values in observed.items():
            shares = np.ones(values.shape)
            if weights is not None and values.shape[:1] == weights.shape:
                shares = (shares.T * weights).T
            self._sums[name] += float((values * shares).sum())
            self._counts[name] += float(shares.sum())

    def scores(self, loss: float) -> dict[str, float]:
        means = {name: total / self._counts[name] for name, total in self._sums.items()}
        return self._finish(means, loss)


def table_dataset(context: DataContext, target: Codec[Any]) -> Dataset:
    """For a task that predicts one column from the others."""
    inputs = resolve_name(INPUTS[context.selection.input].codec)(context)
    return columnar_dataset(context, inputs, target)


def row_count(batch: Batch) -> tf.Tensor:
    return tf.shape(next(iter(batch.values())))[0]


def on_real_rows(values: tf.Tensor, batch: Batch, otherwise: int = 0) -> tf.Tensor:
    if (is_real := batch.get(IS_REAL)) is None:
        return values
    is_real = is_real[(..., *[None] * (values.shape.rank - is_real.shape.rank))]
    return tf.where(is_real, values, tf.cast(otherwise, values.dtype))


def weighted(losses: tf.Tensor, batch: Batch) -> tf.Tensor:
    if (weights := batch.get(WEIGHT)) is None:
        return losses
    return losses * weights[(..., *[None] * (losses.shape.rank - 1))]


def real_targets(batch: Batch) -> tf.Tensor:
    return on_real_rows(batch[TARGET], batch, UNKNOWN)


def known_count(batch: Batch) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(real_targets(batch) >= 0, tf.float32))


def known_in_rows(batch: Batch) -> tf.Tensor:
    is_known = tf.cast(real_targets(batch) >= 0, tf.float32)
    return tf.reduce_sum(is_known, axis=list(range(1, is_known.shape.rank)))


def cross_entropies(logits: tf.Tensor, targets: tf.Tensor, smoothing: float) -> tf.Tensor:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(targets, 0), logits)
    if smoothing:
        uniform = tf.reduce_logsumexp(logits, axis=-1) - tf.reduce_mean(logits, axis=-1)
        losses = (1 - smoothing) * losses + smoothing * uniform
    return losses


def known_sum(losses: tf.Tensor, targets: tf.Tensor, batch: Batch) -> tf.Tensor:
    """Over the places whose target is known."""
    return tf.reduce_sum(tf.where(targets >= 0, weighted(losses, batch), 0.0))


def probability_columns(labels: Sequence[str], answers: Arrays) -> dict[str, pa.Array]:
    columns = zip(labels, answers["probabilities"].T, strict=True)
    return {f"probability/{label}": pa.array(each) for label, each in columns}
