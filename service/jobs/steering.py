"""Changing a job after its submission."""

from typing import Annotated

from pydantic import Field, ValidationError
from sqlalchemy.orm import Session

from service.errors import Conflict
from service.job_spec.rules import faults_between
from service.job_spec.spec import JobSpec, LabelText
from service.jobs.states import add_event
from service.jobs.views import current_settings
from service.models import ACTIVE, Job, Json, Label, State, now
from service.protocol import Adjustment
from service.scheduling.requirements import Requirements
from service.specs.base import Integer, JsonObject, Name, NonNegative, Section, faults_of
from service.specs.faults import InvalidSpec
from service.specs.gradients import Clip
from service.specs.resources import Resources
from service.usage.attempts import relabel

MAX_ADJUSTMENTS = 1000


class Change(Section):
    """Fields that are left out stay as they are."""

    name: Name | None = None
    priority: Integer = 0
    labels: dict[LabelText, LabelText | None] = {}
    """Merged with the job's; null removes a label."""
    learning_rate_scale: Annotated[NonNegative, Field(examples=[0.5])] = 1
    """Multiplies the schedule's rate, in place of any earlier scale."""
    clip: Annotated[JsonObject | None, Field(examples=[{"global_norm": 0.5}])] = None
    """Merged with the job's; null removes a field, or the whole clip."""
    resources: Annotated[JsonObject, Field(examples=[{"device": "gpu", "count": 2}])] = {}
    """Merged with the job's; null restores a default. Not while the job runs."""


def change_job(session: Session, job: Job, change: Change) -> None:
    """Raises `InvalidSpec` or `Conflict`."""
    given = {name: getattr(change, name) for name in change.model_fields_set}
    steered = given.keys() & {"learning_rate_scale", "clip"}
    if job.state == State.SUCCEEDED and (steered or "resources" in given):
        raise Conflict("the job has succeeded; to train on, start another from it with init.job")
    if job.state in ACTIVE and "resources" in given:
        raise Conflict(f"the job's state is {job.state}: pause it to change its resources")

    before = current_settings(job)
    sections = {name: value for name, value in given.items() if name in ("name", "priority")}
    if "labels" in given:
        labels = job.spec["labels"] | change.labels
        sections["labels"] = {key: value for key, value in labels.items() if value is not None}
    if "resources" in given:
        sections["resources"] = _merged(job.spec.get("resources", {}), change.resources, Resources)
    if "clip" in given:
        sections["clip"] = {} if change.clip is None else _merged_clip(before["clip"], change.clip)
    checked = _checked(job.spec | sections).model_dump(mode="json")

    written = {name: checked[name] for name in sections if name != "clip"}
    if new := {name: value for name, value in written.items() if value != job.spec.get(name)}:
        add_event(session, job, "changed", job.step, f"Changed the {', '.join(sorted(new))}.", new)
    job.spec = job.spec | written
    job.name, job.priority, job.updated_at = checked["name"], checked["priority"], now()
    if "labels" in given:
        job.labels = [Label(key=key, value=value) for key, value in checked["labels"].items()]
        relabel(session, job)
    if "resources" in given:
        if "device" in change.resources:
            job.pinned = {name: value for name, value in job.pinned.items() if name != "device"}
        job.needs = Requirements.of(job.spec, job.pinned).text
    wanted = {"learning_rate_scale": change.learning_rate_scale, "clip": checked["clip"]}
    changed = {
        name for name in steered if wanted[name] != before[name] or _may_begin_later(job, name)
    }
    if changed:
        _journal(job, {name: wanted[name] for name in changed}, session.info["by"])


def begin_adjustment(session: Session, job: Job, number: int, step: int) -> None:
    """Fixes an adjustment's first step."""
    adjustment: Json = job.adjustments[number - 1] | {"step": step}
    job.adjustments = [adjustment if each["number"] == number else each for each in job.adjustments]
    parts = []
    if (scale := adjustment["learning_rate_scale"]) is not None:
        parts.append(f"the rate is scaled by {scale:g}")
    if (clip := adjustment["clip"]) is not None:
        limits = ", ".join(_shown(name, limit) for name, limit in clip.items() if limit)
        parts.append(f"the clip is {limits}" if limits else "gradients are not clipped")
    data = {key: value for key, value in adjustment.items() if value is not None and key != "step"}
    by, message = data.pop("by", None), f"From step {step}, {' and '.join(parts)}."
    add_event(session, job, "adjusted", step, message, data).by = by


def _shown(name: str, limit: bool | float | list[float]) -> str:
    if isinstance(limit, list):
        return f"{name} {limit[0]:g} to {limit[1]:g}"
    return name if limit is True else f"{name} {limit:g}"


def _may_begin_later(job: Job, name: str) -> bool:
    """Whether the job may go on from before the step at which its present value began."""
    steps = [each["step"] for each in job.adjustments if each[name] is not None]
    return bool(steps and steps[-1] and (job.state not in ACTIVE or steps[-1] > job.step + 1))


def _journal(job: Job, changed: Json, by: str | None) -> None:
    if len(job.adjustments) >= MAX_ADJUSTMENTS:
        raise Conflict(f"the job has had {MAX_ADJUSTMENTS} adjustments, which is the limit")
    adjustment = Adjustment(number=len(job.adjustments) + 1, by=by, **changed)
    job.adjustments = [*job.adjustments, adjustment.model_dump(mode="json")]


def _merged(old: Json, new: Json, section: type[Section]) -> Json:
    """A misspelt field stays even if it is null, so that it is refused."""
    return {k: v for k, v in (old | new).items() if v is not None or k not in section.model_fields}


def _merged_clip(old: Json, new: Json) -> Json:
    if new.get("norm") is not None or new.get("global_norm") is not None:
        old = old | {"norm": None, "global_norm": None}
    return _merged(old, new, Clip)


def _checked(document: Json) -> JobSpec:
    try:
        spec = JobSpec.model_validate(document)
    except ValidationError as error:
        raise InvalidSpec(faults_of(error)) from None
    if faults := list(faults_between(dict(spec))):
        raise InvalidSpec(faults)
    return spec
