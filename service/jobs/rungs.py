"""A job that is a sweep's trial is scored at the sweep's rungs, and may have to wait at one."""

from sqlalchemy.orm import Session

from service.jobs import states
from service.models import Job, State
from service.protocol import RungScored


def record_score(session: Session, job: Job, scored: RungScored) -> None:
    """A rung is scored when the job first reaches it, whatever it may roll back later."""
    data, metric = {"score": scored.score, "loss": scored.loss}, job.spec["evaluation"]["metric"]
    job.rungs = [data | each if each["step"] == scored.step else each for each in job.rungs]
    score = "not finite" if scored.score is None else f"{scored.score:.4g}"
    message = f"At the rung of step {scored.step:,}, the best {metric} so far is {score}."
    states.add_event(session, job, "rung", scored.step, message, data)


def is_to_wait(job: Job) -> bool:
    is_scored = any(each["step"] == job.pause_at and "score" in each for each in job.rungs)
    return is_scored and job.state == State.RUNNING


def wait(session: Session, job: Job) -> None:
    """If a user resumes it, it runs to its end."""
    step, job.pause_at = job.pause_at, None
    job.status_message = f"waits at the rung of step {step:,} for the sweep's other trials"
    states.move(session, job, State.PAUSED, f"Paused at the rung of step {step:,}.")
