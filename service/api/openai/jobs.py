"""`/v1/fine_tuning/jobs`"""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated

from flask import Response, request
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from service.api.access import caller
from service.api.bodies import read_json
from service.api.jobs import submitted_job
from service.api.openai import views
from service.api.openai.models import FINE_TUNES, fine_tuned, get_fine_tune
from service.api.openai.shared import Listed, ListQuery, blueprint, listed
from service.api.openai.specs import FineTuningRequest, in_their_names, spec_of
from service.api.openai.views import FineTuningJob, view_fine_tune
from service.api.openapi import checked
from service.api.shared import EventId, context, reply
from service.errors import NotFound
from service.files.uploads import get_file
from service.jobs import states, submission
from service.jobs.checkpoints import kept_checkpoints
from service.jobs.full_disk import write_despite_full_disk
from service.jobs.views import EVENT_PREFIX
from service.models import Event, Job, Label
from service.specs.faults import InvalidSpec, refuse

ONE = "/v1/fine_tuning/jobs/<job_id>"
MAX_METADATA = 16


class EventsQuery(ListQuery):
    after: EventId | None = None


class CheckpointsQuery(ListQuery):
    after: Annotated[str, Field(pattern="^.*-[0-9]{1,18}$")] | None = None


@blueprint.operation("POST /v1/fine_tuning/jobs", FineTuningJob, body=FineTuningRequest)
def create_fine_tuning_job() -> Response:
    """Queue a job that fine-tunes a language model with LoRA."""
    wanted = checked(FineTuningRequest, read_json()[1])
    with context().database.read() as session:
        for field in wanted.changed("training_file", "validation_file"):
            try:
                get_file(session, getattr(wanted, field))
            except NotFound as error:
                raise refuse(field, str(error)) from None
        spec = spec_of(wanted, fine_tuned(session, wanted.model))
    try:
        job_id = submitted_job(spec, [])["id"]
    except InvalidSpec as error:
        raise in_their_names(error) from None
    with context().database.read() as session:
        return reply(view_fine_tune(session, get_fine_tune(session, job_id)))


@blueprint.operation("GET /v1/fine_tuning/jobs", Listed[FineTuningJob])
def list_fine_tuning_jobs(session: Session, query: ListQuery) -> Response:
    """List the jobs that fine-tune a language model, newest first.

    `metadata[KEY]=VALUE` lists only those with that label.
    """
    jobs = FINE_TUNES.where(Job.id < query.after) if query.after else FINE_TUNES
    if len(request.args) > MAX_METADATA + len(ListQuery.model_fields):
        raise refuse("metadata", f"may have at most {MAX_METADATA} keys")
    for name, value in request.args.items():
        if found := re.fullmatch(r"metadata\[(.*)\]", name):
            jobs = jobs.where(Job.labels.any((Label.key == found[1]) & (Label.value == value)))
    rows = session.scalars(jobs.limit(query.limit + 1)).all()
    return listed([view_fine_tune(session, job) for job in rows], query.limit)


@blueprint.operation(f"GET {ONE}", FineTuningJob)
def get_fine_tuning_job(session: Session, job_id: str) -> Response:
    """Show a job."""
    return reply(view_fine_tune(session, get_fine_tune(session, job_id)))


@blueprint.operation(f"GET {ONE}/events", Listed[views.FineTuningEvent])
def list_fine_tuning_events(session: Session, job_id: str, query: EventsQuery) -> Response:
    """List what happened to a job, newest first."""
    events = select(Event).where(Event.job_id == get_fine_tune(session, job_id).id)
    if query.after:
        events = events.where(Event.sequence < int(query.after.removeprefix(EVENT_PREFIX)))
    rows = session.scalars(events.order_by(Event.sequence.desc()).limit(query.limit + 1))
    return listed(list(map(views.view_event, rows)), query.limit)


@blueprint.operation(f"GET {ONE}/checkpoints", Listed[views.FineTuningCheckpoint])
def list_fine_tuning_checkpoints(
    session: Session, job_id: str, query: CheckpointsQuery
) -> Response:
    """List a job's kept checkpoints, newest first."""
    kept = kept_checkpoints(session, get_fine_tune(session, job_id).id)[::-1]
    if query.after:
        kept = [each for each in kept if each.step < int(query.after.rpartition("-")[2])]
    return listed(list(map(views.view_checkpoint, kept[: query.limit + 1])), query.limit)


@blueprint.operation(f"POST {ONE}/cancel", FineTuningJob)
def cancel_fine_tuning_job(job_id: str) -> Response:
    """End a job. Its checkpoints stay."""
    cancel = partial(_change, job_id=job_id, change=states.cancel)
    return write_despite_full_disk(context(), caller().name, cancel, deletes=False)


@blueprint.operation(f"POST {ONE}/pause", FineTuningJob)
def pause_fine_tuning_job(session: Session, job_id: str) -> Response:
    """Save a checkpoint and free the job's worker."""
    return _change(session, job_id, states.pause)


@blueprint.operation(f"POST {ONE}/resume", FineTuningJob)
def resume_fine_tuning_job(session: Session, job_id: str) -> Response:
    """Queue a paused, failed or cancelled job again."""
    return _change(session, job_id, submission.resume)


def _change(session: Session, job_id: str, change: Callable[[Session, Job], None]) -> Response:
    job = states.get_job(session, job_id, lock=True)
    change(session, get_fine_tune(session, job_id))
    return reply(view_fine_tune(session, job))
