"""`/v1/files`"""

from typing import Annotated, Literal

from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from service.api.bodies import read_parts
from service.api.downloads import BYTES, download
from service.api.files import delete_own_file, store_upload
from service.api.openai.shared import Body, Listed, ListQuery, blueprint, listed
from service.api.openapi import MULTIPART, checked
from service.api.shared import reply
from service.files import uploads
from service.models import File
from service.specs.data import Read
from service.storage.keys import file_key


class FileForm(Body):
    purpose: Literal["fine-tune"]


class FileObject(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    filename: str
    purpose: Literal["fine-tune"] = "fine-tune"
    status: Literal["processed"] = "processed"


class DeletedFile(BaseModel):
    id: str
    object: Literal["file"] = "file"
    deleted: bool = True


class FilesQuery(ListQuery):
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000
    order: Literal["asc", "desc"] = "desc"
    purpose: str = "fine-tune"


def _view(file: File) -> FileObject:
    created = int(file.created_at.timestamp())
    return FileObject(id=file.id, bytes=file.size, created_at=created, filename=file.name)


@blueprint.operation("POST /v1/files", FileObject, body=MULTIPART, form=FileForm)
def create_openai_file() -> Response:
    """Store a file, as `POST /files` does."""
    _, sent, fields = read_parts(FileForm.model_fields)
    checked(FileForm, fields)
    return reply(_view(store_upload(sent, Read())))


@blueprint.operation("GET /v1/files", Listed[FileObject])
def list_openai_files(session: Session, query: FilesQuery) -> Response:
    """List the stored files."""
    is_rising = query.order == "asc"
    files = select(File).order_by(File.id if is_rising else File.id.desc()).limit(query.limit + 1)
    if query.after:
        files = files.where(File.id > query.after if is_rising else File.id < query.after)
    found = session.scalars(files).all() if query.purpose == "fine-tune" else []
    return listed(list(map(_view, found)), query.limit)


@blueprint.operation("GET /v1/files/<file_id>", FileObject)
def get_openai_file(session: Session, file_id: str) -> Response:
    """Describe a stored file."""
    return reply(_view(uploads.get_file(session, file_id)))


@blueprint.operation("GET /v1/files/<file_id>/content", BYTES)
def download_openai_file(session: Session, file_id: str) -> Response:
    """Download a stored file."""
    return download(file_key(file_id), uploads.get_file(session, file_id).name, BYTES)


@blueprint.operation("DELETE /v1/files/<file_id>", DeletedFile)
def delete_openai_file(session: Session, file_id: str) -> Response:
    """Delete a file that no unfinished job or prediction needs."""
    delete_own_file(session, file_id)
    return reply(DeletedFile(id=file_id))
