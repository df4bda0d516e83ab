"""Reading a request's body: a document, files, or both."""

import json
from collections.abc import Collection
from typing import NamedTuple

from flask import g, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, RequestTimeout
from werkzeug.sansio import multipart

from service.api.shared import context
from service.files.uploads import Upload
from service.specs.data import Read
from service.specs.faults import listing, refuse
from trainop.documents import MAX_BYTES, read_document

MAX_PARTS = 1000
MAX_FIELD_BYTES = 4096
MAX_JSON_BYTES = 16 * 2**20
READ_BYTES = 1 << 20
_LARGE_SPEC = f"a spec may be at most {MAX_BYTES // 2**20} MiB"


class Form(NamedTuple):
    spec: bytes | None
    uploads: list[Upload]
    fields: dict[str, str]


def close_uploads(_: BaseException | None) -> None:
    """When a request ends, this removes the uploads that no row came to name."""
    for upload in g.pop("uploads", ()):
        upload.close()


def read_body(limit: int = MAX_BYTES, too_large: str = _LARGE_SPEC) -> bytes:
    """Whatever its content type, as `curl -d` calls every body a form."""
    body = bytearray()
    while chunk := _read_chunk():
        _add(body, chunk, limit, too_large)
    return bytes(body)


def read_mapping(example: str) -> object:
    if not isinstance(document := read_document(read_body()), dict):
        raise refuse("body", f"should be a mapping, such as {example}")
    return document


def read_json() -> tuple[str, object]:
    """For a body that must not be taken for YAML: its text, and what that holds."""
    too_large = f"the body is larger than the limit of {MAX_JSON_BYTES // 2**20} MiB"
    try:
        text = read_body(MAX_JSON_BYTES, too_large).decode("utf-8-sig")
        return text, json.loads(text)
    except ValueError as error:
        raise BadRequest(f"the body is not readable as JSON: {error}") from None
    except RecursionError:
        raise BadRequest("the body is nested too deeply") from None


def read_submission() -> tuple[object, list[Upload]]:
    if request.mimetype != "multipart/form-data":
        return read_document(read_body()), []
    spec, uploads, _ = read_parts()
    if spec is None:
        raise refuse("spec", "is required: send it as -F spec=@job.yaml")
    if isinstance(document := read_document(spec), str):
        raise refuse("spec", "should be a mapping: with curl, write an @ before its path")
    return document, uploads


def read_parts(fields: Collection[str] = ()) -> Form:
    """The part named `spec`, the files, which go straight to disk, and any of `fields`."""
    boundary = request.mimetype_params.get("boundary", "")
    if request.mimetype != "multipart/form-data" or not boundary:
        raise BadRequest("send the file as multipart/form-data: curl -F file=@train.csv")
    limit_gib = context().settings.max_upload_gib
    too_large = RequestEntityTooLarge(
        f"the request is larger than the limit of {limit_gib:g} GiB (TRAINOP_MAX_UPLOAD_GIB)"
    )
    room = limit_gib * 2**30
    if (request.content_length or 0) > room:
        raise too_large
    parts, decoder = _Parts(fields), multipart.MultipartDecoder(boundary.encode(), 4 * READ_BYTES)
    try:
        while True:
            match event := decoder.next_event():
                case multipart.NeedData():
                    chunk = _read_chunk()
                    if (room := room - len(chunk)) < 0:
                        raise too_large
                    decoder.receive_data(chunk or None)
                case multipart.Epilogue():
                    return parts.form()
                case _:
                    parts.take(event)
    except ValueError as error:
        raise BadRequest(f"the multipart body is broken or cut short: {error}") from None


class _Parts:
    def __init__(self, known_fields: Collection[str]) -> None:
        self._known_fields, self._fields = known_fields, dict[str, bytearray]()
        self._field: str | None = None
        self.spec: bytearray | None = None
        self.uploads: list[Upload] = g.setdefault("uploads", [])
        self._upload: Upload | None = None

    def form(self) -> Form:
        fields = {name: text.decode(errors="replace") for name, text in self._fields.items()}
        return Form(None if self.spec is None else bytes(self.spec), self.uploads, fields)

    def take(self, event: multipart.Event) -> None:
        if not isinstance(event, multipart.Data):
            self._field = None
        match event:
            case multipart.Field(name="spec") | multipart.File(name="spec"):
                if self.spec is not None:
                    raise BadRequest("the request has two parts named spec")
                self.spec, self._upload = bytearray(), None
            case multipart.File(filename=name):
                if len(self.uploads) >= MAX_PARTS:
                    raise RequestEntityTooLarge(f"a request may have at most {MAX_PARTS} files")
                self._upload = Upload(context().storage, name)
                self.uploads.append(self._upload)
            case multipart.Field(name=name):
                self._begin_field(str(name))
            case multipart.Data(data=data) if self._field:
                self._fields[self._field] += data
                if len(self._fields[self._field]) > MAX_FIELD_BYTES:
                    raise refuse(self._field, f"may have at most {MAX_FIELD_BYTES:,} bytes")
            case multipart.Data(data=data, more_data=goes_on) if self._upload:
                self._upload.write(data)
                if not goes_on:
                    self._upload.finish()
            case multipart.Data(data=data) if self.spec is not None:
                _add(self.spec, data)

    def _begin_field(self, name: str) -> None:
        if name in self._fields:
            raise refuse(name, "is given twice")
        if name in self._known_fields:
            self._field, self._fields[name] = name, bytearray()
            return
        if name in Read.model_fields:
            raise refuse(name, "belongs in the spec, under data.read")
        others = f"; the other fields are {listing(self._known_fields)}" * bool(self._known_fields)
        raise refuse(name, f"should be a file: with curl, write an @ before its path{others}")


def _read_chunk() -> bytes:
    try:
        return request.stream.read(READ_BYTES)
    except TimeoutError:
        seconds = f"{context().settings.client_timeout_seconds:g} seconds"
        raise RequestTimeout(
            f"the body paused for longer than {seconds} (TRAINOP_CLIENT_TIMEOUT_SECONDS)"
        ) from None
    except OSError:
        raise BadRequest("the body is broken or cut short") from None


def _add(
    document: bytearray, chunk: bytes, limit: int = MAX_BYTES, too_large: str = _LARGE_SPEC
) -> None:
    document += chunk
    if len(document) > limit:
        raise RequestEntityTooLarge(too_large)
