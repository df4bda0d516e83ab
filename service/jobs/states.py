"""A job's states. Each change is made on the locked row, with its event and its listeners."""

from typing import Any

from sqlalchemy.orm import Session

from service.errors import Conflict, NotFound
from service.jobs.views import view_job
from service.models import ACTIVE, FINISHED, Event, Job, State, now
from service.protocol import ErrorCode
from service.usage.attempts import record_change

TRANSITIONS: dict[str, set[State]] = {
    State.QUEUED: {State.RUNNING, State.PAUSED, State.CANCELLED},
    State.RUNNING: {
        State.PAUSING,
        State.PAUSED,
        State.CANCELLING,
        State.SUCCEEDED,
        State.FAILED,
        State.QUEUED,
    },
    State.PAUSING: {State.PAUSED, State.CANCELLING, State.SUCCEEDED, State.FAILED},
    State.CANCELLING: {State.CANCELLED, State.SUCCEEDED},
    State.PAUSED: {State.QUEUED, State.CANCELLED},
    State.CANCELLED: {State.QUEUED},
    State.FAILED: {State.QUEUED},
    State.SUCCEEDED: set(),
}


def get_job(session: Session, job_id: str, *, lock: bool = False) -> Job:
    if job := session.get(Job, job_id, with_for_update=lock or None):
        return job
    raise NotFound(f"there is no job {job_id}")


def add_event(
    session: Session, job: Job, kind: str, step: int, message: str, data: dict[str, Any]
) -> Event:
    session.add(event := _next_event(job, kind, step, message, data))
    event.by = session.info["by"]
    return event


def _next_event(job: Job, kind: str, step: int, message: str, data: dict[str, Any]) -> Event:
    job.sequence += 1
    return Event(
        job_id=job.id,
        sequence=job.sequence,
        time=now(),
        type=kind,
        step=step,
        attempt=job.attempt,
        message=storable(message),
        data=data,
    )


def storable(text: str) -> str:
    """PostgreSQL refuses a NUL."""
    return text.replace("\0", "\ufffd")


def state_event(job: Job, before: str | None, message: str, by: str | None) -> Event:
    """It takes two of the job's sequence numbers, and is not yet added."""
    job.updated_at = now()
    data = {"state": job.state, "from": before, "to": job.state}
    event = _next_event(job, "state", job.step, message, data)
    event.by, event.job = by, view_job(job).model_dump()
    job.sequence += 1
    return event


def call_listeners(session: Session, event: Event) -> None:
    for listener in session.info["state_listeners"]:
        listener(session, event)


def move(session: Session, job: Job, state: State, message: str) -> None:
    before = job.state
    assert state in TRANSITIONS[before], f"a {before} job cannot become {state}"
    job.state = state
    if state not in ACTIVE:
        job.lease_expires = job.eta_seconds = job.preempted_for = None
    if state in (State.QUEUED, State.PAUSED):
        job.worker_id = None
    job.finished_at = now() if state in FINISHED else None
    if state == State.QUEUED:
        job.queued_at = now()
    # Loading the labels would write the row early, and so twice.
    with session.no_autoflush:
        session.add(event := state_event(job, before, message, session.info["by"]))
    record_change(session, job, before, event.time)
    call_listeners(session, event)


def cancel(session: Session, job: Job, reason: str | None = None) -> None:
    if job.state in (State.QUEUED, State.PAUSED):
        job.status_message = reason
        move(session, job, State.CANCELLED, f"Cancelled: {reason}." if reason else "Cancelled.")
    elif job.state in (State.RUNNING, State.PAUSING):
        move(session, job, State.CANCELLING, "Cancelling.")
    elif job.state != State.CANCELLING:
        raise _conflict(job, "cancelled")


def pause(session: Session, job: Job) -> None:
    if job.state == State.QUEUED:
        move(session, job, State.PAUSED, "Paused.")
    elif job.state == State.RUNNING:
        move(session, job, State.PAUSING, "Pausing.")
    elif job.state != State.PAUSING:
        raise _conflict(job, "paused")


def resume(session: Session, job: Job, message: str = "Queued to resume.") -> None:
    if job.state not in (State.PAUSED, State.FAILED, State.CANCELLED):
        raise _conflict(job, "resumed")
    if job.state != State.PAUSED:
        job.lost_attempts, job.run_seconds, job.error = 0, 0, None
    job.status_message = None
    move(session, job, State.QUEUED, message)


def succeed(session: Session, job: Job, message: str | None) -> None:
    job.status_message = message
    move(session, job, State.SUCCEEDED, "Succeeded.")


def fail(session: Session, job: Job, code: ErrorCode, message: str) -> None:
    if job.state == State.CANCELLING:
        release(session, job, message)
        return
    job.status_message, job.error = None, {"code": code, "message": message}
    move(session, job, State.FAILED, f"Failed ({code}): {message}")


def release(session: Session, job: Job, reason: str) -> None:
    """The attempt has ended short of the job's end, through no fault of the job."""
    job.status_message = None
    if job.state == State.CANCELLING:
        move(session, job, State.CANCELLED, "Cancelled.")
    elif job.state == State.PAUSING:
        move(session, job, State.PAUSED, "Paused.")
    else:
        move(session, job, State.QUEUED, f"Queued again: {reason}.")


def lose_attempt(session: Session, job: Job, cause: str) -> None:
    """After a fault of the machine. Only these count toward `max_attempts`."""
    cause = cause.removesuffix(".")
    job.lost_attempts += job.state == State.RUNNING
    if job.state == State.RUNNING and job.lost_attempts >= job.spec["max_attempts"]:
        message = f"{cause[0].upper()}{cause[1:]}, and max_attempts is {job.spec['max_attempts']}."
        fail(session, job, "worker_lost", message)
    else:
        release(session, job, cause)


def _conflict(job: Job, verb: str) -> Conflict:
    return Conflict(f"the job's state is {job.state}, so it cannot be {verb}")
