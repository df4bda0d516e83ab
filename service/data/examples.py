"""What the trainer gets from a job's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from service.data.description import ColumnUse, Dialogues, FileReading, LabelCount
from service.data.row_schema import RowSchema

Arrays = dict[str, NDArray[Any]]
Indices = NDArray[np.int64]
Floats = Annotated[
    NDArray[np.float32],
    PlainValidator(lambda values: np.array(values, np.float32)),
    PlainSerializer(lambda values: values.tolist()),
]
"""An array that a checkpoint can store as JSON."""

TARGET = "target"
WEIGHT = "row weight"
"""Float32, for each row, with a mean of 1 over its split. Only in a job that has weights."""
IS_REAL = "is real"
"""Bool, for each row. Only in a batch that was padded with rows, to be spread over replicas."""
UNKNOWN = -1
"""The index of a label or a category that no training row has."""


class Origin(NamedTuple):
    file: str
    row: int
    """From 0, header not counted."""
    path: str | None = None
    """Of a picture, within the file."""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class Examples(Protocol):
    def __len__(self) -> int: ...

    @property
    def lengths(self) -> NDArray[np.int32] | None:
        """Each example's token count; None when all examples have one shape."""

    def take(self, indices: Indices) -> Arrays:
        """The inputs' arrays and `TARGET`, each with one row for each index."""

    def origins(self, indices: Indices) -> list[Origin]: ...

    def files(self, indices: Indices) -> Indices:
        """Which of its field's files each example is from, as two may have one name."""


@dataclass(frozen=True)
class Dataset:
    train: Examples
    validation: Examples | None
    test: Examples | None
    inputs: Any
    """The preprocessing of the inputs, as plain data. It is fitted on the training rows alone."""
    target: Any
    """The same for the target."""
    warnings: list[str]
    labels: list[LabelCount] | None = None
    columns: Sequence[ColumnUse] = ()
    files: Sequence[FileReading] = ()
    input: str = ""
    """The kind of input."""
    is_whole: bool = True
    """False where a plan has read only the first rows."""
    schema: RowSchema | None = None
    """None for a task that makes no predictions."""
    dialogues: Dialogues | None = None
