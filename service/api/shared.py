"""What every route uses: the installation, query parameters, JSON replies and pages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from flask import Response, current_app
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from service import strict_json
from service.context import Context
from service.jobs.views import EVENT_PREFIX
from service.specs.faults import choices_hint, refuse

Row = TypeVar("Row")
Item = TypeVar("Item")
Step = Annotated[int, Field(ge=0, le=2**62)]
CheckpointText = Annotated[str, Field(pattern="^(best|latest|[0-9]{1,18})$")]
EventId = Annotated[str, Field(pattern=f"^{EVENT_PREFIX}[0-9]{{1,18}}$")]


def _split(values: list[str]) -> list[str]:
    names = (name.strip() for value in values for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


CommaList = Annotated[list[str], AfterValidator(_split)]
"""A parameter that may be repeated, or hold several values with commas between them."""


class Query(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class PageQuery(Query):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    after: str | None = None
    """The id of the last item of the page before."""


class Page(BaseModel, Generic[Item]):
    data: list[Item]
    has_more: bool


def checkpoint_named(text: CheckpointText) -> str | int:
    return int(text) if text.isdecimal() else text


def check_choices(field: str, asked: list[str], choices: Iterable[str]) -> None:
    for name in set(asked) - set(choices):
        raise refuse(field, f'"{name}" is unknown; {choices_hint(name, choices, f"{field}s")}')


def context() -> Context:
    installation: Context = current_app.extensions["trainop"]
    return installation


def reply(body: object, status: int = 200, **headers: str) -> Response:
    return Response(strict_json.dumps(body) + b"\n", status, headers, "application/json")


def page(rows: Sequence[Row], limit: int, view: Callable[[Row], Any]) -> Response:
    """Takes up to `limit` + 1 rows."""
    return reply({"data": [view(row) for row in rows[:limit]], "has_more": len(rows) > limit})


def newest_page(
    session: Session,
    rows: Select[Row],
    ids: InstrumentedAttribute[str],
    query: PageQuery,
    view: Callable[[Row], Any],
) -> Response:
    rest = rows.where(ids < query.after) if query.after else rows
    found = session.scalars(rest.order_by(ids.desc()).limit(query.limit + 1)).all()
    return page(found, query.limit, view)
