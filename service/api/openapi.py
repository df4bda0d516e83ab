"""Declaring routes by pydantic models, which both check requests and describe them in OpenAPI."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import quote

from flask import Blueprint, Response, after_this_request, request
from pydantic import BaseModel, ValidationError
from sqlalchemy.orm import Session

from service.api.access import READING, caller
from service.api.problems import Problem
from service.api.shared import context
from service.job_spec.recipes.expansion import Recipe
from service.job_spec.spec import JobSpec
from service.jobs.full_disk import write_despite_full_disk
from service.models import Json
from service.specs.base import faults_of
from service.specs.faults import MAX_QUOTE_LENGTH, InvalidSpec

Model = TypeVar("Model", bound=BaseModel)
View = Callable[..., Response]
Content = type[BaseModel] | str
"""A model that is sent as JSON, or a media type."""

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
