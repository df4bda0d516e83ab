"""From a user's document to a spec with every default filled in."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from service.job_spec.recipes.expansion import expand_recipe
from service.job_spec.rules import faults_between
from service.job_spec.spec import JobSpec, section_adapter
from service.networks import MODELS
from service.optimizers.groups import with_inherited_optimizers
from service.specs.base import checks_between_fields, faults_of
from service.specs.faults import Fault, InvalidSpec, refuse
from service.tasks import MODES, TASKS
from service.tasks.spec import TaskSpec


class ParsedSpec(NamedTuple):
    spec: JobSpec
    warnings: list[str]


def parse_spec(document: object) -> ParsedSpec:
    """Raises `InvalidSpec` with every fault that the document alone can show."""
    if not isinstance(document, dict):
        raise refuse("spec", "should be a mapping with task, model, data and train")
    expansion = expand_recipe(document)
    # In YAML a section with nothing under it is null.
    fields = {key: value for key, value in expansion.fields.items() if value is not None}
    faults = _fill_dependent_defaults(fields)
    try:
        spec = JobSpec.model_validate(fields)
    except ValidationError as error:
        sections = _valid_sections(fields)
        faults = [*faults_of(error), *faults, *faults_between(sections)]
        raise InvalidSpec(expansion.explain(faults), sections) from None
    sections = dict(spec)
    if faults := list(expansion.explain([*faults, *faults_between(sections)])):
        raise InvalidSpec(faults, sections)
    return ParsedSpec(spec, expansion.warnings)


def faults_of_single_fields(document: dict[str, Any]) -> list[Fault]:
    """Those that no other field's value could mend, unless it is a `type`."""
    expansion = expand_recipe(document)
    fields = {key: value for key, value in expansion.fields.items() if value is not None}
    _fill_dependent_defaults(fields)
    before = checks_between_fields.set(False)
    try:
        JobSpec.model_validate(fields)
    except ValidationError as error:
        return list(expansion.explain(faults_of(error)))
    finally:
        checks_between_fields.reset(before)
    return expansion.faults


def _fill_dependent_defaults(fields: dict[str, Any]) -> list[Fault]:
    """Fills in the defaults that depend on another section, or says which cannot be."""
    fields.setdefault("train", {})
    _fill_rate(fields)
    if "groups" in fields:
        fields["groups"] = with_inherited_optimizers(fields["groups"], fields.get("optimizer", {}))
    if (task := TASKS.get(str(fields.get("task")))) is None:
        return []
    if isinstance(fields.get("data"), dict):
        fields["data"] = task.with_defaults(fields["data"], fields.get("model"))
    return _fill_metric(fields, task)


def _fill_rate(fields: dict[str, Any]) -> None:
    model, schedule = fields.get("model"), fields.get("schedule", {})
    schedule = {"type": schedule} if isinstance(schedule, str) else schedule
    kind = MODELS.get(str(model.get("type"))) if isinstance(model, dict) else None
    rate = kind and kind.default_rate(fields["model"])
    if rate and isinstance(schedule, dict) and schedule.get("type") != "piecewise":
        fields["schedule"] = {"learning_rate": rate, **schedule}


def _fill_metric(fields: dict[str, Any], task: TaskSpec) -> list[Fault]:
    if not isinstance(evaluation := fields.get("evaluation", {}), dict):
        return []
    metric = evaluation.get("metric") or task.default_metric
    fields["evaluation"] = {**evaluation, "metric": metric}
    if evaluation.get("mode") is None:
        fields["evaluation"]["mode"] = MODES.get(str(metric), "min")
        if task.takes_any_metric and str(metric) not in MODES:
            return [Fault("evaluation.mode", f"say whether {metric} is best at its min or max")]
    return []


def _valid_sections(fields: dict[str, Any]) -> dict[str, Any]:
    sections = {}
    for name, field in JobSpec.model_fields.items():
        try:
            sections[name] = section_adapter(name).validate_python(fields.get(name, field.default))
        except ValidationError:
            continue
    return sections
