"""Sending a stored file, or the range of it that was asked for."""

import io
from contextlib import suppress
from itertools import chain
from pathlib import Path

from flask import Response, request, send_file

from service.api.shared import context
from service.errors import NotFound
from service.storage.base import Remote

BYTES = "application/octet-stream"


def download(key: str, name: str, media_type: str) -> Response:
    with suppress(FileNotFoundError):
        match found := context().storage.find(key):
            case Path():
                return send_file(found, media_type, as_attachment=True, download_name=name)
            case Remote():
                return _stream(found, name, media_type)
    raise NotFound(f"{name} is no longer in storage")


def _stream(remote: Remote, name: str, media_type: str) -> Response:
    response = send_file(
        io.BytesIO(),
        media_type,
        as_attachment=True,
        download_name=name,
        conditional=False,
        etag=remote.version,
        last_modified=remote.modified,
    )
    response.content_length = remote.size
    response.make_conditional(request, accept_ranges=True, complete_length=remote.size)
    if response.status_code not in (200, 206):
        response.content_length = 0
    elif request.method != "HEAD":
        part = response.content_range
        blocks = remote.read(part.start or 0, part.stop or remote.size)
        # The first is read now, while a failure can still be answered as one.
        response.response = chain([next(blocks, b"")], blocks)
    return response
