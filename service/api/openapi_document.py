"""The OpenAPI document, from what each route has declared."""

import inspect
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from flask import Flask
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from service.api.access import READING, required_role
from service.api.openapi import MULTIPART, Content, Operation, Submission
from service.api.problems import MEDIA_TYPE, Problem
from service.models import Json
from service.specs.data import Read
from service.sweeps.spec import SweepSpec

REFERENCE = "#/components/schemas/{model}"
BINARY = {"type": "string", "contentMediaType": "application/octet-stream"}


def document(app: Flask, version: str) -> Json:
    routes = [
        (rule, method, app.view_functions[rule.endpoint])
        for rule in app.url_map.iter_rules()
        for method in sorted((rule.methods or set()) - {"HEAD", "OPTIONS"})
        if hasattr(app.view_functions[rule.endpoint], "operation")
    ]
    operations: list[Operation] = [view.operation for _, _, view in routes]  # type: ignore[union-attr]
    contents = [content for each in operations for content in each.contents]
    models = dict.fromkeys(each for each in contents if not isinstance(each, str))
    references, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template=REFERENCE
    )
    schemas = {model: references[model, "validation"] for model in models}
    submission = definitions["$defs"]["Submission"]
    submission["required"].remove("train")
    paths: Json = {}
    for (rule, method, view), described in zip(routes, operations, strict=True):
        summary, _, description = inspect.cleandoc(view.__doc__ or "").partition("\n\n")
        role = required_role(view, method)
        entry = {
            "operationId": view.__name__,
            "tags": [rule.endpoint.split(".")[0]],
            "summary": summary,
            "description": f"{description}\n\nRole: {role.name.lower()}." if role else description,
            "security": _security(method) if role else [],
            "parameters": list(_parameters(sorted(rule.arguments), described)),
            "responses": _responses(described, schemas),
        }
        if described.body:
            entry["requestBody"] = _body(described.body, described.form, schemas)
        path = rule.rule.replace("<path:", "<").replace("<", "{").replace(">", "}")
        paths.setdefault(path, {})[method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "Trainop", "version": version},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "ticket": {"type": "apiKey", "in": "query", "name": "ticket"},
            },
        },
    }


def _security(method: str) -> list[Json]:
    """The empty choice stands for an installation that has no tokens."""
    return [{"token": []}, *([{"ticket": []}] if method in READING else []), {}]


def _parameters(in_path: list[str], described: Operation) -> Iterator[Json]:
    text = {"type": "string"}
    for name in in_path:
        yield {"name": name, "in": "path", "required": True, "schema": text}
    for name, description in described.headers.items():
        yield {"name": name, "in": "header", "description": description, "schema": text}
    if described.query:
        yield from ({"in": "query", **field} for field in _fields(described.query))


def _fields(model: type[BaseModel]) -> Iterator[Json]:
    """Of a query or a form, where a field is left out and never null."""
    whole = TypeAdapter(model).json_schema()
    for name, schema in whole.get("properties", {}).items():
        forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
        yield {
            "name": name,
            "required": name in whole.get("required", ()),
            "description": schema.get("description", ""),
            "schema": forms[0] if len(forms) == 1 else {"anyOf": forms},
        }


def _responses(described: Operation, schemas: dict[Any, Json]) -> Json:
    responses: Json = {}
    for status, contents in described.replies.items():
        responses[str(status)] = {"description": HTTPStatus(status).phrase}
        if contents:
            responses[str(status)]["content"] = {
                each if isinstance(each, str) else "application/json": (
                    {} if isinstance(each, str) else {"schema": schemas[each]}
                )
                for each in contents
            }
    media_type = MEDIA_TYPE if described.problem is Problem else "application/json"
    problem = {media_type: {"schema": schemas[described.problem]}}
    responses["4XX"] = {"description": "The request was refused", "content": problem}
    responses["503"] = {"description": "Try again after `Retry-After`", "content": problem}
    responses["507"] = {"description": "The storage or the database is full", "content": problem}
    return responses


def _body(body: Content, form: type[BaseModel] | None, schemas: dict[Any, Json]) -> Json:
    if isinstance(body, str):
        return {"required": True, "content": {MULTIPART: _file_form(form or Read)}}
    kinds = getattr(body, "media_types", ("application/json", "application/yaml"))
    content = {kind: {"schema": schemas[body]} for kind in kinds}
    if body in (Submission, SweepSpec):
        content[MULTIPART] = _form(spec=BINARY, file={"type": "array", "items": BINARY})
    if form:
        content[MULTIPART] = _file_form(form)
    is_required = any(field.is_required() for field in body.model_fields.values())
    return {"required": is_required, "content": content}


def _file_form(fields: type[BaseModel]) -> Json:
    parts = {
        of["name"]: {"description": of["description"], **of["schema"]} for of in _fields(fields)
    }
    return _form(file=BINARY, **parts)


def _form(**parts: Json) -> Json:
    return {"schema": {"type": "object", "properties": parts, "required": list(parts)[:1]}}
