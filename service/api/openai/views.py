"""A job, its events and its checkpoints, as OpenAI's client reads them."""

import math
import time
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy.orm import Session

from service.api.openai.models import checkpoint_name
from service.api.openai.specs import default_rate
from service.jobs.views import event_id
from service.models import FINISHED, Checkpoint, Event, Job, JobData, Json, State
from service.specs.base import as_list

_STATUSES = {State.PAUSING: "paused", State.CANCELLING: "cancelled"}
_METRICS = {"loss": "train_loss", "eval/loss": "full_valid_loss"}


class FineTuningJob(BaseModel):
    id: str
    object: Literal["fine_tuning.job"] = "fine_tuning.job"
    created_at: int
    finished_at: int | None
    estimated_finish: int | None
    status: Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
    model: str
    fine_tuned_model: str | None
    training_file: str
    validation_file: str | None
    hyperparameters: Json
    method: Json
    seed: int
    trained_tokens: int | None
    error: Json | None
    metadata: dict[str, str]
    user_provided_suffix: str | None
    organization_id: str = "trainop"
    result_files: list[str] = []
    integrations: list[Json] = []


class FineTuningEvent(BaseModel):
    id: str
    object: Literal["fine_tuning.job.event"] = "fine_tuning.job.event"
    created_at: int
    level: Literal["info", "warn", "error"]
    message: str
    type: Literal["message", "metrics"]
    data: Json


class FineTuningCheckpoint(BaseModel):
    id: str
    object: Literal["fine_tuning.job.checkpoint"] = "fine_tuning.job.checkpoint"
    created_at: int
    fine_tuned_model_checkpoint: str
    fine_tuning_job_id: str
    step_number: int
    metrics: dict[str, float]


def view_fine_tune(session: Session, job: Job) -> FineTuningJob:
    spec, has_succeeded = job.spec, job.state == State.SUCCEEDED
    rate, usual = spec["schedule"].get("learning_rate"), default_rate(spec["model"])
    hyperparameters = {
        "batch_size": spec["train"]["batch_size"],
        "learning_rate_multiplier": round(rate / usual, 9) if rate else "auto",
        "n_epochs": spec["train"]["epochs"] or "auto",
    }
    is_timed = job.state == State.RUNNING and job.eta_seconds is not None
    finished_at = job.finished_at if job.state in FINISHED else None
    return FineTuningJob.model_validate(
        {
            "id": job.id,
            "created_at": int(job.created_at.timestamp()),
            "finished_at": finished_at and int(finished_at.timestamp()),
            "estimated_finish": int(time.time() + (job.eta_seconds or 0)) if is_timed else None,
            "status": _STATUSES.get(State(job.state), str(job.state)),
            "model": job.init_job_id or spec["model"]["name"],
            "fine_tuned_model": job.id if has_succeeded else None,
            "training_file": as_list(spec["data"]["train"])[0],
            "validation_file": next(iter(as_list(spec["data"]["validation"])), None),
            "hyperparameters": hyperparameters,
            "method": {"type": "supervised", "supervised": {"hyperparameters": hyperparameters}},
            "seed": spec["train"]["seed"],
            "trained_tokens": _trained_tokens(session, job) if has_succeeded else None,
            "error": job.error and job.error | {"param": None},
            "metadata": {label.key: label.value for label in job.labels},
            "user_provided_suffix": job.name,
        }
    )


def view_event(event: Event) -> FineTuningEvent:
    has_failed = event.type == "state" and event.data.get("to") == State.FAILED
    metrics = _metrics(event.data.get("metrics") or {})
    return FineTuningEvent(
        id=event_id(event),
        created_at=int(event.time.timestamp()),
        level="error" if has_failed else "warn" if event.type == "bad_step" else "info",
        message=event.message,
        type="metrics" if metrics else "message",
        data={"step": event.step, **metrics},
    )


def view_checkpoint(checkpoint: Checkpoint) -> FineTuningCheckpoint:
    name = checkpoint_name(checkpoint.job_id, checkpoint.step)
    return FineTuningCheckpoint(
        id=name,
        created_at=int(checkpoint.created_at.timestamp()),
        fine_tuned_model_checkpoint=name,
        fine_tuning_job_id=checkpoint.job_id,
        step_number=checkpoint.step,
        metrics={"step": checkpoint.step, **_metrics(checkpoint.metrics)},
    )


def _metrics(ours: dict[str, Any]) -> dict[str, float]:
    values = {theirs: float(ours.get(name, math.nan)) for name, theirs in _METRICS.items()}
    values["valid_loss"] = values["full_valid_loss"]
    return {name: value for name, value in values.items() if math.isfinite(value)}


def _trained_tokens(session: Session, job: Job) -> int | None:
    """Prompts included, as OpenAI counts them. It is an estimate for part of an epoch."""
    data = session.get(JobData, job.id)
    if not (data and (dialogues := data.description.get("dialogues"))):
        return None
    steps_per_epoch = math.ceil(data.description["rows"]["train"] / job.spec["train"]["batch_size"])
    return int(dialogues["counts"]["train"]["tokens"] * job.step // steps_per_epoch)
