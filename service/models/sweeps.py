"""A sweep, and its trials."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from service.models.base import Base, Json, now

SWEEP_LOCK = {"key_share": True}
"""FOR NO KEY UPDATE. A stronger lock would deadlock with a job that updates its trial's row."""


class Sweep(Base):
    __tablename__ = "sweeps"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str | None]
    spec: Mapped[Json]
    sources: Mapped[Json] = mapped_column(deferred=True)
    """The files and checkpoints that its trials may name, as they were at submission."""
    metric: Mapped[str]
    mode: Mapped[str]
    warnings: Mapped[list[str]]
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_sha256: Mapped[str | None]
    created_by: Mapped[str | None]

    state: Mapped[str] = mapped_column(index=True)
    status_message: Mapped[str | None]
    error: Mapped[Json | None]
    was_resumed_after_failure: Mapped[bool] = mapped_column(default=False)
    version: Mapped[int] = mapped_column(default=0)
    """Raised by each change, so that a decision from before it is not carried out."""
    seen_changes: Mapped[int | None]
    """The sum of its trials' `changes` when there was last nothing to do."""

    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class Trial(Base):
    """It copies what decides the sweep from its job, which may be deleted."""

    __tablename__ = "trials"
    __table_args__ = (Index(None, "sweep_id", "state", "changes"),)

    sweep_id: Mapped[str] = mapped_column(
        ForeignKey("sweeps.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str | None] = mapped_column(
        ForeignKey("jobs.id", ondelete="SET NULL"), index=True
    )
    params: Mapped[Json]
    is_valid: Mapped[bool]
    """Whether its params gave a spec, and so a job."""

    state: Mapped[str]
    is_held: Mapped[bool] = mapped_column(default=False)
    """The sweep has stopped it, and not a user, so the sweep may queue it again."""
    is_revived: Mapped[bool] = mapped_column(default=False)
    """A user has resumed it while it was held, so it trains to its end."""
    step: Mapped[int] = mapped_column(default=0)
    rung_scores: Mapped[list[Json]] = mapped_column(default=list)
    score: Mapped[float | None]
    """Of its best checkpoint, once it has succeeded."""
    loss: Mapped[float | None]
    """The validation loss that goes with `score`."""
    status_message: Mapped[str | None]
    error: Mapped[Json | None]
    changes: Mapped[int] = mapped_column(default=1)


class SweepFile(Base):
    """A stored file that a trial may name."""

    __tablename__ = "sweep_files"

    sweep_id: Mapped[str] = mapped_column(
        ForeignKey("sweeps.id", ondelete="CASCADE"), primary_key=True
    )
    file_id: Mapped[str] = mapped_column(primary_key=True, index=True)
