"""Making a trial's job, and keeping the trial in step with it."""

import math
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from service.context import Context
from service.job_spec.parsing import parse_spec
from service.jobs.creation import NewJob, new_job
from service.jobs.states import storable
from service.models import ACTIVE, FINISHED, Checkpoint, Event, Job, Json, State, Sweep, Trial
from service.specs.faults import InvalidSpec, refuse
from service.sweeps.paths import with_params
from service.sweeps.sources import SweepSources
from service.sweeps.spec import SweepSpec

MAX_NAME_LENGTH = 990


class NewTrial(NamedTuple):
    trial: Trial
    job: NewJob | None


def prepare_trial(
    context: Context,
    sweep: Sweep,
    spec: SweepSpec,
    sources: SweepSources,
    number: int,
    params: Json,
    pause_at: int | None,
) -> NewTrial:
    """Params that give no valid spec give a trial that has failed."""
    trial = Trial(sweep_id=sweep.id, number=number, params=params)
    try:
        document = with_params(spec.job, params)
        document["name"] = f"{(sweep.name or sweep.id)[:MAX_NAME_LENGTH]}-{number}"
        checked, warnings = parse_spec(document)
        evaluation = checked.evaluation
        if not checked.data.evaluates or (evaluation.metric, evaluation.mode) != (
            sweep.metric,
            sweep.mode,
        ):
            raise refuse("evaluation.metric", f"the sweep ranks its trials by {sweep.metric}")
        stored, files, start = sources.resolve(checked)
    except InvalidSpec as error:
        trial.state, trial.is_valid = State.FAILED, False
        trial.error = {"code": "invalid_spec", "message": storable(str(error))}
        return NewTrial(trial, None)
    new = new_job(
        context,
        stored,
        files,
        start,
        submitted_spec=document,
        spec_warnings=warnings,
        created_by=sweep.created_by,
        sweep_id=sweep.id,
        rungs=[{"step": step} for step in spec.rungs],
        pause_at=pause_at,
    )
    trial.job_id, trial.state, trial.is_valid = new.job.id, State.QUEUED, True
    return NewTrial(trial, new)


def follow_job(session: Session, event: Event) -> bool:
    """After a change of its job's state. Gives whether the sweep may now have something to do.

    It must not lock the sweep: the scheduler does that first, and then locks jobs.
    """
    job = session.get_one(Job, event.job_id)
    trial = session.scalars(select(Trial).where(Trial.job_id == job.id)).one()
    trial.state, trial.step, trial.error = job.state, job.step, job.error
    trial.status_message = job.status_message if job.state not in ACTIVE else None
    trial.rung_scores = [each for each in job.rungs if "score" in each]
    trial.changes += 1
    if job.state == State.QUEUED and session.get_one(Sweep, trial.sweep_id).state in FINISHED:
        job.pause_at = None
    trial.is_revived |= job.state == State.QUEUED and trial.is_held
    if job.state == State.PAUSED and event.data["from"] == State.RUNNING:
        trial.is_held = True
    elif job.state != State.PAUSED and event.data["from"] != State.CANCELLING:
        # This may be a user's doing. If it is the sweep's, the scheduler says so afterwards.
        trial.is_held = False
    if job.state == State.SUCCEEDED and job.best:
        best = session.get(Checkpoint, (job.id, job.best["step"]))
        loss = float(best.metrics.get("eval/loss", math.nan)) if best else math.nan
        trial.score, trial.loss = job.best["value"], loss if math.isfinite(loss) else None
    return job.state not in (State.QUEUED, State.PAUSING, State.CANCELLING)
