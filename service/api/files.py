"""`/files`"""

from datetime import datetime

from flask import Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from service.api.access import caller, check_owner
from service.api.bodies import read_parts
from service.api.openapi import MULTIPART, Resource, checked
from service.api.shared import Page, PageQuery, Query, context, newest_page, reply
from service.data.column_types import inferred
from service.data.files import Column, FileInfo
from service.files import inspection, uploads
from service.jobs.views import View
from service.models import File, Json
from service.specs.data import Read
from service.specs.faults import refuse

blueprint = Resource("files", __name__)

MAX_INTEGER_LABELS = 10
MIN_ROWS_OF_A_LABEL = 5


class FileView(View):
    id: str
    name: str
    size: int
    sha256: str
    format: str
    rows: int | None = None
    columns: list[Column] | None = None
    label_columns: list[str] = []
    """Those that seem to hold labels and not quantities, even if they are written as numbers."""
    list_columns: list[str] = []
    """Those that hold lists which are no arrays of numbers, such as lists of labels."""
    read: Read = Read()
    """How it was read, whether that was asked for or told from the file."""
    read_options: Read = Read()
    """Those that it was uploaded with. A job uses them where its `data.read` sets no other."""
    warnings: list[str] = []
    created_by: str | None
    created_at: datetime


class FileQuery(Query):
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def _view(file: File, info: FileInfo | None = None) -> Json:
    info = info or FileInfo.model_validate(file.info)
    stored = {name: getattr(file, name) for name in FileView.model_fields if hasattr(file, name)}
    found = info.model_dump(exclude={"profiles"}, exclude_none=True)
    if info.profiles:
        found["label_columns"] = [at.name for at in info.columns or [] if _holds_labels(at, info)]
    if lists := [name for name, profile in info.profiles.items() if profile.kind == "list"]:
        found["list_columns"] = lists
    view = FileView(**stored | found | {"read_options": file.read_options or {}})
    return view.model_dump(exclude_unset=True)


def _holds_labels(column: Column, info: FileInfo) -> bool:
    profile = info.profiles.get(column.name)
    if inferred(column, profile).meaning in ("category", "boolean"):
        return True
    if profile is None or profile.kind != "integer":
        return False
    has_few_values = profile.distinct <= min(
        MAX_INTEGER_LABELS, profile.sampled / MIN_ROWS_OF_A_LABEL
    )
    return has_few_values or bool(profile.class_names) or (profile.low, profile.high) == (0, 1)


@blueprint.operation("POST /files", FileView, status=201, body=MULTIPART)
def upload_file() -> Response:
    """Store a file.

    It is read to its end, so a file that cannot be read is refused now, with the line and cause.
    """
    _, uploads, fields = read_parts(Read.model_fields)
    for name in (name for name, text in fields.items() if not text):
        raise refuse(name, "is empty: curl's -F drops a semicolon or a space, so use --form-string")
    file = store_upload(uploads, checked(Read, fields))
    return reply(_view(file), 201, Location=f"/files/{file.id}")


def store_upload(sent: list[uploads.Upload], read: Read) -> File:
    if len(sent) != 1:
        raise refuse("file", f"send one file in each request, not {len(sent)}")
    file = sent[0].inspect(read, caller().name)
    sent[0].publish()
    sent[0].is_kept = True
    with context().database.write() as session:
        session.add(file)
    return file


@blueprint.operation("GET /files", Page[FileView])
def list_files(session: Session, query: PageQuery) -> Response:
    """List files, newest first."""
    return newest_page(session, select(File), File.id, query, _view)


@blueprint.operation("GET /files/<file_id>", FileView)
def get_file(file_id: str, query: FileQuery) -> Response:
    """Describe a file.

    With the options of `data.read`, it is read again as a job would read it. Nothing is stored.
    """
    read = checked(Read, dict(query))
    with context().database.read() as session:
        file = uploads.get_file(session, file_id)
    stored, info = inspection.stored_file(file)
    if read != Read() and not inspection.holds_under(stored, info, read):
        info = inspection.inspect_upload(stored, read, context())
    return reply(_view(file, info))


@blueprint.operation("DELETE /files/<file_id>", status=204)
def delete_file(session: Session, file_id: str) -> Response:
    """Delete a file that no unfinished job or prediction needs."""
    delete_own_file(session, file_id)
    return Response(status=204)


def delete_own_file(session: Session, file_id: str) -> None:
    file = uploads.get_file(session, file_id, lock=True)
    check_owner(file)
    uploads.delete_file(session, context().storage, file)
