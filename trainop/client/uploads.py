"""Storing local files, each once."""

import hashlib
import io
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from trainop.client.errors import Fault, Invalid
from trainop.client.packing import as_one_file
from trainop.client.replies import File, Json
from trainop.client.specs import job_of, local_files, replace_names
from trainop.client.transport import Transport
from trainop.partitions import partition_folders

READ_OPTIONS = ("header", "separator", "encoding", "sheet")
_SEPARATORS = {"tab": "tab", "\t": "tab", "\\t": "tab", "space": " "}

OnUpload = Callable[[Path, int, int], None]
"""Is called with a file's path, the bytes sent so far, and its size."""


class Uploader:
    def __init__(
        self, transport: Transport, stored: Callable[[], Iterable[File]], on_upload: OnUpload | None
    ) -> None:
        """`stored` lists the API's files, newest first."""
        self._transport, self._list, self._on_upload = transport, stored, on_upload
        self._known: list[File] | None = None

    def store_files_of(self, spec: Json) -> None:
        """Afterwards the spec names them by their ids."""
        paths = local_files(spec)

        def ids(field: str, name: str) -> list[str]:
            read = _data_read(job_of(spec).get("data")) if field.startswith("data.") else {}
            return [self.store(path, read, field).id for path in paths[name]]

        replace_names(spec, ids)

    def store(self, path: Path, read: Mapping[str, object], field: str = "file") -> File:
        form, under = _as_form(read), "" if field == "file" else "data.read."
        try:
            if self._known is None:
                self._known = list(self._list())
            with as_one_file(path, field, self._on_upload) as one:
                return self._transport.retrying(
                    lambda: self._find(one, form) or self._send(one, form)
                )
        except Invalid as error:
            raise Invalid(
                Fault(under + at if at in form else field, message) for at, message in error.faults
            ) from None
        except OSError as error:
            raise Invalid([Fault(field, f"cannot read {path}: {error.strerror}")]) from None

    def _find(self, path: Path, form: dict[str, str]) -> File | None:
        if self._known is None:
            self._known = list(self._list())
        name, size = _stored_name(path), path.stat().st_size
        alike = [
            file
            for file in self._known
            if (file.name, file.size) == (name, size) and _as_form(file.read_options) == form
        ]
        if not alike:
            return None
        with path.open("rb") as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()
        # The oldest, so that a repeat with the same idempotency key has the same body.
        return next((file for file in reversed(alike) if file.sha256 == sha256), None)

    def _send(self, path: Path, form: dict[str, str]) -> File:
        # If only the answer gets lost, the next try has to look again.
        known, self._known = self._known or [], None
        with _ReportingReader(path, self._on_upload) as content:
            parts = {"file": (_stored_name(path), content, "application/octet-stream")}
            body = self._transport.once("POST", "/files", data=form, files=parts, is_slow=True)
        file = self._transport.parse(File, body)
        self._known = [file, *known]
        return file


def send_with(
    transport: Transport,
    route: str,
    path: Path,
    fields: Mapping[str, object],
    on_upload: OnUpload | None,
) -> object:
    """Posts a form with a file that is not to be stored, and gives the answer."""

    def send(path: Path) -> object:
        with _ReportingReader(path, on_upload) as content:
            parts = {"file": (_stored_name(path), content, "application/octet-stream")}
            return transport.once("POST", route, data=_as_form(fields), files=parts, is_slow=True)

    try:
        with as_one_file(path, "file", on_upload) as one:
            return transport.retrying(lambda: send(one), idempotent=False)
    except OSError as error:
        raise Invalid([Fault("file", f"cannot read {path}: {error.strerror}")]) from None


class _ReportingReader(io.BufferedReader):
    def __init__(self, path: Path, on_upload: OnUpload | None) -> None:
        super().__init__(io.FileIO(path))
        self._path, self._size, self._on_upload = path, path.stat().st_size, on_upload

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        if chunk and self._on_upload:
            self._on_upload(self._path, self.tell(), self._size)
        return chunk


def _data_read(data: object) -> Json:
    read = data["read"] if isinstance(data, dict) and data.get("read") is not None else {}
    if not isinstance(read, dict):
        raise Invalid([Fault("data.read", "should be a mapping of fields to values")])
    for name in read.keys() - READ_OPTIONS:
        hint = f"the fields here are {', '.join(READ_OPTIONS)}"
        raise Invalid([Fault(f"data.read.{name}", f"unknown field; {hint}")])
    return read


def _as_form(read: Mapping[str, object]) -> dict[str, str]:
    """Spelt as the API keeps them, so that a stored file's options can be compared."""
    form = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in read.items()
        if value is not None
    }
    if separator := _SEPARATORS.get(form.get("separator", "").lower()):
        form["separator"] = separator
    return form


def _stored_name(path: Path) -> str:
    name = "/".join([*partition_folders(path), path.name])
    return "".join(filter(str.isprintable, unicodedata.normalize("NFC", name)))
