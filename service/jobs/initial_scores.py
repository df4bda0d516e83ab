"""A job's scores before its first step, beside those of its parent if it has one."""

from collections.abc import Mapping

from service.jobs.forks import EVAL_PREFIX
from service.models import Job, Json
from service.protocol import InitialScores, as_metric


def keep_initial_scores(job: Job, report: InitialScores) -> tuple[str, Json]:
    """Gives the message and data of their event."""
    own = {name: as_metric(score) for name, score in report.metrics.items()}
    parents = {name: as_metric(float(score)) for name, score in (job.parent_metrics or {}).items()}
    scores = {"metrics": own, "parent_metrics": parents}
    job.initial_scores = {"step": report.step, **scores}
    at = f"at checkpoint {job.pinned.get('init_checkpoint')}"
    beside = (
        f"The parent had {_summary(parents)} {at}, on its own validation rows."
        if parents
        else f"The parent has no scores {at}."
    )
    beside = f" {beside}" if job.init_job_id else ""
    return f"Before the first step: {_summary(own)}.{beside}", {**scores, "best": False}


def _summary(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name.removeprefix(EVAL_PREFIX)} {at:.4g}" for name, at in scores.items())
