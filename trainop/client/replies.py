"""What the API answers, as typed objects."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FINISHED = ("succeeded", "failed", "cancelled")

State = Literal[
    "queued", "running", "pausing", "paused", "cancelling", "cancelled", "succeeded", "failed"
]
Json = dict[str, Any]


class Reply(BaseModel):
    """Fields that a later API adds are kept. "NaN" and "Infinity" become floats."""

    model_config = ConfigDict(extra="allow", ser_json_inf_nan="strings", defer_build=True)


class Page(Reply):
    data: list[Json]
    has_more: bool


class Best(Reply):
    metric: str
    value: float
    step: int


class JobError(Reply):
    code: str
    message: str


class Host(Reply):
    worker: str
    host: str
    devices: list[str]


class Adjustment(Reply):
    number: int
    step: int | None = None
    learning_rate_scale: float | None = None
    clip: Json | None = None
    by: str | None = None


class InitialScores(Reply):
    step: int
    metrics: dict[str, float]
    parent_metrics: dict[str, float]


class Finding(Reply):
    type: str
    field: str
    """The field of the spec to change."""
    message: str


class Job(Reply):
    id: str
    name: str | None
    labels: dict[str, str]
    priority: int
    sweep: str | None = None
    state: State
    status_message: str | None
    spec: Json
    submitted_spec: Json
    pinned: Json
    is_legacy: bool = False
    warnings: list[str]
    findings: list[Finding] = []
    attempt: int
    worker: str | None
    hosts: list[Host] = []
    step: int
    total_steps: int | None
    epoch: int
    skipped_steps: int
    clipped_share: float | None = None
    eta_seconds: float | None
    learning_rate_scale: float = 1
    clip: Json | None = None
    adjustments: list[Adjustment] = []
    metrics: dict[str, float]
    initial_scores: InitialScores | None = None
    best: Best | None
    error: JobError | None
    stored_bytes: int = 0
    created_by: str | None
    created_at: datetime
    updated_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def has_finished(self) -> bool:
        return self.state in FINISHED


class Event(Reply):
    id: str
    time: datetime
    type: str
    step: int
    attempt: int
    message: str
    data: Json
    by: str | None = None
    job: str | None = None
    """Only in a stream."""

    @property
    def is_clean_resume(self) -> bool:
        """A `rewind` to the very step at which the job had stopped, which voids nothing."""
        is_restart = self.type == "rewind" and self.data["reason"] == "restart"
        return is_restart and self.data["from_step"] <= self.step


class Series(Reply):
    steps: list[int]
    values: list[float]


class Metrics(Reply):
    series: dict[str, Series]
    job: str | None = None
    """Only in a stream."""


class Parameters(Reply):
    total: int
    trained: int
    frozen: int
    state: int
    optimizer_state: int


class Variable(Reply):
    name: str
    shape: list[int]
    dtype: str
    parameters: int
    role: str
    decayed: bool
    optimizer: str | None = None
    group: int | None = None
    learning_rate_scale: float | None = None
    first_step: int | None = None


class Variables(Reply):
    parameters: Parameters
    data: list[Variable]


class ColumnUse(Reply):
    name: str
    type: str
    use: str
    reason: str


class LabelCount(Reply):
    label: str
    count: int
    """In the training rows."""
    validation: int = 0
    test: int = 0
    weight: float | None = None
    """In the training loss, if the job has `train.class_weight`."""


class TextPart(Reply):
    text: str
    is_trained: bool


class Transcript(Reply):
    parts: list[TextPart]
    token_ids: list[int]
    trained_positions: list[int]


class TokenCounts(Reply):
    tokens: int
    trained: int
    cut_rows: int
    skipped_rows: int


class Dialogues(Reply):
    form: str
    """`chats` or `pairs`."""
    counts: dict[str, TokenCounts]


class ExampleRow(Reply):
    file: str
    row: int
    inputs: Json
    target: Any
    transcript: Transcript | None = None
    path: str | None = None
    picture: str | None = None


class FileReading(Reply):
    field: str
    name: str
    format: str
    read: Json


class DataDescription(Reply):
    columns: list[ColumnUse] = []
    rows: dict[str, int] = {}
    labels: list[LabelCount] | None = None
    positive_label: str | None = None
    dialogues: Dialogues | None = None
    examples: list[ExampleRow] = []
    files: list[FileReading] = []
    is_whole: bool = True
    """False where a plan has counted only the first rows."""


class Memory(Reply):
    """An estimate of the peak on each device, in bytes."""

    weights: int
    optimizer_state: int
    gradients: int
    activations: int
    total: int


class RateCurve(Series):
    """Of the variables that share a group, a scale and a first step."""

    group: int | None
    learning_rate_scale: float
    first_step: int
    layers: list[str]
    optimizers: list[str]
    parameters: int


class Plan(DataDescription):
    spec: Json
    steps: int | None
    steps_per_epoch: int | None
    learning_rate: Series
    rate_curves: list[RateCurve] = []
    parameters: Parameters
    memory: Memory | None = None
    variables: list[Variable]
    warnings: list[str]


class Histogram(Reply):
    id: str
    step: int
    name: str
    kind: str
    edges: list[float]
    counts: list[int]
    non_finite: int


class Checkpoint(Reply):
    step: int
    size: int
    metrics: dict[str, float]
    best: bool
    export_formats: list[str] = ["saved_model"]
    created_at: datetime


class Export(Reply):
    step: int
    format: str = "saved_model"
    size: int
    url: str


class Column(Reply):
    name: str
    type: str


class File(Reply):
    id: str
    name: str
    size: int
    sha256: str
    format: str
    rows: int | None = None
    columns: list[Column] | None = None
    label_columns: list[str] = []
    list_columns: list[str] = []
    read: Json = {}
    read_options: Json = {}
    warnings: list[str] = []
    created_by: str | None
    created_at: datetime


class Device(Reply):
    kind: str
    index: int = 0
    model: str | None = None
    memory_gib: float | None = None
    job: str | None = None
    prediction: str | None = None


class Drain(Reply):
    reason: str
    by: str | None


class Worker(Reply):
    id: str
    host: str
    pid: int
    state: str
    drain: Drain | None = None
    pool: str | None = None
    slots: int
    jobs: list[str]
    predictions: list[str] = []
    holds_for: str | None = None
    devices: list[Device]
    warnings: list[str] = []
    last_seen: datetime


class Ticket(Reply):
    ticket: str
    expires_in: int


class Readiness(Reply):
    status: str
    database: bool
    redis: bool | None


class RowPrediction(Reply):
    """With what fits the task. A `custom` task gives its model's outputs by name."""

    label: str | None = None
    labels: list[str] | None = None
    probabilities: dict[str, float] | None = None
    value: float | list[Any] | None = None
    answer: str | None = None
    warnings: list[str] = []


class RowPredictions(Reply):
    step: int
    predictions: list[RowPrediction]


class InputColumn(Reply):
    name: str
    type: str
    shape: list[int] | None = None
    unit: str | None = None
    decimal_mark: str = "."
    choices: list[str] | None = None
    typical: Any = None


class Inputs(Reply):
    step: int
    columns: list[InputColumn]
