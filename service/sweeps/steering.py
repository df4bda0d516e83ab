"""What users do to a sweep. The scheduler then brings its trials into line."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from service.context import Context
from service.errors import Conflict, NotFound
from service.jobs import states
from service.jobs.full_disk import write_despite_full_disk
from service.jobs.submission import delete_job
from service.models import FINISHED, File, Job, Prediction, State, Sweep, SweepFile, Trial
from service.models.database import after_commit
from service.models.sweeps import SWEEP_LOCK
from service.specs.faults import listing, refuse
from service.storage.keys import sweep_key
from service.sweeps.spec import SweepSpec

JOBS_DELETED_AT_ONCE = 50


def get_sweep(session: Session, sweep_id: str, *, lock: bool = False) -> Sweep:
    if sweep := session.get(Sweep, sweep_id, with_for_update=SWEEP_LOCK if lock else None):
        return sweep
    raise NotFound(f"there is no sweep {sweep_id}")


def pause(session: Session, sweep: Sweep) -> None:
    if sweep.state not in (State.QUEUED, State.RUNNING, State.PAUSING):
        raise _conflict(sweep, "paused")
    _move(sweep, State.PAUSING)


def cancel(session: Session, sweep: Sweep) -> None:
    if sweep.state in FINISHED:
        raise _conflict(sweep, "cancelled")
    _move(sweep, State.CANCELLING)


def resume(session: Session, sweep: Sweep) -> None:
    """After a failure, the trials that failed are tried again, unless they diverged."""
    if sweep.state not in (State.PAUSED, State.FAILED, State.CANCELLED):
        raise _conflict(sweep, "resumed")
    if sweep.state == State.FAILED:
        sweep.was_resumed_after_failure = True
        failed = (Trial.sweep_id == sweep.id, Trial.state == State.FAILED, Trial.is_valid)
        may_pass = Trial.error["code"].as_string() != "diverged"
        session.execute(update(Trial).where(*failed, may_pass).values(is_held=True))
    _reopen(session, sweep)


def add_trials(session: Session, sweep: Sweep, trials: int) -> None:
    """A sweep that has succeeded runs again. One that is stopped waits to be resumed."""
    spec = SweepSpec.model_validate(sweep.spec)
    if trials < spec.trials:
        raise refuse("trials", f"cannot be lowered from {spec.trials:,}; cancel the sweep instead")
    if spec.sampler == "grid" and trials > spec.grid_size:
        raise refuse("trials", f"the grid has only {spec.grid_size:,} points")
    if trials > spec.trials:
        sweep.spec = sweep.spec | {"trials": trials}
        sweep.version, sweep.seen_changes = sweep.version + 1, None
        if sweep.state == State.SUCCEEDED:
            _reopen(session, sweep)


def delete_sweep(context: Context, sweep_id: str, by: str | None) -> None:
    """With its trials' jobs, a few at a time. If that is cut short, it can be asked for again."""

    def delete_some(session: Session) -> bool:
        sweep = get_sweep(session, sweep_id, lock=True)
        _check_is_unused(session, sweep)
        some = select(Job.id).where(Job.sweep_id == sweep_id).limit(JOBS_DELETED_AT_ONCE)
        for job_id in (job_ids := session.scalars(some).all()):
            if (job := states.get_job(session, job_id, lock=True)).state == State.PAUSED:
                states.cancel(session, job)
            delete_job(session, context, job)
        if not job_ids:
            session.delete(sweep)
            after_commit(session, lambda: context.storage.remove(sweep_key(sweep_id)))
        return bool(job_ids)

    while write_despite_full_disk(context, by, delete_some, deletes=True):
        pass


def _check_is_unused(session: Session, sweep: Sweep) -> None:
    if sweep.state not in FINISHED:
        raise Conflict(f"the sweep's state is {sweep.state}: cancel it first")
    own = select(Job.id).where(Job.sweep_id == sweep.id)
    is_busy_trial = (Job.sweep_id == sweep.id) & (Job.state != State.PAUSED)
    users = select(Job.id).where(
        Job.state.not_in(FINISHED), is_busy_trial | Job.init_job_id.in_(own)
    )
    predictions = select(Prediction.id).where(
        Prediction.state.not_in(FINISHED), Prediction.job_id.in_(own)
    )
    if ids := session.scalars(users.union(predictions)).all():
        raise Conflict(f"{listing(ids)} is or needs a trial of this sweep, and has not finished")


def _reopen(session: Session, sweep: Sweep) -> None:
    named = select(SweepFile.file_id).where(SweepFile.sweep_id == sweep.id)
    held = session.scalars(select(File.id).where(File.id.in_(named)).with_for_update(read=True))
    if gone := set(session.scalars(named)) - set(held):
        raise Conflict(f"{listing(sorted(gone))} has been deleted, so the sweep cannot go on")
    _move(sweep, State.RUNNING if sweep.started_at else State.QUEUED)
    sweep.error = sweep.finished_at = None


def _move(sweep: Sweep, state: State) -> None:
    sweep.state, sweep.status_message = state, None
    sweep.version, sweep.seen_changes = sweep.version + 1, None


def _conflict(sweep: Sweep, verb: str) -> Conflict:
    return Conflict(f"the sweep's state is {sweep.state}, so it cannot be {verb}")
