"""A job, and what it was submitted with."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from sqlalchemy import ColumnElement, ForeignKey, Index, Text, func, literal_column, true
from sqlalchemy.orm import Mapped, mapped_column, relationship

from service.models.base import Base, Json, now

JobKey = Annotated[str, mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)]


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSING = "pausing"
    PAUSED = "paused"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


ACTIVE = (State.RUNNING, State.PAUSING, State.CANCELLING)
"""A worker holds the job's lease."""
FINISHED = (State.SUCCEEDED, State.FAILED, State.CANCELLED)
MAX_INDEXED_NAME_LENGTH = 500
"""A longer one may not fit in an entry of PostgreSQL's B-trees."""


def has_indexed_name(name: Any) -> ColumnElement[bool]:
    return func.length(name) <= literal_column(str(MAX_INDEXED_NAME_LENGTH))


class Job(Base):
    __tablename__ = "jobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str | None]
    priority: Mapped[int]
    spec: Mapped[Json]
    submitted_spec: Mapped[Json]
    spec_warnings: Mapped[list[str]]
    is_legacy: Mapped[bool] = mapped_column(default=False, server_default=true())
    """Version 0.1.0 stored it, so it keeps that version's reading of data and models."""
    init_job_id: Mapped[str | None] = mapped_column(index=True)
    parent_metrics: Mapped[Json | None]
    """The scores of the checkpoint that it starts from, whose job may be deleted."""
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_sha256: Mapped[str | None]
    created_by: Mapped[str | None]
    sweep_id: Mapped[str | None]
    rungs: Mapped[list[Json]] = mapped_column(default=list, server_default="[]")
    """Of a trial: each `step` at which it is scored, and later its `score` and `loss` there."""
    pause_at: Mapped[int | None]
    """The rung at which it is to wait."""

    state: Mapped[str]
    status_message: Mapped[str | None]
    error: Mapped[Json | None]
    sequence: Mapped[int] = mapped_column(default=0)
    """Numbers the job's events and batches of metrics, in the order of their commits."""

    needs: Mapped[str]
    """Its requirements, as the text by which the queue is split."""
    attempt: Mapped[int] = mapped_column(default=0)
    worker_id: Mapped[str | None]
    members: Mapped[list[Json]] = mapped_column(default=list)
    """The workers of the latest attempt, and their devices."""
    lease_expires: Mapped[float | None]
    """On the database's clock."""
    preempted_for: Mapped[str | None]
    """The job for which this attempt has to stop."""
    stored_reports: Mapped[int] = mapped_column(default=0)
    """Of this attempt, so that a commit whose answer was lost can be tried again."""
    lost_attempts: Mapped[int] = mapped_column(default=0)
    """Like `run_seconds`, since the job was submitted, or resumed after it had ended."""
    run_seconds: Mapped[float] = mapped_column(default=0)
    pinned: Mapped[Json] = mapped_column(default=dict)
    rollbacks: Mapped[list[Json]] = mapped_column(default=list)
    adjustments: Mapped[list[Json]] = mapped_column(default=list)

    step: Mapped[int] = mapped_column(default=0)
    total_steps: Mapped[int | None]
    epoch: Mapped[int] = mapped_column(default=0)
    skipped_steps: Mapped[int] = mapped_column(default=0)
    clipped_share: Mapped[float | None]
    findings: Mapped[list[Json]] = mapped_column(default=list, server_default="[]")
    eta_seconds: Mapped[float | None]
    metrics: Mapped[Json] = mapped_column(default=dict)
    initial_scores: Mapped[Json | None]
    best: Mapped[Json | None]
    best_metric: Mapped[str | None] = mapped_column(
        Text().with_variant(Text(collation="C"), "postgresql")
    )
    """Sorted by code point, as Python does."""
    best_rank: Mapped[float | None]
    """The best value, signed so that lower is better."""
    run_warnings: Mapped[list[str]] = mapped_column(default=list)
    export_step: Mapped[int | None]
    log_size: Mapped[int] = mapped_column(default=0)
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0")
    """Of its checkpoints and exports, and the checkpoint that it starts from."""

    created_at: Mapped[datetime] = mapped_column(default=now)
    updated_at: Mapped[datetime] = mapped_column(default=now)
    queued_at: Mapped[datetime | None] = mapped_column(default=now)
    """When it last entered the queue."""
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    labels: Mapped[list["Label"]] = relationship(cascade="all, delete-orphan", passive_deletes=True)
    inputs: Mapped[list["Input"]] = relationship(
        cascade="all, delete-orphan", passive_deletes=True, order_by="Input.position"
    )


Index("ix_jobs_queue", Job.state, Job.needs, Job.priority.desc(), Job.id)
Index("ix_jobs_state", Job.state, Job.id, Job.queued_at)
Index("ix_jobs_best", Job.state, Job.best_metric, Job.best_rank, Job.id.desc())
Index("ix_jobs_created_by", Job.created_by, Job.id)
Index("ix_jobs_sweep_id", Job.sweep_id, Job.id)
Index("ix_jobs_name", Job.name, Job.id, postgresql_where=has_indexed_name(Job.name))


class Label(Base):
    __tablename__ = "job_labels"
    __table_args__ = (Index(None, "key", "job_id"), Index(None, "key", "value", "job_id"))

    job_id: Mapped[JobKey]
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Input(Base):
    """A file that a job's spec names: a stored one, or one at a URL."""

    __tablename__ = "job_inputs"

    job_id: Mapped[JobKey]
    position: Mapped[int] = mapped_column(primary_key=True)
    field: Mapped[str]
    name: Mapped[str]
    """The file's name, or the URL."""
    file_id: Mapped[str | None] = mapped_column(index=True)
    sha256: Mapped[str | None]
    """For a URL, the first attempt fills it in."""
    read_options: Mapped[Json | None]
    """Of a stored file."""
