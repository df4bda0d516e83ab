"""Workers, and the requests that they answer beside jobs."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from service.models.base import Base, Json, now


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    pid: Mapped[int]
    pid_space: Mapped[str]
    state: Mapped[str]
    """`active`, `draining` or `stopped`."""
    drain: Mapped[Json | None]
    """While it is draining: the `reason`, and `by` which token."""
    slots: Mapped[int]
    devices: Mapped[list[Json]]
    """Those with a `reason` are left out: no job can use them."""
    pool: Mapped[str | None]
    offer: Mapped[str]
    """Its resources (its pool and devices), as a text that like workers share."""
    holds_for: Mapped[str | None] = mapped_column(index=True)
    """The queued job for which it keeps the devices in `held` free."""
    held: Mapped[list[str]] = mapped_column(default=list)
    held_count: Mapped[int] = mapped_column(default=0)
    preempts_for: Mapped[str | None]
    """The queued job for which jobs were stopped here. It comes before all others."""
    last_seen: Mapped[datetime] = mapped_column(default=now)
    expires: Mapped[float]
    """On the database's clock: when it counts as lost."""


class Request(Base):
    """For a plan, an export or a report. The table keeps the name that it was released with."""

    __tablename__ = "errands"

    id: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[Json]
    worker_id: Mapped[str | None]
    answer: Mapped[Json | None]
    expires: Mapped[float]
