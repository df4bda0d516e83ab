"""Removing the old checkpoints and uploads that nothing needs."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.orm import Session

from service.context import Context
from service.files.uploads import delete_file
from service.jobs import states
from service.jobs.checkpoints import kept_checkpoints
from service.jobs.full_disk import write_despite_full_disk
from service.models import FINISHED, Checkpoint, File, Input, Job, Prediction, State, SweepFile
from service.models.database import after_commit
from service.specs.faults import listing


class Pruned(BaseModel):
    type: Literal["checkpoint", "file"]
    id: str
    name: str | None
    step: int | None = None
    size: int


def prune(context: Context, before: datetime, by: str | None, dry_run: bool) -> Iterator[Pruned]:
    """Each job and file has its own transaction, and is judged again under its lock."""
    database = context.database
    several = select(Checkpoint.job_id).group_by(Checkpoint.job_id).having(func.count() > 1)
    jobs = select(Job.id).where(_is_old(before), Job.id.in_(several)).order_by(Job.id)
    files = select(File.id).where(File.created_at < before, _is_unused()).order_by(File.id)

    def carried_out(change: Callable[[Session], list[Pruned]]) -> list[Pruned]:
        if not dry_run:
            return write_despite_full_disk(context, by, change, deletes=True)
        with database.read() as session:
            return change(session)

    for (job_id,) in database.ask(jobs):
        yield from carried_out(partial(_prune_job, context, job_id, before, dry_run))
    for (file_id,) in database.ask(files):
        yield from carried_out(partial(_prune_file, context, file_id, dry_run))


def _is_old(before: datetime) -> ColumnElement[bool]:
    return Job.state.in_(FINISHED) & (Job.finished_at < before)


def _is_unused() -> ColumnElement[bool]:
    """Even a finished job needs its files, to resume or to report on another checkpoint."""
    is_predicted = (Prediction.file_id == File.id, Prediction.state.not_in(FINISHED))
    is_named = exists().where(Input.file_id == File.id) | exists().where(
        SweepFile.file_id == File.id
    )
    return ~is_named & ~exists().where(*is_predicted)


def _prune_job(
    context: Context, job_id: str, before: datetime, dry_run: bool, session: Session
) -> list[Pruned]:
    old = select(Job).where(Job.id == job_id, _is_old(before))
    if not (job := session.scalar(old if dry_run else old.with_for_update())):
        return []
    unneeded = _unneeded(job, kept_checkpoints(session, job_id))
    if unneeded and not dry_run:
        steps, size = [each.step for each in unneeded], sum(each.size for each in unneeded)
        session.execute(
            delete(Checkpoint).where(Checkpoint.job_id == job_id, Checkpoint.step.in_(steps))
        )
        job.stored_bytes -= size
        message = f"Pruned checkpoint{'s' * (len(steps) > 1)} {listing(map(str, steps))}."
        states.add_event(session, job, "pruned", job.step, message, {"steps": steps, "size": size})
        after_commit(session, lambda: context.storage.remove(*(each.key for each in unneeded)))
    return [
        Pruned(type="checkpoint", id=job.id, name=job.name, step=each.step, size=each.size)
        for each in unneeded
    ]


def _unneeded(job: Job, checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """The last stays too, or `latest` would come to mean other weights."""
    # Once it is resumed, it may roll back to any of them.
    if job.state != State.SUCCEEDED and job.spec["guard"]["rollbacks"]:
        return []
    needed = (job.best and job.best["step"], job.export_step)
    return [each for each in checkpoints[:-1] if each.step not in needed]


def _prune_file(context: Context, file_id: str, dry_run: bool, session: Session) -> list[Pruned]:
    file = session.get(File, file_id, with_for_update=not dry_run or None)
    # In a statement of its own, which sees a job that was committed during the wait for the lock.
    if not (file and session.scalar(select(File.id).where(File.id == file_id, _is_unused()))):
        return []
    if not dry_run:
        delete_file(session, context.storage, file)
    return [Pruned(type="file", id=file.id, name=file.name, size=file.size)]
