"""Submitting, resuming and deleting jobs."""

import hashlib
import json
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from service.context import Context
from service.errors import Conflict
from service.files.uploads import Upload
from service.jobs import states
from service.jobs.creation import NewJob, hold_files, prepare_job, was_deleted
from service.jobs.drafts import check_job
from service.jobs.views import view_job
from service.models import FINISHED, Job, Json, Prediction, State
from service.models.database import after_commit
from service.models.group_commit import GroupCommit
from service.scheduling.capacity import Capacity
from service.specs.faults import InvalidSpec, listing
from service.storage.keys import job_key, prediction_key


def submit(
    context: Context,
    commits: GroupCommit[NewJob, Json],
    document: object,
    uploads: Sequence[Upload],
    created_by: str | None,
    idempotency_key: str | None,
) -> Json:
    """Checks a job, and creates it with the next of `commits`. Raises `InvalidSpec`."""
    key, request = fingerprints(document, uploads, created_by, idempotency_key)
    if earlier := _repeated(context, key, request):
        return earlier
    draft = check_job(context, document, uploads, created_by)
    new = prepare_job(
        context, draft, created_by=created_by, idempotency_key=key, request_sha256=request
    )
    try:
        return commits.write(new)
    except (IntegrityError, InvalidSpec):
        context.storage.remove(job_key(new.job.id))
        for upload in uploads:
            upload.is_kept = False
        if earlier := _repeated(context, key, request):
            return earlier
        raise


def fingerprints(
    document: object, uploads: Sequence[Upload], created_by: str | None, idempotency_key: str | None
) -> tuple[str | None, str]:
    """Of a request's key, and of its body."""
    key = None if idempotency_key is None else _sha256([created_by, idempotency_key])
    return key, _sha256([document, sorted((upload.name, upload.sha256) for upload in uploads)])


def resume(session: Session, job: Job) -> None:
    has_ended = job.state in (State.FAILED, State.CANCELLED)
    if has_ended and (gone := hold_files(session.connection(), job.inputs)):
        raise Conflict(f"{was_deleted(gone[0])}, so the job cannot be resumed")
    states.resume(session, job)


def delete_job(session: Session, context: Context, job: Job) -> None:
    if job.state not in FINISHED:
        raise Conflict(f"the job's state is {job.state}: cancel it first")
    dependents = select(Job.id).where(Job.init_job_id == job.id, Job.state.not_in(FINISHED))
    if job_ids := session.scalars(dependents).all():
        raise Conflict(f"{listing(job_ids)} starts from this job, and has not finished")
    own = select(Prediction.id).where(Prediction.job_id == job.id)
    if unfinished := session.scalars(own.where(Prediction.state.not_in(FINISHED))).all():
        raise Conflict(f"{listing(unfinished)} uses this job, and has not finished")
    keys = [job_key(job.id), *map(prediction_key, session.scalars(own))]
    session.delete(job)
    after_commit(session, lambda: context.storage.remove(*keys))
    after_commit(session, lambda: context.live.forget(job.id))


def _repeated(context: Context, key: str | None, request: str) -> Json | None:
    if key is None:
        return None
    with context.database.read() as session:
        job = session.scalar(select(Job).where(Job.idempotency_key == key))
        if job and job.request_sha256 != request:
            raise Conflict(f"this Idempotency-Key was used for {job.id}, with another body")
        return view_job(job, Capacity(session).waiting_reason(job)).model_dump() if job else None


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
