"""`/jobs`: submitting, planning, listing and steering."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from flask import Response, current_app, request
from pydantic import Field
from sqlalchemy.orm import Session

from service.api.access import caller, check_owner
from service.api.bodies import read_mapping, read_submission
from service.api.openapi import Resource, Submission, checked
from service.api.shared import CommaList, Page, PageQuery, check_choices, context, page, reply
from service.api.sockets import hang_up_check
from service.data.description import DataDescription
from service.errors import Conflict
from service.files.uploads import Upload
from service.jobs import listing, requests, states, submission
from service.jobs.drafts import Draft, check_job
from service.jobs.full_disk import write_despite_full_disk
from service.jobs.steering import Change, change_job
from service.jobs.views import JobView, view_job
from service.models import Job, JobData, Json, State
from service.protocol import Curve, Memory, ParameterCounts, RateCurve, VariableRow
from service.scheduling.capacity import Capacity
from service.scheduling.memory import memory_warning
from service.scheduling.requirements import Requirements
from service.specs.run import Train

blueprint = Resource("jobs", __name__)


class PlanView(DataDescription):
    spec: Json
    steps: int | None
    steps_per_epoch: int | None
    learning_rate: Curve
    rate_curves: list[RateCurve]
    parameters: ParameterCounts
    memory: Memory | None
    variables: list[VariableRow]
    warnings: list[str]


class JobQuery(PageQuery):
    state: CommaList = []
    """One or more, separated by commas."""
    name: str | None = None
    label: Annotated[list[str], Field(max_length=100)] = []
    """`key:value`, or a key alone. A job must have all that are given."""
    created_by: str | None = None
    """The name of a token."""
    q: Annotated[str, Field(max_length=1000)] = ""
    """Words that must each be in the name or a label, or begin the id. Exact names come first."""
    sweep: str | None = None
    """Only the trials of this sweep."""
    trials: bool = False
    """Also list the trials of sweeps, which otherwise only `sweep` and `name` find."""
    sort: Literal["newest", "best"] = "newest"
    """`best` groups the jobs by their metric, in alphabetical order."""


def _view(session: Session, job: Job) -> JobView:
    return view_job(job, Capacity(session).waiting_reason(job))


@blueprint.operation(
    "POST /jobs",
    JobView,
    status=201,
    body=Submission,
    headers={"Idempotency-Key": "A repeat gives the same job; with another body, 409."},
)
def submit_job() -> Response:
    """Queue a job."""
    job = submitted_job(*read_submission())
    return reply(job, 201, Location=f"/jobs/{job['id']}")


def submitted_job(document: object, uploads: list[Upload]) -> Json:
    key, commits = request.headers.get("Idempotency-Key") or None, current_app.extensions["commits"]
    return submission.submit(context(), commits, document, uploads, caller().name, key)


@blueprint.operation("POST /jobs/plan", PlanView, body=Submission)
def plan_job() -> Response:
    """Show what a job would do, and how it would read its data.

    A worker builds the model on its CPU. No job is queued, and no file is kept.
    """
    return reply(planned_job(check_job(context(), *read_submission(), caller().name)))


def planned_job(draft: Draft) -> PlanView:
    draft.publish_uploads()
    checkpoint = draft.fork.checkpoint if draft.fork else None
    planned = requests.plan(context(), draft.stored_spec, draft.files, checkpoint, hang_up_check())
    warnings = [*draft.warnings, *planned.warnings]
    required, train = Requirements.of(draft.spec, {}), Train.model_validate(draft.spec["train"])
    with context().database.read() as session:
        capacity = Capacity(session)
        if obstacle := capacity.obstacle(required):
            warnings.append(f"The job would wait: {obstacle}.")
        elif warning := memory_warning(capacity, required, train, planned):
            warnings.append(warning)
    view = dict(planned) | dict(planned.data) | {"spec": draft.spec, "warnings": warnings}
    return PlanView.model_validate(view)


@blueprint.operation("GET /jobs", Page[JobView])
def list_jobs(session: Session, query: JobQuery) -> Response:
    """List jobs, the newest or the best first."""
    check_choices("state", query.state, State)
    search = listing.Search(
        query.state,
        query.name,
        query.label,
        query.created_by,
        query.q,
        query.sweep,
        query.trials or query.name is not None,
    )
    find = listing.best if query.sort == "best" else listing.newest
    jobs, capacity = find(session, search, query.after, query.limit + 1), Capacity(session)
    return page(jobs, query.limit, lambda job: view_job(job, capacity.waiting_reason(job)))


@blueprint.operation("GET /jobs/<job_id>", JobView)
def get_job(session: Session, job_id: str) -> Response:
    """Show a job."""
    return reply(_view(session, states.get_job(session, job_id)))


@blueprint.operation("GET /jobs/<job_id>/data", DataDescription)
def describe_data(session: Session, job_id: str) -> Response:
    """Show how a job has read its data: columns, rows, labels and examples."""
    job = states.get_job(session, job_id)
    if found := session.get(JobData, job_id):
        return reply(found.description)
    if job.is_legacy and job.attempt:
        raise Conflict("version 0.1.0 ran this job, and kept no description of its data")
    raise Conflict("the job has not read its data; POST /jobs/plan describes it beforehand")


@blueprint.operation("PATCH /jobs/<job_id>", JobView, body=Change)
def patch_job(job_id: str) -> Response:
    """Rename, reprioritise, move or steer a job.

    An `adjusted` event gives the first step that uses a new rate scale or clip.
    """
    change = checked(Change, read_mapping('{"learning_rate_scale": 0.5}'))
    response = _change(job_id, lambda session, job: change_job(session, job, change))
    # With other resources, a queued job may fit a worker that is idle.
    if change.resources:
        context().dispatcher.wake_for_job()
    return response


@blueprint.operation("DELETE /jobs/<job_id>", status=204)
def delete_job(session: Session, job_id: str) -> Response:
    """Delete a finished job, with its metrics, checkpoints, exports and predictions."""
    job = states.get_job(session, job_id, lock=True)
    check_owner(job)
    submission.delete_job(session, context(), job)
    return Response(status=204)


@blueprint.operation("POST /jobs/<job_id>/cancel", JobView)
def cancel_job(job_id: str) -> Response:
    """End a job. Its checkpoints stay."""
    # A job can be deleted only once it has ended.
    cancel = partial(_changed, job_id, states.cancel)
    return write_despite_full_disk(context(), caller().name, cancel, deletes=False)


@blueprint.operation("POST /jobs/<job_id>/pause", JobView)
def pause_job(job_id: str) -> Response:
    """Save a checkpoint and free the job's worker."""
    return _change(job_id, states.pause)


@blueprint.operation("POST /jobs/<job_id>/resume", JobView)
def resume_job(job_id: str) -> Response:
    """Queue a paused, failed or cancelled job, to go on from its last checkpoint."""
    return _change(job_id, submission.resume)


def _change(job_id: str, change: Callable[[Session, Job], None]) -> Response:
    with context().database.write(caller().name) as session:
        return _changed(job_id, change, session)


def _changed(job_id: str, change: Callable[[Session, Job], None], session: Session) -> Response:
    job = states.get_job(session, job_id, lock=True)
    change(session, job)
    return reply(_view(session, job))
