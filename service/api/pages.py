"""The dashboard's files. They hold no data, so they need no token."""

from pathlib import Path

from flask import Blueprint, Response, send_from_directory
from werkzeug.exceptions import NotFound

from service.api.access import needs

blueprint = Blueprint("pages", __name__)

FOLDER = Path(__file__).parents[1] / "dashboard"
# Not left to the machine's own table: a browser runs a module only if it has the right type.
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


@blueprint.get("/")
@blueprint.get("/docs")
@needs(None)
def get_page() -> Response:
    return get_file("index.html")


@blueprint.get("/static/<path:name>")
@needs(None)
def get_file(name: str) -> Response:
    if (media_type := MEDIA_TYPES.get(Path(name).suffix)) is None:
        raise NotFound
    response = send_from_directory(FOLDER, name, mimetype=media_type)
    response.headers.update({"Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"})
    return response
