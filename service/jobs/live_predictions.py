"""Asking the worker that keeps a job's model loaded. Nothing here writes to the database."""

import hashlib
import time
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from service.context import Context
from service.errors import Conflict, Unavailable
from service.jobs.checkpoints import find_checkpoint
from service.jobs.states import get_job
from service.messaging.rpc import NoReply
from service.models import Checkpoint, Job, Worker
from service.protocol import REPORTS, Failed, Generate, Question, Record, Report
from service.scheduling.fleet import IS_AVAILABLE
from service.specs.faults import InvalidSpec
from service.tasks import TASKS

ANSWER_SECONDS = 60
"""For all of a request, the loading of its model included."""
START = "start"
"""In place of a key, for a language model before its training."""
ROUNDS = 3
RETRY_SECONDS = 0.5
_GRACE_SECONDS = 5

_WORKERS = select(Worker.id, Worker.pool).where(IS_AVAILABLE)


class Call(Record):
    job_id: str
    step: int
    key: str
    """The checkpoint's. No other ever has it, so a loaded model cannot be stale. Or `START`."""
    question: Question | None
    """None asks which columns the model reads."""


def ask(
    context: Context, job_id: str, name: str | int, question: Question | None
) -> tuple[int, Report]:
    """The checkpoint's step and the trainer's answer, which without a question is `Loaded`."""
    deadline, failed = time.monotonic() + ANSWER_SECONDS + _GRACE_SECONDS, None
    cause = "no worker is running, and predictions need one"
    for round_ in range(ROUNDS):
        checkpoint, workers = _find(context, job_id, name, isinstance(question, Generate))
        if failed and failed[0] == checkpoint.key:
            raise Conflict(f"checkpoint {checkpoint.step} cannot predict: {failed[1]}")
        call = Call(job_id=job_id, step=checkpoint.step, key=checkpoint.key, question=question)
        for worker_id in workers:
            check = partial(_check, context, worker_id, deadline)
            try:
                reply = context.rpc.call(worker_id, call.model_dump_json().encode(), check)
            except NoReply as error:
                cause = f"no worker answered: {error}"
                continue
            match answer := REPORTS.validate_json(reply):
                case Failed(code="invalid_data", faults=faults) if faults:
                    raise InvalidSpec(faults)
                case Failed(code="worker_lost"):
                    cause = answer.message
                case Failed(code="timeout" | "out_of_memory"):
                    raise Unavailable(answer.message)
                case Failed():
                    # Its job may have pruned or voided it just now.
                    failed, cause = (checkpoint.key, answer.message), answer.message
                    break
                case _:
                    return checkpoint.step, answer
        else:
            if round_ + 1 < ROUNDS and time.monotonic() < deadline:
                time.sleep(RETRY_SECONDS)
        if time.monotonic() > deadline:
            break
    raise Unavailable(cause)


def _find(
    context: Context, job_id: str, name: str | int, generates: bool
) -> tuple[Checkpoint, list[str]]:
    """With the workers to ask, in order."""
    with context.database.read() as session:
        job = get_job(session, job_id)
        task = TASKS[job.spec["task"]]
        if generates and not task.generates:
            raise Conflict(f"a job of {task.name} generates no text; it predicts")
        if task.why_no_predictions and not generates:
            raise Conflict(task.why_no_predictions)
        if generates and name == 0:
            return Checkpoint(step=0, key=START), _workers_for(session, job)
        return find_checkpoint(session, job, name), _workers_for(session, job)


def _workers_for(session: Session, job: Job) -> list[str]:
    """By rendezvous hashing, so that every API process asks the same worker first.

    Those of the job's pool go first, as they have its plugin and can read its files.
    """
    pool = job.spec.get("resources", {}).get("pool")

    def rank(worker_id: str, its_pool: str | None) -> tuple[bool, bytes]:
        return its_pool != pool, hashlib.blake2b(f"{job.id} {worker_id}".encode()).digest()

    workers = session.connection().execute(_WORKERS)
    return [row.id for row in sorted(workers, key=lambda row: rank(*row))]


def _check(context: Context, worker_id: str, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Unavailable(f"no worker answered within the limit of {ANSWER_SECONDS} seconds")
    if not context.database.ask(_WORKERS.where(Worker.id == worker_id)):
        raise NoReply("the worker has stopped")
