"""How a job's files were understood, as the plan shows it."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from service.specs.data import Read


class ColumnUse(BaseModel):
    name: str
    type: str
    """`number`, `category`, `date`, `boolean`, `text`, `array`, `image`, `list` or `object`."""
    use: Literal["feature", "target", "weight", "unused"]
    reason: str


class LabelCount(BaseModel):
    label: str
    count: int
    """In the training rows."""
    validation: int = 0
    test: int = 0
    weight: float | None = None
    """In the training loss, if the job has `train.class_weight`."""


class TextPart(BaseModel):
    text: str
    is_trained: bool


class Transcript(BaseModel):
    """A chat or a pair, with the tokens that the loss counts."""

    parts: list[TextPart]
    token_ids: list[int]
    trained_positions: list[int]


class TokenCounts(BaseModel):
    tokens: int
    trained: int
    """Those of the replies, which the loss is a mean over."""
    cut_rows: int
    skipped_rows: int
    """They have nothing to learn, and are not among `rows`."""


class Dialogues(BaseModel):
    form: Literal["chats", "pairs"]
    counts: dict[str, TokenCounts]
    """By split."""


class ExampleRow(BaseModel):
    """A training row as the model gets it."""

    file: str
    row: int
    inputs: dict[str, JsonValue]
    target: JsonValue
    transcript: Transcript | None = None
    path: str | None = None
    picture: str | None = None
    """A small copy, as a data URL."""


class FileReading(BaseModel):
    field: str
    name: str
    format: str
    read: Read


class DataDescription(BaseModel):
    columns: list[ColumnUse] = []
    rows: dict[str, int] = {}
    """In `train`, `validation` and `test`, as far as the job has them."""
    labels: list[LabelCount] | None = None
    positive_label: str | None = None
    """Of two labels, the one that `roc_auc` and `pr_auc` are about."""
    dialogues: Dialogues | None = None
    examples: list[ExampleRow] = []
    files: list[FileReading] = []
    is_whole: bool = True
    """False where a plan has counted only the first rows."""
