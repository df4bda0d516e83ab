"""Routes about the service itself."""

from datetime import datetime
from importlib.metadata import version
from typing import Annotated, Literal

from flask import Response, current_app
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from service.api import openapi_document
from service.api.access import caller, needs
from service.api.openapi import Resource
from service.api.problems import database_is_full
from service.api.shared import context, reply
from service.api.spec_schema import spec_schema
from service.auth.tokens import TICKET_SECONDS, Role, create_ticket
from service.models.database import clock
from service.storage.reserve import is_full

blueprint = Resource("system", __name__)


class Health(BaseModel):
    status: str


class Readiness(Health):
    database: bool
    redis: bool | None
    """Null where it is not used. The service works without it."""


class CallerView(BaseModel):
    name: Annotated[str | None, Field(description="Null while the installation has no tokens.")]
    role: Literal["read", "submit", "admin"]
    created_at: Annotated[datetime | None, Field(description="When the token was created.")]


class TicketView(BaseModel):
    ticket: str
    expires_in: int


@blueprint.operation("GET /metrics", "text/plain")
def get_service_metrics() -> Response:
    """Read the service's own figures, in Prometheus's format."""
    figures = generate_latest(current_app.extensions["registry"])
    return Response(figures, content_type=CONTENT_TYPE_LATEST)


@blueprint.operation("GET /healthz", Health)
@needs(None)
def get_health() -> Response:
    """Say that the API is alive."""
    return reply(Health(status="ok"))


@blueprint.operation("GET /readyz", Readiness)
@needs(None)
def get_readiness(session: Session) -> Response:
    """Say that the database answers and has room, and whether Redis answers."""
    clock(session)
    if (folder := context().database.folder) and is_full(folder):
        return database_is_full()
    return reply(Readiness(status="ok", database=True, redis=context().live.is_reachable()))


@blueprint.operation("GET /me", CallerView)
def get_caller() -> Response:
    """Show the name and the role of the caller's token."""
    name, role, _, created_at = caller()
    return reply({"name": name, "role": role.name.lower(), "created_at": created_at})


@blueprint.operation("POST /tickets", TicketView, status=201)
@needs(Role.READ)
def issue_ticket(session: Session) -> Response:
    """Get a short-lived `?ticket=` for reading, where a browser cannot send a header."""
    ticket = create_ticket(session, caller())
    return reply(TicketView(ticket=ticket, expires_in=TICKET_SECONDS), 201)


@blueprint.operation("GET /openapi.json", "application/json")
def get_openapi() -> Response:
    """Describe this API."""
    return reply(openapi_document.document(current_app, version("trainop")))


@blueprint.operation("GET /job-spec.schema.json", "application/json")
def get_spec_schema() -> Response:
    """Get the JSON Schema of a job spec, for editors."""
    return reply(spec_schema())
