"""A job that starts from another: finding that parent, and comparing the two."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy.orm import Session

from service.errors import NotFound
from service.job_spec.spec import JobSpec
from service.jobs.checkpoints import find_checkpoint
from service.jobs.listing import Search, newest
from service.models import Checkpoint, Job, Json
from service.specs.faults import refuse
from service.specs.init import Init

MAX_NAMESAKES_LISTED = 10
EVAL_PREFIX = "eval/"


class Fork(NamedTuple):
    parent: Job
    checkpoint: Checkpoint

    def warnings(self, spec: JobSpec) -> Iterator[str]:
        factors = {"an adjustment": self._adjusted_scale(), "rollbacks": self._rollback_scale()}
        scale, rate = math.prod(factors.values()), self.parent.spec["schedule"].get("learning_rate")
        if math.isclose(scale, 1):
            return
        advice = f"multiply the schedule's rates by {scale:.6g}"
        if rate is not None:
            own_rate = getattr(spec.schedule, "learning_rate", math.nan)
            if math.isclose(own_rate, rate * scale, rel_tol=1e-3):
                return
            advice = f"set schedule.learning_rate to {rate * scale:.6g}"
        causes = " and ".join(cause for cause, factor in factors.items() if factor != 1)
        yield (
            f"At checkpoint {self.checkpoint.step}, {causes} had scaled the learning rate of "
            f"init.job by {scale:.6g}, and this job does not inherit that. To keep it, {advice}, "
            f"or adjust this job's learning_rate_scale to {scale:.6g}."
        )

    def _adjusted_scale(self) -> float:
        """One that no trainer has taken up yet would begin after the parent's last step."""
        scale, step = 1.0, self.checkpoint.step
        for each in self.parent.adjustments:
            first_step = self.parent.step if each["step"] is None else each["step"]
            if each["learning_rate_scale"] is not None and first_step <= step:
                scale = each["learning_rate_scale"]
        return scale

    def _rollback_scale(self) -> float:
        held = [each for each in self.parent.rollbacks if each["step"] < self.checkpoint.step]
        return float(held[-1]["learning_rate_scale"]) if held else 1.0


def parent_metrics(checkpoint: Checkpoint) -> Json:
    """Empty if the parent was not evaluated at that step."""
    return {name: at for name, at in checkpoint.metrics.items() if name.startswith(EVAL_PREFIX)}


def find_fork(session: Session, init: Init) -> Fork:
    """Raises `InvalidSpec`."""
    assert init.job
    parent = session.get(Job, init.job) or _only_job_named(session, init.job)
    try:
        return Fork(parent, find_checkpoint(session, parent, init.checkpoint))
    except NotFound as error:
        raise refuse("init.checkpoint", str(error)) from None


def _only_job_named(session: Session, name: str) -> Job:
    jobs = newest(session, Search(name=name), None, MAX_NAMESAKES_LISTED + 1)
    if not jobs:
        raise refuse("init.job", f"there is no job {name}, by id or by name")
    if len(jobs) > 1:
        ids = ", ".join(f"{job.id} ({job.state})" for job in jobs[:MAX_NAMESAKES_LISTED])
        older = " and older ones" * (len(jobs) > MAX_NAMESAKES_LISTED)
        raise refuse("init.job", f'several jobs are named "{name}"; give an id: {ids}{older}')
    return jobs[0]
