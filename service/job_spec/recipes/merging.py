"""Laying the fields that a user wrote over those that a recipe made."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from service.job_spec.recipes.translation import Fields
from service.job_spec.spec import section_faults
from service.specs.faults import NO_EFFECT

ABSENT = object()

# Writing the first of these fields removes the recipe's others.
_RIVALS = {
    "train.steps": ("epochs",),
    "train.epochs": ("steps",),
    "clip.norm": ("global_norm",),
    "clip.global_norm": ("norm", "first_global_norm"),
    "schedule.warmup.steps": ("ratio",),
    "schedule.warmup.ratio": ("steps",),
}


def value_at(fields: object, path: str) -> Any:
    """The value at a dotted path, or `ABSENT`. A place in a list gives the whole list."""
    for name in path.partition("[")[0].split("."):
        if not isinstance(fields, dict) or name not in fields:
            return ABSENT
        fields = fields[name]
    return fields


def merge(recipe: Fields, written: Mapping[Any, Any]) -> Fields:
    """The user's fields over the recipe's, less the recipe's that are then without effect."""
    merged = _overlay(deepcopy(recipe), written, "")
    for name in recipe:
        while idle := list(_idle_fields(name, merged, written)):
            for path in idle:
                parent, _, last = path.rpartition(".")
                del value_at(merged, parent)[last]
    return merged


def _overlay(recipe: Fields, written: Mapping[Any, Any], prefix: str) -> Fields:
    merged = dict(recipe)
    for name, value in written.items():
        path = f"{prefix}{name}" if isinstance(name, str) else ""
        if value is not None:
            for rival in _RIVALS.get(path, ()):
                if rival not in written:
                    merged.pop(rival, None)
        made = recipe.get(name)
        value = _spelled_out(path, value, made)
        if value is None and made is not None:
            del merged[name]
        elif _is_same_section(made, value):
            merged[name] = _overlay(recipe[name], value, f"{path}.")
        else:
            merged[name] = value
    return merged


def _spelled_out(path: str, value: Any, made: Any) -> Any:
    """The long form of a short one, so that it merges field by field."""
    if path == "optimizer.weight_decay":
        decay = value if isinstance(value, dict) else {"rate": value}
        return {**decay, "rate": 0} if decay.get("rate", ABSENT) is None else decay
    if path == "schedule.warmup" and value in ({"steps": None}, {"ratio": None}):
        return None
    if path == "train" and value is None:
        # A job cannot do without a length, so this is YAML's section with nothing under it.
        return {}
    if isinstance(value, str) and isinstance(made, dict) and "type" in made:
        return {"type": value}
    return value


def _is_same_section(made: object, written: object) -> bool:
    if not (isinstance(made, dict) and isinstance(written, dict)):
        return False
    return "type" not in made or bool(written.get("type", made["type"]) == made["type"])


def _idle_fields(name: str, merged: Fields, written: Mapping[Any, Any]) -> Iterator[str]:
    for path, message in section_faults(name, merged.get(name)):
        is_recipes = value_at(written, path) is ABSENT and value_at(merged, path) is not ABSENT
        if is_recipes and message.startswith(NO_EFFECT):
            yield path
