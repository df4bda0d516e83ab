"""Which jobs are OpenAI's models, and how those are named."""

import re

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from service.errors import NotFound
from service.models import Job, State

FINE_TUNES: Select[Job] = (
    select(Job)
    .where(
        Job.spec["task"].as_string() == "language_modeling",
        Job.spec["model"]["type"].as_string() == "pretrained",
    )
    .order_by(Job.id.desc())
)
# The jobs whose start is their base model as it was published.
_PLAIN_STARTS = (
    FINE_TUNES.where(
        Job.spec["init"]["restore"].as_string().is_(None),
        Job.spec["data"]["chat_template"].as_string().is_(None),
        Job.spec["model"]["revision"].as_string().is_(None),
        func.coalesce(Job.spec["model"]["lora"]["base_type"].as_string(), "float32") == "float32",
        Job.state != State.FAILED,
    )
    .order_by(None)
    .order_by((Job.state == State.SUCCEEDED).desc(), Job.id.desc())
)
_NAME = re.compile(r"(job_[0-9a-f]+)(?::ckpt-step-([0-9]{1,9}))?")


def checkpoint_name(job_id: str, step: int) -> str:
    return f"{job_id}:ckpt-step-{step}"


def get_fine_tune(session: Session, job_id: str) -> Job:
    if job := session.scalar(FINE_TUNES.where(Job.id == job_id)):
        return job
    raise NotFound(f"there is no job {job_id} that fine-tunes a language model")


def fine_tuned(session: Session, name: str) -> tuple[Job, str | int] | None:
    """The job and its checkpoint; None if the name has another form."""
    if not (found := _NAME.fullmatch(name)):
        return None
    return get_fine_tune(session, found[1]), int(found[2]) if found[2] else "best"


def find_model(session: Session, name: str) -> tuple[Job, str | int]:
    """A Hugging Face id stands for the start of a job that fine-tunes it."""
    if found := fine_tuned(session, name):
        return found
    of_base = _PLAIN_STARTS.where(Job.spec["model"]["name"].as_string() == name)
    if job := session.scalar(of_base.limit(1)):
        return job, 0
    raise NotFound(f"there is no model {name}; give a job's fine_tuned_model, or its base")
