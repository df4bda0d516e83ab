"""A job and its events as clients see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from service.models import Event, Job, Json, State
from service.protocol import Adjustment, Best, ErrorCode, Finding
from service.specs.gradients import Clip

Number = float | Literal["NaN", "Infinity", "-Infinity"]
EVENT_PREFIX = "event_"
_NO_CLIP = Clip().model_dump()


class View(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class JobError(View):
    code: ErrorCode
    message: str


class HostView(View):
    worker: str
    host: str
    devices: list[str]


class InitialScoresView(View):
    step: int
    metrics: dict[str, Number]
    parent_metrics: dict[str, Number]
    """At the checkpoint that this job starts from, on the parent's own validation rows."""


class JobView(View):
    id: str
    name: str | None
    labels: dict[str, str]
    priority: int
    sweep: str | None
    """The id of the sweep whose trial it is."""
    state: State
    status_message: str | None
    spec: Json
    """With every default filled in. Submitting it again gives the same job."""
    submitted_spec: Json
    pinned: Json
    """What the first attempt settled: a hub revision, `compile`, `device`, `init`'s step.

    Also the `export_format` that the job ended with, unless that is `saved_model`.
    """
    is_legacy: bool
    """Version 0.1.0 stored it, so it keeps that version's reading of its data and its model."""
    warnings: list[str]
    findings: list[Finding]
    """What its metrics show to be wrong at present. Their messages are among the warnings."""
    attempt: int
    worker: str | None
    hosts: list[HostView]
    """Of the latest attempt; the chief first."""
    learning_rate_scale: float
    clip: Clip
    """Like `learning_rate_scale`, after all adjustments."""
    adjustments: list[Adjustment]
    step: int
    total_steps: int | None
    epoch: int
    skipped_steps: int
    clipped_share: float | None
    """Of the good steps that had a clip, the share in which it changed the gradients."""
    eta_seconds: float | None
    metrics: dict[str, Number]
    """The latest values, without those of single variables. In the end also `test/NAME`."""
    initial_scores: InitialScoresView | None
    """Before the first step, of a job that has `init.job`, or chats or pairs to learn."""
    best: Best | None
    error: JobError | None
    stored_bytes: int
    """Of its checkpoints and exports, and its copy of the checkpoint that it starts from."""
    created_by: str | None
    created_at: datetime
    updated_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


_JOB_FIELDS = tuple(JobView.model_fields)


class EventView(View):
    id: str
    time: datetime
    type: str
    step: int
    attempt: int
    message: str
    data: dict[str, Any]
    by: str | None
    """The name of the token that asked for it."""


def current_settings(job: Job) -> Json:
    """The rate scale and the clip, with every adjustment that has been asked for."""
    settings = {"learning_rate_scale": 1.0, "clip": job.spec["clip"]}
    for adjustment in job.adjustments:
        settings |= {name: adjustment[name] for name in settings if adjustment[name] is not None}
    # What an earlier version stored lacks the newer clips.
    return settings | {"clip": _NO_CLIP | settings["clip"]}


def view_job(job: Job, waiting_for: str | None = None) -> JobView:
    """`waiting_for` is the status of a queued job."""
    warnings = [*job.spec_warnings, *job.run_warnings, *(each["message"] for each in job.findings)]
    if skipped := job.skipped_steps:
        steps = "1 bad step was" if skipped == 1 else f"{skipped} bad steps were"
        warnings.append(f"{steps} skipped; the bad_step events say why.")
    derived = {
        "labels": {label.key: label.value for label in job.labels},
        "status_message": waiting_for if job.state == State.QUEUED else job.status_message,
        "warnings": warnings,
        "sweep": job.sweep_id,
        "worker": job.worker_id,
        "hosts": job.members,
        **current_settings(job),
    }
    stored = {name: getattr(job, name) for name in _JOB_FIELDS if name not in derived}
    return JobView.model_validate(stored | derived)


def event_id(event: Event) -> str:
    return f"{EVENT_PREFIX}{event.sequence:012d}"


def view_event(event: Event) -> EventView:
    stored = {name: getattr(event, name) for name in EventView.model_fields if name != "id"}
    return EventView(id=event_id(event), **stored)
