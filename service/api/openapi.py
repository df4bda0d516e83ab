"""Describing routes for the OpenAPI document, from the pydantic models that they use."""

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

from flask import Blueprint, Flask, Response, after_this_request, request
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import models_json_schema
from sqlalchemy.orm import Session

from service.api.access import READING, caller, required_role
from service.api.problems import MEDIA_TYPE, Problem
from service.api.shared import context
from service.job_spec.recipes.expansion import Recipe
from service.job_spec.spec import JobSpec
from service.jobs.full_disk import write_despite_full_disk
from service.models import Json
from service.specs.base import faults_of
from service.specs.data import Read
from service.specs.faults import MAX_QUOTE_LENGTH, InvalidSpec
from service.sweeps.spec import SweepSpec

Model = TypeVar("Model", bound=BaseModel)
View = Callable[..., Response]
Content = type[BaseModel] | str
"""A model that is sent as JSON, or a media type."""

REFERENCE = "#/components/schemas/{model}"
BINARY = {"type": "string", "contentMediaType": "application/octet-stream"}
MULTIPART = "multipart/form-data"
MAX_WARNED = 5


class Submission(JobSpec):
    """A job spec. A recipe may stand in for `train` and the sections of the train op."""

    recipe: Recipe | None = None


@dataclass(frozen=True)
class Operation:
    replies: dict[int, tuple[Content, ...]]
    query: type[BaseModel] | None
    body: Content | None
    form: type[BaseModel] | None
    """The fields beside a file, where a form may stand in for `body`."""
    headers: dict[str, str]
    problem: type[BaseModel]

    @property
    def contents(self) -> list[Content]:
        replies = [content for group in self.replies.values() for content in group]
        return [self.problem, *replies, *([self.body] if self.body else [])]


class Resource(Blueprint):
    def __init__(self, name: str, import_name: str, problem: type[BaseModel] = Problem) -> None:
        super().__init__(name, import_name)
        self._problem = problem

    def operation(
        self,
        route: str,
        *replies: Content,
        status: int = 200,
        also: dict[int, tuple[Content, ...]] | None = None,
        body: Content | None = None,
        form: type[BaseModel] | None = None,
        headers: dict[str, str] | None = None,
    ) -> Callable[[View], None]:
        """Adds a route, such as `GET /jobs`, and records what its view takes and gives.

        A view with a `query` gets it checked against its annotation. One with a `session` runs in
        a transaction, which for a GET only reads.
        """
        method, rule = route.split()

        def add(view: View) -> None:
            query = view.__annotations__.get("query")

            @wraps(view)
            def handle(**arguments: Any) -> Response:
                _warn_of_unknown_parameters(query.model_fields if query else ())
                if query:
                    arguments["query"] = checked(query, _query_values(query))
                if "session" not in view.__annotations__:
                    return view(**arguments)
                return _in_transaction(method, lambda session: view(session=session, **arguments))

            by_status = {status: replies, **(also or {})}
            described = Operation(by_status, query, body, form, headers or {}, self._problem)
            handle.operation = described  # type: ignore[attr-defined]
            self.add_url_rule(rule, view_func=handle, methods=[method])

        return add


def _in_transaction(method: str, view: Callable[[Session], Response]) -> Response:
    if method == "DELETE":
        return write_despite_full_disk(context(), caller().name, view, deletes=True)
    database = context().database
    with database.read() if method in READING else database.write(caller().name) as session:
        return view(session)


def checked(model: type[Model], values: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidSpec(faults_of(error)) from None


def _warn_of_unknown_parameters(known: Collection[str]) -> None:
    """They are not refused, since programs written for earlier versions may send them."""
    # OpenAI's client writes a filter as metadata[KEY].
    given = (name for name in request.args if not name.startswith("metadata["))
    if not (unknown := [name for name in given if name not in (*known, "ticket")]):
        return
    names = ", ".join(quote(name, safe="")[:MAX_QUOTE_LENGTH] for name in unknown[:MAX_WARNED])
    text = f"unknown query parameters had no effect: {names}; this route takes "

    @after_this_request
    def add_warning(response: Response) -> Response:
        response.headers["Warning"] = f'299 - "{text}{", ".join(known) or "none"}"'
        return response


def _query_values(model: type[BaseModel]) -> Json:
    lists = {name for name, each in model.model_fields.items() if each.annotation == list[str]}
    return {name: values if name in lists else values[-1] for name, values in request.args.lists()}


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
