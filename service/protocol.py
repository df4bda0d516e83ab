"""The messages between a worker and its trainer process: one JSON object to a line."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from service.data.description import DataDescription
from service.data.files import Source
from service.data.row_schema import InputColumn
from service.devices import Device
from service.job_spec.spec import JobSpec
from service.reports.report import Report as CheckpointReport
from service.reports.report import Split
from service.specs.export_formats import SAVED_MODEL, ExportFormat
from service.specs.faults import Fault
from service.specs.generation import Generation, GenerationRequest
from service.specs.gradients import Clip

ErrorCode = Literal[
    "invalid_spec",
    "invalid_data",
    "diverged",
    "out_of_memory",
    "timeout",
    "storage",
    "worker_lost",
    "internal",
]
Role = Literal["trained", "frozen", "disconnected", "state"]

WEIGHTS_FILE = "weights.safetensors"
AVERAGED_FILE = "averaged.safetensors"
"""In the checkpoints of a job with `average`. Like `WEIGHTS_FILE`, it has every variable."""
PREPROCESSING_FILE = "preprocessing.json"
"""A checkpoint that has it can be exported without the job's files."""
SILENCE_STATUS = 75
"""The exit status of a trainer whose worker fell silent."""
FORK_REQUEST = b"fork"
MAX_FORK_MESSAGE = 256
READY_LINE = "trainop: the trainer is ready\n"
"""Ends what the libraries print while they load, which belongs in no job's log."""


def as_metric(value: float) -> float:
    """Metrics are kept in float32; this is the shortest decimal that stands for the same."""
    with np.errstate(over="ignore"):
        return float(str(np.float32(value)))


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Pinned(Record):
    """What could change between attempts, and is therefore settled by the first."""

    revision: str | None = None
    compile: bool | None = None
    date: str | None = None
    """For a chat template that writes today's."""


class Best(Record):
    metric: str
    value: float
    step: int


class CheckpointRef(Record):
    step: int
    folder: Path
    size: int
    metrics: dict[str, float]


class Rollback(Record):
    """After `step`, the schedule's rate is multiplied by `learning_rate_scale`."""

    step: int
    learning_rate_scale: float


class Adjustment(Record):
    """A user's change to a job. At each step, the last one that has begun and sets a field wins."""

    number: int
    """From 1, in the order in which they were asked for."""
    step: int | None = None
    """The first that uses it; None until a trainer has taken it up."""
    learning_rate_scale: float | None = None
    clip: Clip | None = None
    """The whole section."""
    by: str | None = None
    """The name of the token that asked for it."""


class Cluster(Record):
    """The trainers of a job on several hosts. The first is the chief."""

    addresses: list[str]
    """As `host:port`."""
    rank: int


class VariableRow(Record):
    name: str
    shape: list[int]
    dtype: str
    parameters: int
    role: Role
    decayed: bool
    optimizer: str | None = None
    """The type of the one that moves it."""
    group: int | None = None
    """Its place in `groups`, from 0."""
    learning_rate_scale: float | None = None
    """Its group's, times what `layer_decay` leaves of it."""
    first_step: int | None = None
    """The first in which it learns."""


class ParameterCounts(Record):
    total: int
    trained: int
    frozen: int
    state: int
    optimizer_state: int


class Memory(Record):
    """An estimate of the peak on each device, in bytes."""

    weights: int
    optimizer_state: int
    gradients: int
    activations: int
    total: int


class MemorySaving(Record):
    """Other values for these fields of `train`, and the lower peak that they would give."""

    microbatches: int
    recompute: bool
    total: int


class Curve(Record):
    steps: list[int]
    values: list[float]


class RateCurve(Curve):
    """Of the variables that share a group, a scale and a first step. It is 0 before that step."""

    group: int | None
    learning_rate_scale: float
    first_step: int
    layers: list[str]
    optimizers: list[str]
    parameters: int


class Finding(Record):
    """Something that a job's metrics show, and that its user would want to change."""

    type: Literal["mostly_clipped", "still_layers", "overfitting"]
    field: str
    message: str


class Histogram(Record):
    name: str
    kind: Literal["variable", "gradient"]
    edges: list[float]
    counts: list[int]
    non_finite: int
    sum: float
    sum_squares: float


class ExportFile(Record):
    step: int
    path: Path
    size: int
    format: ExportFormat = SAVED_MODEL


class Part(Record):
    """Consecutive rows of a prediction, as Parquet."""

    first_row: int
    rows: int
    failed_rows: int
    path: Path
    examined: Path
    """What the report needs from them, so that a later attempt need not score them again."""
    size: int = 0
    """Of `path`, once that is written."""

    @property
    def files(self) -> list[Path]:
        return [self.path, self.examined]


# From the worker


class JobInputs(Record):
    """A spec, and everything that it names, on the trainer's disk."""

    spec: JobSpec
    files: dict[str, list[Source]]
    """By the field that names them, such as `data.train`."""
    cache: Path
    init_checkpoint: Path | None = None
    pinned: Pinned = Pinned()
    is_legacy: bool = False
    """The job was stored by version 0.1.0, and keeps that version's reading of data and models."""

    def sources(self, field: str) -> list[Source]:
        """The files of a field of `data`, with how to read each."""
        return [
            each._replace(read=self.spec.data.read.over(each.read), is_legacy=self.is_legacy)
            for each in self.files.get(field, [])
        ]


class Train(Record):
    kind: Literal["train"] = "train"
    job_id: str
    inputs: JobInputs
    folder: Path
    """This attempt's own."""
    checkpoints: list[CheckpointRef] = []
    rollbacks: list[Rollback] = []
    restarts: bool = False
    """Whether an earlier attempt may have reported steps."""
    adjustments: list[Adjustment] = []
    rungs: list[int] = []
    """The steps at which to answer with `RungScored`."""
    pause_at: int | None = None
    """Stop at this step, as if asked to."""
    devices: list[Device] = [Device()]
    """This host's, all of one kind."""
    cluster: Cluster | None = None
    block_seconds: float = 0.2
    """About how long one call into TensorFlow should take."""


class Plan(Record):
    kind: Literal["plan"] = "plan"
    inputs: JobInputs


class Export(Record):
    kind: Literal["export"] = "export"
    job_id: str
    inputs: JobInputs
    checkpoint: CheckpointRef
    folder: Path
    format: ExportFormat = SAVED_MODEL


class Evaluate(Record):
    """Report on a checkpoint, and answer with `Evaluated`."""

    kind: Literal["evaluate"] = "evaluate"
    inputs: JobInputs
    checkpoint: CheckpointRef
    split: Split


class Load(Record):
    """Keep this checkpoint's model on the CPU, answer with `Loaded`, and then only use it."""

    kind: Literal["load"] = "load"
    inputs: JobInputs
    checkpoint: CheckpointRef | None
    """None stands for a language model before its training."""


class Predict(Record):
    kind: Literal["predict"] = "predict"
    body: str
    """JSON with `rows`, as the user wrote it."""


class Generate(Record):
    """Go on with a text for about so many `seconds`. A trainer that has not seen it begins anew."""

    kind: Literal["generate"] = "generate"
    id: str
    request: GenerationRequest
    token_ids: list[int]
    """Those that have been generated so far."""
    seconds: float


class ScoreFile(Record):
    """Predict for each row of a file that comes after `parts`."""

    kind: Literal["score_file"] = "score_file"
    inputs: JobInputs
    checkpoint: CheckpointRef
    file: Source
    keep: list[str] = []
    folder: Path
    """This attempt's own."""
    parts: list[Part] = []
    total_rows: int | None = None
    devices: list[Device] = [Device()]


class Stop(Record):
    """Save a checkpoint at the end of this block of steps, or a part, and end."""

    kind: Literal["stop"] = "stop"


class Permit(Record):
    """Train until the lease may have ended; then checkpoint and wait.

    End if no other message comes within `silence_seconds`.
    """

    kind: Literal["permit"] = "permit"
    until: float
    """On the machine's monotonic clock, so that a permit which was held up grants nothing."""
    silence_seconds: float


class Adjust(Record):
    """Use this from the next block of steps on, and answer with `Adjusted`."""

    kind: Literal["adjust"] = "adjust"
    adjustment: Adjustment


class Fetched(Record):
    """The answer to `Fetch`. What storage no longer has is missing from the folder."""

    kind: Literal["fetched"] = "fetched"


DeviceCommand = Train | ScoreFile
"""It takes devices, and a process of its own."""
Command = DeviceCommand | Plan | Export | Evaluate
Question = Predict | Generate
"""To a loaded model."""
WorkerMessage = Command | Load | Question | Stop | Permit | Adjust | Fetched


# From the trainer


class Status(Record):
    kind: Literal["status"] = "status"
    message: str | None


class Short(Record):
    """This attempt will use one core of the CPU, and only for seconds."""

    kind: Literal["short"] = "short"


class Planned(Record):
    """The answer to `Plan`, and the first report of `Train`."""

    kind: Literal["planned"] = "planned"
    steps: int | None
    steps_per_epoch: int | None
    learning_rate: Curve
    rate_curves: list[RateCurve] = []
    parameters: ParameterCounts
    variables: list[VariableRow]
    warnings: list[str]
    pinned: Pinned
    data: DataDescription = DataDescription()
    memory: Memory | None = None
    """Only in the answer to `Plan`, since a job need not wait for it."""
    memory_savings: list[MemorySaving] = []


class Metrics(Record):
    kind: Literal["metrics"] = "metrics"
    steps: list[int]
    values: dict[str, list[float]]


class InitialScores(Record):
    """Of the weights before the first step. A later attempt may repeat it."""

    kind: Literal["initial_scores"] = "initial_scores"
    step: int
    metrics: dict[str, float]
    """As `eval/NAME`."""


class RungScored(Record):
    """The best score up to a rung. It is sent before the checkpoint of that step."""

    kind: Literal["rung_scored"] = "rung_scored"
    step: int
    score: float | None
    """None if none was finite."""
    loss: float | None
    """The validation loss that goes with it."""


class ProgressReport(Record):
    kind: Literal["progress"] = "progress"
    step: int
    epoch: int
    skipped_steps: int
    eta_seconds: float | None
    clipped_share: float | None = None
    findings: list[Finding] = []


class Event(Record):
    kind: Literal["event"] = "event"
    type: str
    step: int
    message: str
    data: dict[str, Any] = {}


class Histograms(Record):
    kind: Literal["histograms"] = "histograms"
    step: int
    histograms: list[Histogram]


class Saved(Record):
    kind: Literal["saved"] = "saved"
    checkpoint: CheckpointRef
    best: Best | None
    pruned: list[int]
    """The steps of the checkpoints to remove once this one is recorded."""


class Rewound(Record):
    """What was reported after `step` is void."""

    kind: Literal["rewound"] = "rewound"
    step: int
    best: Best | None
    message: str
    rollback: Rollback | None = None


class Adjusted(Record):
    """Sent before the metrics of `step`, so that none is stored without it."""

    kind: Literal["adjusted"] = "adjusted"
    number: int
    step: int


class Fetch(Record):
    """Bring a checkpoint from storage to this folder. The trainer waits for `Fetched`."""

    kind: Literal["fetch"] = "fetch"
    folder: Path


class Evaluated(Record):
    kind: Literal["evaluated"] = "evaluated"
    report: CheckpointReport


class Finished(Record):
    kind: Literal["finished"] = "finished"
    export: ExportFile
    lost_best: bool = False
    """The best checkpoint was damaged, and `best` takes its place."""
    best: Best | None = None
    message: str | None = None
    warnings: list[str] = []
    test_metrics: dict[str, float] = {}
    """Of the exported checkpoint on `data.test`, as `test/NAME`."""
    reports: list[CheckpointReport] = []


class Loaded(Record):
    kind: Literal["loaded"] = "loaded"
    columns: list[InputColumn]


class Predicted(Record):
    kind: Literal["predicted"] = "predicted"
    predictions: str
    """As JSON, which reaches the user unparsed."""


class Generated(Record):
    kind: Literal["generated"] = "generated"
    generation: Generation


class ScoringProgress(Record):
    kind: Literal["scoring_progress"] = "scoring_progress"
    rows: int
    failed_rows: int
    total_rows: int | None
    """None while they are being counted."""


class PartSaved(Record):
    kind: Literal["part_saved"] = "part_saved"
    part: Part


class FileScored(Record):
    kind: Literal["file_scored"] = "file_scored"
    warnings: list[str]
    report: CheckpointReport | None


class Stopped(Record):
    kind: Literal["stopped"] = "stopped"


class Failed(Record):
    kind: Literal["failed"] = "failed"
    code: ErrorCode
    message: str
    faults: list[Fault] = []
    is_fault_of_host: bool = False
    """Other jobs would fail there too, until an operator has mended it."""

    @classmethod
    def out_of_memory(cls) -> "Failed":
        advice = "Try a smaller train.batch_size, more train.microbatches, or train.recompute."
        return cls(code="out_of_memory", message=f"Memory ran out. {advice}")


Outcome = Finished | FileScored | Stopped | Failed
TrainingReport = (
    Short
    | Metrics
    | InitialScores
    | RungScored
    | ProgressReport
    | Event
    | Histograms
    | Saved
    | Rewound
    | Adjusted
)
Answer = Planned | Evaluated | Outcome
"""What ends a command."""
ModelReply = Loaded | Predicted | Generated
Report = Status | TrainingReport | ScoringProgress | PartSaved | Fetch | ModelReply | Answer

WORKER_MESSAGES: TypeAdapter[WorkerMessage] = TypeAdapter(
    Annotated[WorkerMessage, Field(discriminator="kind")]
)
REPORTS: TypeAdapter[Report] = TypeAdapter(Annotated[Report, Field(discriminator="kind")])


def encode(message: WorkerMessage | Report) -> bytes:
    return message.model_dump_json().encode() + b"\n"
