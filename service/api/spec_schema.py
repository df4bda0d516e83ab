"""The spec's JSON Schema for editors, which also takes the short forms that people write."""

from functools import cache

from service.api.openapi import Submission
from service.models import Json
from service.networks import MODELS
from service.specs.patterns import OptionalPattern
from service.tasks import TASKS
from trainop.text_fields import TEXT_FIELDS

NULL = {"type": "null"}


@cache
def spec_schema() -> Json:
    schema = Submission.model_json_schema()
    sections = schema["$defs"]
    for owner in (schema, *sections.values()):
        for field in owner.get("properties", {}).values():
            _allow_bare_type(field, sections)
            _allow_single_pattern(field)
    schema["properties"]["labels"]["additionalProperties"]["type"] = ["string", "number"]
    schema["required"].remove("train")
    for name, field in schema["properties"].items():
        if name not in schema["required"] and NULL not in _forms(field):
            field["anyOf"].append(NULL)
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Trainop job"}
    return schema | heading | _what_each_takes() | {"x-text-fields": list(TEXT_FIELDS)}


def _what_each_takes() -> Json:
    """For forms. A field that some task or model lists here is taken by no other."""
    tasks = {
        name: {
            "fields": list(task.fields),
            "metrics": list(task.metrics),
            "losses": [loss.type for loss in task.losses],
            "models": list(task.models),
            "formats": list(task.formats),
            "target_type": task.target_type,
        }
        for name, task in TASKS.items()
    }
    models = {
        name: {"fields": list(model.data_fields()), "learning_rate": model.learning_rate}
        for name, model in MODELS.items()
    }
    return {"x-tasks": tasks, "x-models": models}


def _forms(field: Json) -> list[Json]:
    """Makes the field a choice of forms, if it is not one, so that another can be added."""
    if "anyOf" not in field:
        rules = [key for key in field if key not in ("title", "description", "default")]
        field["anyOf"] = [{key: field.pop(key) for key in rules}]
    forms: list[Json] = field["anyOf"]
    return forms


def _allow_bare_type(field: Json, sections: Json) -> None:
    """`optimizer: sgd`; and no `type` at all, where a default or a recipe can give it."""
    names = [form["$ref"].rpartition("/")[2] for form in field.get("anyOf", ()) if "$ref" in form]
    typed = [sections[name] for name in names if "type" in sections[name].get("properties", ())]
    if typed:
        field["anyOf"].append({"enum": [each["properties"]["type"]["const"] for each in typed]})
    if "default" in field:
        for each in typed:
            each["required"] = [name for name in each["required"] if name != "type"]


def _allow_single_pattern(field: Json) -> None:
    pattern = {"$ref": f"#/$defs/{OptionalPattern.__name__}"}
    lists = (form.get("items", {}) for form in field.get("anyOf", [field]))
    if any(pattern in items.get("oneOf", ()) for items in lists):
        _forms(field).append({"type": "string"})
