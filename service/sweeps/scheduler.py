"""Moving sweeps on. Any number of schedulers may do so, at any time, and with the same outcome."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from service.context import Context
from service.errors import Conflict
from service.jobs import states
from service.jobs.creation import create_jobs
from service.models import FINISHED, Job, Json, State, Sweep, Trial, now
from service.models.database import UNAVAILABLE, after_commit
from service.models.sweeps import SWEEP_LOCK
from service.specs.faults import InvalidSpec
from service.storage import StorageError
from service.storage.keys import job_key
from service.sweeps.decisions import Decision, as_value, decide, failing, first_results
from service.sweeps.halving import TrialFacts
from service.sweeps.sampling import Observation, draw, scores_needed
from service.sweeps.sources import SweepSources
from service.sweeps.spec import SweepSpec
from service.sweeps.trials import NewTrial, prepare_trial
from service.sweeps.views import describe_end, summarise
from service.webhooks import deliveries

logger = logging.getLogger(__name__)

# For one turn, as other sweeps wait meanwhile.
MAX_DRAWING_SECONDS = 1
UNDER_WAY = (State.QUEUED, State.RUNNING, State.PAUSING, State.CANCELLING)

_CHANGES = (
    select(func.coalesce(func.sum(Trial.changes), 0))
    .where(Trial.sweep_id == Sweep.id)
    .scalar_subquery()
)
_DUE = select(Sweep.id).where(
    Sweep.state.in_(UNDER_WAY), Sweep.seen_changes.is_distinct_from(_CHANGES)
)


class Scheduler:
    def __init__(self, context: Context, poll_seconds: float) -> None:
        self._context, self._poll, self._woken = context, poll_seconds, threading.Event()

    def wake(self, _message: object = None) -> None:
        self._woken.set()

    def run(self, stop: threading.Event) -> None:
        """To end it at once, set `stop` and wake it."""
        while not stop.is_set():
            self._woken.clear()
            if not self.advance_all():
                self._woken.wait(self._poll)

    def advance_all(self) -> bool:
        """Whether one of them may have more to do."""
        try:
            due = self._context.database.ask(_DUE)
            return sum(self._advance(sweep_id) for (sweep_id,) in due) > 0
        except UNAVAILABLE:
            return False

    def _advance(self, sweep_id: str) -> bool:
        try:
            return advance(self._context, sweep_id)
        except UNAVAILABLE:
            raise
        except (StorageError, OSError) as error:
            logger.warning("%s waits for its storage: %s", sweep_id, error)
        except Exception:
            logger.exception("%s could not be moved on", sweep_id)
        return False


def advance(context: Context, sweep_id: str) -> bool:
    """Decides without a lock, as drawing takes time. Gives whether there may be more to do."""
    with context.database.read() as session:
        sweep = session.get(Sweep, sweep_id, options=[undefer(Sweep.sources)])
        if sweep is None or sweep.state not in UNDER_WAY:
            return False
        own, spec = Trial.sweep_id == sweep_id, SweepSpec.model_validate(sweep.spec)
        columns = (getattr(Trial, name) for name in TrialFacts._fields)
        rows = session.execute(
            select(Trial.changes, *columns).where(own).order_by(Trial.number)
        ).all()
        trials, changes = [TrialFacts(*row[1:]) for row in rows], sum(row[0] for row in rows)
        decision, params = decide(sweep, spec, trials), []
        if decision.draw and scores_needed(spec, decision.draw[-1]):
            params = list(session.scalars(select(Trial.params).where(own).order_by(Trial.number)))
    new: list[NewTrial] = []
    try:
        new += _drawn(context, sweep, spec, trials, params, decision)
        is_done = _commit(context, sweep, decision, new, changes)
    except (InvalidSpec, Conflict) as error:
        # A file, or the sweep's copy of a checkpoint, is gone.
        failure = failing(sweep, trials, {"code": "invalid_data", "message": f"{error}."})
        _commit(context, sweep, failure, [], changes)
        is_done = False
    if not is_done:
        context.storage.remove(
            *(job_key(each.job.job.id) for each in new if each.job and each.job.job.init_job_id)
        )
    return decision.changes_trials or not is_done


def _drawn(
    context: Context,
    sweep: Sweep,
    spec: SweepSpec,
    trials: Sequence[TrialFacts],
    params: list[Json],
    decision: Decision,
) -> Iterator[NewTrial]:
    if not decision.draw:
        return
    values = [as_value(each) for each in first_results(spec, sweep.mode, trials)]
    sources = SweepSources.model_validate(sweep.sources)
    deadline = time.monotonic() + MAX_DRAWING_SECONDS
    for number in decision.draw:
        history = []
        if seen := scores_needed(spec, number):
            history = [
                Observation(each, values[at] if at < seen else None)
                for at, each in enumerate(params)
            ]
        params.append(drawn := draw(spec, number, history))
        yield prepare_trial(context, sweep, spec, sources, number, drawn, decision.rung)
        if time.monotonic() > deadline:
            break


def _commit(
    context: Context, seen: Sweep, decision: Decision, new: list[NewTrial], changes: int
) -> bool:
    """False if the sweep has changed since it was `seen`."""
    with context.database.write() as session:
        sweep = session.get(Sweep, seen.id, with_for_update=SWEEP_LOCK)
        if sweep is None or sweep.version != seen.version:
            return False
        sweep.version += 1
        sweep.seen_changes = None if decision.changes_trials else changes
        if jobs := [each.job for each in new if each.job]:
            create_jobs(session, jobs)
        session.add_all(each.trial for each in new)
        _steer_trials(session, decision)
        _set_state(context, session, sweep, decision)
    return True


def _steer_trials(session: Session, decision: Decision) -> None:
    for trial in decision.queue:
        if job := _locked(session, trial):
            job.pause_at, job.lost_attempts = None if trial.is_revived else decision.rung, 0
            goal = f"the rung of step {job.pause_at:,}" if job.pause_at else "its end"
            states.resume(session, job, f"Queued by its sweep, to train to {goal}.")
            session.get_one(Trial, (job.sweep_id, trial.number)).is_revived = trial.is_revived
    for trial in decision.pause:
        if job := _locked(session, trial):
            states.pause(session, job)
            _hold(session, job, trial)
    for trial, reason in decision.cancel:
        if job := _locked(session, trial):
            states.cancel(session, job, reason)
            _hold(session, job, trial)


def _locked(session: Session, trial: TrialFacts) -> Job | None:
    """None if it has changed since the decision, so that the next one must tell."""
    job = session.get(Job, trial.job_id, with_for_update=True)
    return job if job and job.state == trial.state else None


def _hold(session: Session, job: Job, trial: TrialFacts) -> None:
    """If a user resumes it, it runs to its end."""
    job.pause_at = None
    session.get_one(Trial, (job.sweep_id, trial.number)).is_held = True


def _set_state(context: Context, session: Session, sweep: Sweep, decision: Decision) -> None:
    sweep.state, sweep.status_message, sweep.error = (
        decision.state,
        decision.status_message,
        decision.error,
    )
    if sweep.state == State.RUNNING:
        sweep.started_at = sweep.started_at or now()
    if sweep.state in FINISHED:
        sweep.finished_at = now()
        view = summarise(session, sweep)
        text = describe_end(view)
        after_commit(session, lambda: logger.info("%s: %s", view.id, text))
        if deliveries.record_sweep(session, text, view.model_dump()):
            after_commit(session, context.dispatcher.wake_for_delivery)
