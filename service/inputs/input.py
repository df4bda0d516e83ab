"""How a kind of input reaches a network, in training and in an export."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue

from service.data.examples import Arrays, Indices
from service.data.formats import Kind
from service.data.new_rows import NewRows
from service.data.tokenizer import TextTokenizer

Batch = Mapping[str, tf.Tensor]
Feed = Callable[[Batch], Any]
DEFAULT_SIGNATURE = "serving_default"
MAX_VALUES_SHOWN = 64


@dataclass(frozen=True)
class Signature:
    """What an export can be called with."""

    inputs: dict[str, tf.TensorSpec]
    to_batch: Callable[[Batch], Batch]
    columns: dict[str, str] = field(default_factory=dict)
    """The column of the user's file that each input stands for."""
    keys: dict[str, str] = field(default_factory=dict)
    """Without columns: each input's key in a batch, where that is not its name."""
    resources: Any = None
    """The lookup tables that `to_batch` uses, which an export must hold."""


class Sample(NamedTuple):
    """A few rows, as a network gets them and as a file has them, with dates in seconds."""

    batch: Arrays
    cells: dict[str, list[Any]]
    is_valid: bool = True
    """False if a sound model may still reject them, as a lookup does an unknown value."""


class KerasInputs(NamedTuple):
    """What a .keras file takes."""

    tensors: Any
    """A `keras.Input`, or a list or a dict of them."""
    prepare: Callable[[Any], Any] | None
    """From such symbols to the network's argument; None if it takes them as they are."""
    of_sample: Callable[[Sample], Any]
    described: Mapping[str, Any]
    """For the manifest, by input name."""
    notes: list[str]


class TransformersCall(NamedTuple):
    """How the README of an export prepares an input."""

    preprocessor: str
    arguments: str
    note: str


class Input(ABC):
    """Made from the preprocessing that its codec has fitted, or that a checkpoint holds."""

    Preprocessing: ClassVar[type]
    fillers: Mapping[str, int] = {}
    """For rows that vary in length: what pads each array along its second axis."""
    max_length = 0
    tokenizer: TextTokenizer | None = None
    one_hot_width = 0
    has_long_steps = False
    """Whether even a few rows of a fixed shape keep a CPU busy."""
    example_rows = 5
    """How many the plan shows."""
    column_kinds: Mapping[str, Kind] = {}
    """The columns that an export takes as cells, and how to read each."""

    def __init__(self, preprocessing: Any) -> None:
        self.preprocessing = preprocessing
        self.warnings: list[str] = []

    @abstractmethod
    def signatures(self, own_model: keras.Layer | None) -> dict[str, Signature]:
        """`own_model` is the user's Keras model, if the job has one."""

    @abstractmethod
    def made_up_rows(self) -> Sample:
        """For building and checking a model without its data."""

    @abstractmethod
    def encode(self, rows: NewRows) -> Arrays:
        """The batch that training would make of these rows. May `refuse` and `warn` of some."""

    def hints(self) -> dict[str, dict[str, Any]]:
        """Fields of `InputColumn`, by column."""
        return {}

    def lengths(self, batch: Arrays) -> NDArray[Any] | None:
        """Each row's, without its `fillers`."""
        return None

    def add_to_export(
        self, folder: Path, model_files: Callable[[], Mapping[str, bytes]]
    ) -> dict[str, Any]:
        """Writes what a caller needs beside the SavedModel; returns entries for the manifest."""
        return {}

    def added_files_agree(self, folder: Path, sample: Sample) -> bool:
        """Whether a caller who must prepare rows with those files gets what training did."""
        return True

    def transformers_call(self) -> TransformersCall:
        raise NotImplementedError

    def export_warnings(self) -> list[str]:
        return []

    def is_broken(self, key: str, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of an array's floats would make a step bad."""
        return np.asarray(~np.isfinite(values))

    @abstractmethod
    def show(self, batch: Arrays) -> list[dict[str, JsonValue]]:
        """Each row as the model gets it, for the plan."""

    def thumbnails(self, batch: Arrays) -> list[str | None]:
        """Each row as a data URL, if it is a picture."""
        return [None] * len(next(iter(batch.values())))

    def augmented(self, batch: Arrays, seed: int, steps: Indices, rows: Indices) -> Arrays:
        """As training gets it. Each of the batch's rows has its step, and its place in the data."""
        return batch

    def column_types(self) -> dict[str, str]:
        """Those that a job keeps when it starts from this one's checkpoint."""
        return {}

    def positions(self) -> Sequence[Hashable]:
        """What each input of a built-in model's first layer stands for."""
        return ()

    def summary(self) -> dict[str, Any]:
        """Fields of a checkpoint's `DataSummary`."""
        return {}


class OwnModelInput(Input):
    """An input that a Keras file or a plugin's model can take."""

    @property
    @abstractmethod
    def is_standardised(self) -> bool:
        """Whether a user's own model gets scaled values. Known once `feed` has seen the model."""

    @abstractmethod
    def row_specs(self) -> dict[str, tf.TensorSpec]:
        """What a plugin's model will get, by input name."""

    @abstractmethod
    def feed(self, model: keras.Model) -> Feed:
        """From a batch to the argument of a user's own model. Raises `InvalidSpec` if unfit."""

    @abstractmethod
    def keras_inputs(self, own_model: keras.Model | None) -> KerasInputs:
        """They lead to the argument of the user's own model, or else to `vector`'s rows."""


class NumericInput(OwnModelInput):
    """An input that gives `numbers`."""

    @abstractmethod
    def vector(self) -> tuple[Feed, int]:
        """For a built-in model: each row as one vector of scaled floats, and its width."""


def limited(values: tf.Tensor, limit: NDArray[np.float32] | None) -> tf.Tensor:
    """Keeps a value far outside the training rows from swamping a prediction.

    An infinity stays, so that the guard names its row.
    """
    if limit is None or np.isinf(limit).all():
        return values
    return tf.where(tf.math.is_finite(values), tf.clip_by_value(values, -limit, limit), values)


def rounded(values: Any) -> JsonValue:
    """A number or the first of an array's, short enough to show. JSON has no NaN, but text."""
    if np.ndim(values):
        return [rounded(each) for each in np.ravel(values)[:8]]
    if isinstance(values := np.asarray(values).item(), float):
        return float(f"{values:.6g}") if math.isfinite(values) else str(values)
    return cast(JsonValue, values[:200] if isinstance(values, str) else values)
