"""A sweep as clients see it."""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from service.jobs.views import JobError, View
from service.models import FINISHED, Job, Json, State, Sweep, Trial


class RungScore(View):
    step: int
    score: float | None
    """The best up to that step."""


class TrialView(View):
    number: int
    job: str | None
    """Null if its params gave no valid spec, or its job was deleted."""
    params: Json
    state: State
    step: int
    score: float | None
    """Its best so far. Null for one that has failed."""
    rungs: list[RungScore]
    status_message: str | None
    error: JobError | None


class BestTrial(View):
    number: int
    job: str | None
    params: Json
    score: float


class SweepSummary(View):
    id: str
    name: str | None
    labels: dict[str, str]
    """Those of its job."""
    state: State
    status_message: str | None
    spec: Json
    metric: str
    mode: str
    counts: dict[str, int]
    """Of the trials that have been drawn, by their states."""
    best: BestTrial | None
    """Of the trials that have succeeded."""
    warnings: list[str]
    error: JobError | None
    created_by: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class SweepView(SweepSummary):
    trials: list[TrialView]


def summarise(session: Session, sweep: Sweep) -> SweepSummary:
    own = Trial.sweep_id == sweep.id
    counts = session.execute(select(Trial.state, func.count()).where(own).group_by(Trial.state))
    order = Trial.score if sweep.mode == "min" else Trial.score.desc()
    scored = select(Trial).where(own, Trial.state == State.SUCCEEDED, Trial.score.is_not(None))
    best = session.scalar(scored.order_by(order, Trial.loss.nulls_last(), Trial.number).limit(1))
    derived = {
        "labels": sweep.spec["job"].get("labels") or {},
        "counts": dict(counts.all()),
        "best": best
        and {"number": best.number, "job": best.job_id, "params": best.params, "score": best.score},
    }
    stored = {
        name: getattr(sweep, name) for name in SweepSummary.model_fields if name not in derived
    }
    return SweepSummary.model_validate(stored | derived)


def view_sweep(session: Session, sweep: Sweep) -> Json:
    """As a `SweepView`. Thousands of trials are quicker without one."""
    own, is_live = Trial.sweep_id == sweep.id, Trial.state.not_in([State.PAUSED, *FINISHED])
    live = select(Trial.number, Job.step, Job.best, Job.rungs).join(Job).where(own, is_live)
    running = {row.number: row for row in session.execute(live)}
    trials = []
    for trial in session.execute(
        select(*Trial.__table__.columns).where(own).order_by(Trial.number)
    ):
        job = running.get(trial.number)
        rungs = [each for each in (job.rungs if job else trial.rung_scores) if "score" in each]
        scores = [
            trial.score,
            job and job.best and job.best["value"],
            *(each["score"] for each in rungs[-1:]),
        ]
        so_far = (min if sweep.mode == "min" else max)(
            (s for s in scores if s is not None), default=None
        )
        trials.append(
            {
                "number": trial.number,
                "job": trial.job_id,
                "params": trial.params,
                "state": trial.state,
                "step": job.step if job else trial.step,
                "score": trial.score if trial.state in (State.SUCCEEDED, State.FAILED) else so_far,
                "rungs": [{"step": each["step"], "score": each["score"]} for each in rungs],
                "status_message": trial.status_message,
                "error": trial.error,
            }
        )
    return summarise(session, sweep).model_dump() | {"trials": trials}


def describe_end(sweep: SweepSummary) -> str:
    text = (
        f"Failed ({sweep.error.code}): {sweep.error.message}"
        if sweep.error
        else f"{sweep.state.title()}."
    )
    if best := sweep.best:
        text += (
            f" The best {sweep.metric} is {best.score:.4g}, of trial {best.number} ({best.job})."
        )
    return text
