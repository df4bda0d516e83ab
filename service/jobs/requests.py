"""Plans, exports and reports on demand: rows that a woken worker answers beside its jobs."""

import time
from collections.abc import Callable, Sequence

from pydantic import BaseModel
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from service.context import Context
from service.errors import Conflict, TooMany, Unavailable
from service.files.sources import NamedFile, Sources
from service.jobs.checkpoints import copy_checkpoint, find_checkpoint
from service.jobs.states import get_job
from service.models import Checkpoint, Export, Job, Json, Request, Worker, new_id
from service.models.database import Database, clock
from service.networks import MODELS
from service.protocol import REPORTS, Evaluated, Failed, Planned, Report
from service.reports.report import Split
from service.scheduling.fleet import has_worker, state_of
from service.specs.export_formats import SAVED_MODEL, ExportFormat
from service.specs.faults import InvalidSpec, listing, refuse
from service.storage.keys import request_key, requested_export_key

MAX_REQUESTS = 16
PLAN_SECONDS = 600
EXPORT_SECONDS = 3600
POLL_SECONDS = 0.05

_OPEN = select(Request.id).where(Request.worker_id.is_(None)).limit(1)


class ExportOf(BaseModel):
    job_id: str
    step: int
    format: ExportFormat = SAVED_MODEL
    metrics: dict[str, float]
    sequence: int
    """The job's, when the checkpoint was copied to the request's key."""
    by: str | None = None


class ReportOf(BaseModel):
    step: int
    split: Split


class Payload(BaseModel):
    sources: Sources
    report: ReportOf | None = None
    export: ExportOf | None = None
    subject: str | None = None
    """Requests with the same subject are duplicates, and share one answer."""


def plan(
    context: Context,
    spec: Json,
    files: list[NamedFile],
    init: Checkpoint | None,
    is_abandoned: Callable[[], bool],
) -> Planned:
    """Raises `InvalidSpec` for what only the model or the whole data can show.

    Unlike an export or a report, a plan is not kept, so the work stops once it `is_abandoned`.
    """
    request_id = new_id("request")
    sources = Sources(spec=spec, files=files, init_key=request_key(request_id) if init else None)
    match _ask(context, request_id, Payload(sources=sources), init, is_abandoned):
        case Planned() as planned:
            return planned
        case Failed(faults=faults) if faults:
            raise InvalidSpec(faults)
        case Failed(code=code, message=message):
            raise refuse("data" if code == "invalid_data" else "model", message)
        case other:
            raise AssertionError(other)


def export_formats(job: Job) -> tuple[str, ...]:
    return MODELS[job.spec["model"]["type"]].export_formats_of(job.spec["model"])


def export(
    context: Context, job_id: str, name: str | int, format: ExportFormat, by: str | None
) -> tuple[Export, bool]:
    """The export of a checkpoint, and whether it had to be made."""
    with context.database.read() as session:
        job = get_job(session, job_id)
        if format not in (fitting := export_formats(job)):
            problem = f"{format} does not fit a model of type {job.spec['model']['type']}"
            problem += " without model.lora" * (format == "peft")
            raise refuse("format", f"{problem}; the formats that do are {listing(fitting)}")
        checkpoint, sources = find_checkpoint(session, job, name), Sources.of(job)
        if made := session.get(Export, (job_id, checkpoint.step, format)):
            return made, False
    of = ExportOf(
        job_id=job_id,
        step=checkpoint.step,
        format=format,
        metrics=checkpoint.metrics,
        sequence=job.sequence,
        by=by,
    )
    payload = Payload(sources=sources, export=of, subject=f"{format} of {checkpoint.key}")
    try:
        answer = _ask(context, request_id := new_id("request"), payload, checkpoint)
    except Unavailable:
        _remove_unfinished_export(context, job_id, request_id)
        raise
    if isinstance(answer, Failed):
        if any(fault.field == "format" for fault in answer.faults):
            raise InvalidSpec(answer.faults)
        raise Conflict(f"checkpoint {checkpoint.step} cannot be exported: {answer.message}")
    with context.database.read() as session:
        if made := session.get(Export, (job_id, checkpoint.step, format)):
            return made, True
    raise Conflict(f"checkpoint {checkpoint.step} was voided meanwhile")


def _remove_unfinished_export(context: Context, job_id: str, request_id: str) -> None:
    """The request is gone, so no worker will record its export any more."""
    folder = requested_export_key(job_id, request_id)
    recorded = context.database.ask(select(Export.key).where(Export.job_id == job_id))
    if not any(key.startswith(folder) for (key,) in recorded):
        context.storage.remove(folder)


def evaluate(
    context: Context, sources: Sources, checkpoint: Checkpoint, split: Split
) -> Evaluated | Failed:
    of = ReportOf(step=checkpoint.step, split=split)
    payload = Payload(sources=sources, report=of, subject=f"{split} of {checkpoint.key}")
    answer = _ask(context, new_id("request"), payload, checkpoint)
    assert isinstance(answer, Evaluated | Failed)
    return answer


def _ask(
    context: Context,
    request_id: str,
    payload: Payload,
    reads: Checkpoint | None,
    is_abandoned: Callable[[], bool] = lambda: False,
) -> Report:
    try:
        if reads:
            copy_checkpoint(context.storage, reads, request_key(request_id))
        answer = _wait_for_answer(context, request_id, payload, is_abandoned)
    finally:
        context.storage.remove(request_key(request_id))
    if isinstance(answer, Failed) and answer.code == "worker_lost":
        raise Unavailable(answer.message)
    return answer


def _wait_for_answer(
    context: Context, request_id: str, payload: Payload, is_abandoned: Callable[[], bool]
) -> Report:
    seconds = EXPORT_SECONDS if payload.export or payload.report else PLAN_SECONDS
    with context.database.write() as session:
        if not has_worker(session):
            raise Unavailable("no worker is running, and this needs one to build the model")
        time_now = clock(session)
        pending = select(func.count()).where(Request.answer.is_(None), Request.expires > time_now)
        if (session.scalar(pending) or 0) >= MAX_REQUESTS:
            raise TooMany(
                f"{MAX_REQUESTS} plans and exports are waiting already, which is the limit"
            )
        session.add(
            Request(id=request_id, request=payload.model_dump(), expires=time_now + seconds)
        )
    context.dispatcher.wake_for_request()
    try:
        while not is_abandoned():
            time.sleep(POLL_SECONDS)
            with context.database.read() as session:
                if answer := _answer(session, request_id, seconds):
                    return REPORTS.validate_python(answer)
        raise Unavailable("the client closed its side of the connection")
    finally:
        with context.database.write() as session:
            session.execute(delete(Request).where(Request.id == request_id))


def _answer(session: Session, request_id: str, seconds: float) -> Json | None:
    row, time_now = session.get(Request, request_id), clock(session)
    if row and row.answer:
        return row.answer
    if row is None or row.expires < time_now:
        raise Unavailable(f"no worker answered within the limit of {seconds} seconds")
    if not (_is_under_way(session, row, time_now) if row.worker_id else has_worker(session)):
        raise Unavailable("the worker stopped before it answered")
    return None


def _is_under_way(session: Session, row: Request, time_now: float) -> bool:
    worker = session.get(Worker, row.worker_id) if row.worker_id else None
    return worker is not None and state_of(worker, time_now) in ("active", "draining")


def is_awaited(database: Database, request_id: str) -> bool:
    return bool(database.ask(select(Request.id).where(Request.id == request_id)))


def has_open(database: Database) -> bool:
    return bool(database.ask(_OPEN))


def take(session: Session, worker_id: str) -> tuple[str, Payload, float] | None:
    """A request's id, its payload, and the seconds that are left for it."""
    # Locked before any is deleted, so that all transactions lock them in one order.
    unanswered, time_now = _unanswered(session), clock(session)
    rows = [row for row in unanswered if row.expires >= time_now]
    session.execute(delete(Request).where(Request.expires < time_now))
    if session.scalar(select(Worker.state).where(Worker.id == worker_id)) == "draining":
        return None
    begun = {row.request.get("subject") for row in rows if _is_under_way(session, row, time_now)}
    for row in rows:
        if row.worker_id is None and row.request.get("subject") not in begun - {None}:
            row.worker_id = worker_id
            return row.id, Payload.model_validate(row.request), row.expires - time_now
    return None


def give_answer(session: Session, request_id: str, report: Report) -> bool:
    """To the request and its duplicates. False if nobody waits for it any more."""
    rows = _unanswered(session)
    if not (own := next((row for row in rows if row.id == request_id), None)):
        return False
    # Another worker may succeed where this one gave up.
    is_lost = isinstance(report, Failed) and report.code == "worker_lost"
    subject = None if is_lost else own.request.get("subject")
    for row in rows:
        if row is own or (subject and not row.worker_id and row.request.get("subject") == subject):
            row.worker_id, row.answer = own.worker_id, report.model_dump(mode="json")
    return True


def _unanswered(session: Session) -> Sequence[Request]:
    """Locked, so that two workers cannot each begin one of two duplicates."""
    rows = select(Request).where(Request.answer.is_(None)).order_by(Request.id)
    return session.scalars(rows.with_for_update()).all()
