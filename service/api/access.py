"""Who may call: only this machine until a token exists, and from then on only tokens."""

import logging
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

from flask import Flask, Response, current_app, g, request
from werkzeug.exceptions import BadRequest, Unauthorized

from service.api.shared import context
from service.auth import tokens
from service.auth.tokens import Caller, Role
from service.errors import Forbidden
from service.models import File, Sweep, Work
from trainop.addresses import is_loopback

logger = logging.getLogger(__name__)

View = TypeVar("View", bound=Callable[..., object])

READING = ("GET", "HEAD")
CHANGE_NOTHING = (
    "jobs.plan_job",
    "sweeps.plan_sweep",
    "predict.predict",
    "generate.generate",
    "openai.create_chat_completion",
    "system.issue_ticket",
)
PROXY_HEADERS = (
    "Forwarded",
    "Via",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Proto",
    "X-Real-IP",
)
HOW_TO_OPEN = "to serve other machines, create a token: trainop token create NAME --role admin"


def needs(role: Role | None) -> Callable[[View], View]:
    """Without it, a route needs `read` to get and `submit` to change. None needs nothing."""

    def mark(view: View) -> View:
        view.required_role = role  # type: ignore[attr-defined]
        return view

    return mark


def required_role(view: object, method: str) -> Role | None:
    return getattr(view, "required_role", Role.READ if method in READING else Role.SUBMIT)


def caller() -> Caller:
    found: Caller = g.caller
    return found


def check_owner(row: File | Work | Sweep) -> None:
    if caller().role < Role.ADMIN and not caller().owns(row.created_by, row.created_at):
        raise Forbidden("deleting what another token created needs the role admin")


def guard_access(app: Flask) -> None:
    app.before_request(_authorize)
    app.after_request(_add_headers)
    app.after_request(_log_change)


def _authorize() -> Response | None:
    if request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
        return Response(status=204 if _is_listed(request.origin) else 403)
    role = required_role(current_app.view_functions.get(request.endpoint or ""), request.method)
    if role is None:
        return None
    if "\0" in request.path or any("\0" in value for _, value in request.args.items(multi=True)):
        raise BadRequest("the URL holds a NUL character")
    g.caller = _authenticate()
    if caller().role < role:
        raise Forbidden(
            f"this needs the role {role.name.lower()}, not {caller().role.name.lower()}"
        )
    return None


def _authenticate() -> Caller:
    database = context().database
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    found = tokens.caller_with_token(database, secret.strip()) if is_bearer else None
    if found is None and not database.ask(tokens.ANY_TOKEN):
        _check_is_local()
        return Caller(None, Role.ADMIN)
    if not is_bearer:
        if "ticket" not in request.args or request.method not in READING:
            raise Unauthorized("send a token: Authorization: Bearer ...")
        with database.read() as session:
            found = tokens.caller_with_ticket(session, request.args["ticket"])
    if found is None:
        raise Unauthorized("the token or ticket is unknown, revoked or expired")
    return found


def _check_is_local() -> None:
    """Any web page may post to localhost, or point a name of its own at it."""
    if not is_loopback(request.remote_addr):
        raise Forbidden(f"the API serves only this machine; {HOW_TO_OPEN}")
    if sign := _sign_of_a_proxy():
        raise Forbidden(
            f"the API serves only this machine, and {sign} is the sign of a proxy; {HOW_TO_OPEN}"
        )
    host = request.headers.get("Host", "localhost")
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        name = None
    if not is_loopback(name):
        raise Forbidden(f"the Host header should name localhost; {HOW_TO_OPEN}")
    origin = request.origin
    if origin is not None and origin != f"{request.scheme}://{host}" and not _is_listed(origin):
        raise Forbidden("the Origin is neither the API's own nor in TRAINOP_CORS_ORIGINS")


def _sign_of_a_proxy() -> str | None:
    # A bare `proxy_pass` of nginx adds no header of its own. Either half alone is a local client's:
    # urllib sends `Connection: close`, and `curl --http1.0` does not.
    is_closing = request.headers.get("Connection", "").lower() == "close"
    if is_closing and request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0":
        return "HTTP/1.0 with Connection: close"
    return next((f"the header {name}" for name in PROXY_HEADERS if name in request.headers), None)


def _is_listed(origin: str | None) -> bool:
    return origin in [listed.rstrip("/") for listed in context().settings.cors_origins]


def _add_headers(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.vary.add("Origin")
    if request.origin and _is_listed(request.origin):
        response.headers.update(
            {
                "Access-Control-Allow-Origin": request.origin,
                "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
                "Access-Control-Allow-Headers": (
                    "Authorization, Content-Type, Idempotency-Key, Last-Event-ID"
                ),
                "Access-Control-Expose-Headers": (
                    "Location, Retry-After, Content-Disposition, Warning"
                ),
            }
        )
    return response


def _log_change(response: Response) -> Response:
    """For what leaves no event behind, such as a deletion."""
    is_change = request.method not in READING and request.endpoint not in CHANGE_NOTHING
    if is_change and response.status_code < 300 and "caller" in g and caller().name:
        made = f" made {response.location}" if response.location else ""
        logger.info("%s %s%s", request.method, request.path, made, extra={"by": caller().name})
    return response
