"""Creating jobs from checked drafts: first their files in storage, and then their rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, bindparam, select
from sqlalchemy.orm import Session

from service.context import Context
from service.files.sources import NamedFile
from service.jobs import states
from service.jobs.checkpoints import copy_checkpoint
from service.jobs.forks import parent_metrics
from service.models import Checkpoint, Event, File, Input, Job, Json, Label, State, new_id
from service.models.rows import insert_rows, with_defaults
from service.scheduling.capacity import Capacity
from service.scheduling.requirements import Requirements
from service.specs.faults import Fault, InvalidSpec
from service.storage.keys import init_key

if TYPE_CHECKING:
    # Workers make jobs too, and do without the libraries that check a submission's files.
    from service.jobs.drafts import Draft

_HOLD_FILES = (
    select(File.id).where(File.id.in_(bindparam("ids", expanding=True))).with_for_update(read=True)
)


class NewJob(NamedTuple):
    """None of these is in a session."""

    job: Job
    event: Event
    uploads: list[File]


def prepare_job(context: Context, draft: "Draft", **origin: str | None) -> NewJob:
    """Puts the job's files in storage, which may take too long for a transaction."""
    draft.publish_uploads()
    checkpoint = draft.fork.checkpoint if draft.fork else None
    given = {"submitted_spec": draft.document, "spec_warnings": draft.warnings, **origin}
    new = new_job(context, draft.stored_spec, draft.files, checkpoint, **given)
    # Kept even if the commit seems to fail, as it may have happened. The reaper will see.
    for upload in draft.uploads:
        upload.is_kept = True
    return new._replace(uploads=list(draft.uploads.values()))


def new_job(
    context: Context,
    spec: Json,
    files: Sequence[NamedFile],
    start: Checkpoint | None,
    **columns: object,
) -> NewJob:
    """Of a checked spec, whose files are stored. Copies the checkpoint that it starts from."""
    job_id, labels = new_id("job"), spec["labels"].items()
    job = with_defaults(
        Job,
        id=job_id,
        name=spec["name"],
        priority=spec["priority"],
        spec=spec,
        state=State.QUEUED,
        needs=Requirements.of(spec, {}).text,
        total_steps=spec["train"]["steps"],
        labels=[with_defaults(Label, job_id=job_id, key=k, value=v) for k, v in labels],
        inputs=[
            with_defaults(Input, job_id=job_id, position=at, **vars(f))
            for at, f in enumerate(files)
        ],
        **columns,
    )
    if start:
        copy_checkpoint(context.storage, start, init_key(job_id))
        job.init_job_id, job.pinned = start.job_id, {"init_checkpoint": start.step}
        job.parent_metrics, job.stored_bytes = parent_metrics(start), start.size
    return NewJob(job, states.state_event(job, None, "Queued.", job.created_by), [])


def create_jobs(session: Session, new_jobs: Sequence[NewJob]) -> list[Json]:
    """In the caller's transaction. Gives each job's view; raises `InvalidSpec` for a lost file."""
    connection, jobs = session.connection(), [new.job for new in new_jobs]
    inputs = [each for job in jobs for each in job.inputs]
    uploads = {file.id: file for new in new_jobs for file in new.uploads}
    # As plain rows: a session's flush takes far longer.
    insert_rows(connection, File, list(uploads.values()))
    insert_rows(connection, Job, jobs)
    insert_rows(connection, Input, inputs)
    insert_rows(connection, Label, [label for job in jobs for label in job.labels])
    insert_rows(connection, Event, [new.event for new in new_jobs])
    if gone := hold_files(connection, inputs):
        raise InvalidSpec(Fault(each.field, was_deleted(each)) for each in gone)
    capacity, views = Capacity(session), []
    for job, event, _ in new_jobs:
        states.call_listeners(session, event)
        assert event.job is not None
        views.append(event.job | {"status_message": capacity.waiting_reason(job)})
    return views


def hold_files(connection: Connection, inputs: Sequence[Input]) -> list[Input]:
    """Locks the stored files against deletion, and returns those that are gone already."""
    named = list({each.file_id for each in inputs if each.file_id})
    held = set(connection.scalars(_HOLD_FILES, {"ids": named}))
    return [each for each in inputs if each.file_id and each.file_id not in held]


def hold_file(connection: Connection, file_id: str) -> bool:
    """False if it is gone already."""
    return bool(connection.scalar(_HOLD_FILES, {"ids": [file_id]}))


def was_deleted(file: Input) -> str:
    return f"{file.name} ({file.file_id}) has been deleted"
