"""A job's metrics, events, variables and histograms."""

from dataclasses import replace
from typing import Annotated, Literal

from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import Select, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from service import protocol
from service.api.openapi import Resource
from service.api.shared import (
    CommaList,
    EventId,
    Page,
    PageQuery,
    Query,
    Row,
    Step,
    check_choices,
    context,
    page,
    reply,
)
from service.errors import Conflict
from service.jobs.states import get_job
from service.jobs.views import EVENT_PREFIX, EventView, Number, view_event
from service.metrics import history
from service.metrics.csv_file import csv_lines
from service.metrics.means import read_means
from service.metrics.points import Points
from service.models import Event, Histogram, Json, VariableList

blueprint = Resource("metrics", __name__)

DEFAULT_POINTS = 2000
EVENT_TYPES = (
    "state",
    "epoch",
    "checkpoint",
    "evaluation",
    "sample",
    "bad_step",
    "rewind",
    "adjusted",
    "thawed",
    "rung",
    "changed",
    "preempted",
    "exported",
    "pruned",
)


class Series(BaseModel):
    steps: list[int]
    values: list[Number]


class MetricsView(BaseModel):
    series: dict[str, Series]


class MetricsQuery(Query):
    names: CommaList = []
    """Separated by commas; by default all. `eval/*` stands for all that start with `eval/`."""
    from_step: Step = 0
    to_step: Step = 2**62
    max_points: Annotated[int, Field(ge=1, le=10**9)] = DEFAULT_POINTS
    """For each name."""
    thinning: Literal["extremes", "mean"] = "extremes"
    """Keep each stretch's lowest, highest and non-finite values, or give its finite ones' mean."""
    attempt: Step | None = None
    """All that one attempt reported, with what a rewind has voided."""
    format: Literal["json", "csv"] = "json"
    """CSV has every point."""


class OrderedQuery(PageQuery):
    sort: Literal["oldest", "newest"] = "oldest"


class EventQuery(OrderedQuery):
    after: EventId | None = None
    type: CommaList = []
    """One or more, separated by commas."""


class VariablesView(BaseModel):
    parameters: protocol.ParameterCounts
    data: list[protocol.VariableRow]


class HistogramQuery(OrderedQuery):
    after: Annotated[str, Field(pattern="^[0-9]{1,18}[.][0-9]{1,18}$")] | None = None
    step: Step | None = None
    name: str | None = None


class HistogramView(protocol.Histogram):
    id: str
    step: int


def as_series(series: dict[str, Points]) -> Json:
    return {name: {"steps": each["step"], "values": each["value"]} for name, each in series.items()}


@blueprint.operation("GET /jobs/<job_id>/metrics", MetricsView, "text/csv")
def get_metrics(session: Session, job_id: str, query: MetricsQuery) -> Response:
    """Read a job's history."""
    selection = history.Selection(None, query.from_step, query.to_step, query.attempt)
    get_job(session, job_id)
    if query.names:
        selection = replace(selection, names=_expand(session, job_id, selection, query.names))
    if query.format == "json":
        read = read_means if query.thinning == "mean" else history.read
        return reply({"series": as_series(read(session, job_id, selection, query.max_points))})
    names, last_step = history.extent(session, job_id, selection)
    selection = replace(
        selection, names=selection.names or names, to_step=min(last_step, query.to_step)
    )
    response = Response(csv_lines(context().database, job_id, selection), mimetype="text/csv")
    response.headers.set("Content-Disposition", "attachment", filename=f"{job_id}-metrics.csv")
    return response


def _expand(
    session: Session, job_id: str, selection: history.Selection, names: list[str]
) -> list[str]:
    prefixes = tuple(name.removesuffix("*") for name in names if name.endswith("*"))
    stored = history.extent(session, job_id, selection)[0] if prefixes else []
    whole = [name for name in names if not name.endswith("*")]
    return list(dict.fromkeys([*whole, *(name for name in stored if name.startswith(prefixes))]))


@blueprint.operation("GET /jobs/<job_id>/events", Page[EventView])
def list_events(session: Session, job_id: str, query: EventQuery) -> Response:
    """List what happened to a job."""
    events = select(Event).where(Event.job_id == job_id)
    check_choices("type", query.type, EVENT_TYPES)
    if query.type:
        events = events.where(Event.type.in_(query.type))
    after = query.after and query.after.removeprefix(EVENT_PREFIX)
    events = _in_order(events, query.sort, after, Event.sequence)
    get_job(session, job_id)
    return page(session.scalars(events.limit(query.limit + 1)).all(), query.limit, view_event)


def _in_order(
    rows: Select[Row], sort: str, after: str | None, *place: InstrumentedAttribute[int]
) -> Select[Row]:
    """`after` holds a number for each column of `place`, with dots between them."""
    if after:
        last = tuple(map(int, after.split(".")))
        rows = rows.where(tuple_(*place) < last if sort == "newest" else tuple_(*place) > last)
    return rows.order_by(*(each.desc() if sort == "newest" else each for each in place))


@blueprint.operation("GET /jobs/<job_id>/variables", VariablesView)
def list_variables(session: Session, job_id: str) -> Response:
    """List the model's variables, with their roles."""
    job = get_job(session, job_id)
    if found := session.get(VariableList, job_id):
        rows = [_with_newer_fields(row, job.spec) for row in found.variables]
        return reply({"parameters": found.parameters, "data": rows})
    raise Conflict(
        "the job has not built its model; POST /jobs/plan shows the variables beforehand"
    )


def _with_newer_fields(row: Json, spec: Json) -> Json:
    """An earlier version stored none of these, and gave all variables one rule and one rate."""
    rule = {"optimizer": spec["optimizer"]["type"], "learning_rate_scale": 1.0, "first_step": 1}
    learns = row["role"] in ("trained", "disconnected")
    return {"group": None, **(rule if learns else dict.fromkeys(rule)), **row}


@blueprint.operation("GET /jobs/<job_id>/histograms", Page[HistogramView])
def list_histograms(session: Session, job_id: str, query: HistogramQuery) -> Response:
    """List histograms of the variables and their gradients, by step.

    They are taken every `summaries.histograms_every_steps`.
    """
    rows = select(Histogram).where(Histogram.job_id == job_id)
    rows = _in_order(rows, query.sort, query.after, Histogram.step, Histogram.position)
    if query.step is not None:
        rows = rows.where(Histogram.step == query.step)
    if query.name is not None:
        rows = rows.where(Histogram.name == query.name)
    get_job(session, job_id)
    found = session.scalars(rows.limit(query.limit + 1)).all()
    return page(
        found,
        query.limit,
        lambda row: {"id": f"{row.step}.{row.position}", "step": row.step, **row.histogram},
    )
