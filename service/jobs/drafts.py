"""Checking a submission against its files and the database, with every fault at once."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from service.context import Context
from service.data.files import Column, FileInfo, InvalidData
from service.data.formats import FORMATS
from service.data.locations import is_object_url
from service.errors import NotFound
from service.files import inspection, object_urls
from service.files.folders import as_picture_folder
from service.files.sources import NamedFile, model_url
from service.files.uploads import Upload, stored_name
from service.files.urls import allowed_folder, expand, is_url
from service.job_spec.parsing import parse_spec
from service.job_spec.spec import file_references
from service.jobs.column_check import column_faults
from service.jobs.forks import Fork, find_fork
from service.models import File, Json
from service.specs.data import Read
from service.specs.faults import Fault, InvalidSpec, listing
from service.specs.init import Init

FIELD_FORMATS = {
    "model.file": ("keras", "a .keras file"),
    "init.file": ("safetensors", "safetensors"),
}
# Of the objects and stored files that a request has to read, it waits for no more than this.
# Beyond it, it only peeks at them.
WHOLE_BYTES = 16 << 20
WHOLE_OBJECTS = 16


@dataclass(frozen=True)
class Draft:
    document: object
    spec: Json
    """With the files named as they were submitted."""
    stored_spec: Json
    """With the request's own files named by their ids."""
    warnings: list[str]
    files: list[NamedFile]
    uploads: dict[Upload, File]
    """The request's own files that the spec names, and their rows."""
    fork: Fork | None

    def publish_uploads(self) -> None:
        for upload in self.uploads:
            upload.publish()


def check_job(
    context: Context, document: object, uploads: Sequence[Upload], created_by: str | None
) -> Draft:
    """Writes nothing, to the database or to storage. Raises `InvalidSpec`."""
    try:
        spec, warnings = parse_spec(document)
        sections, faults = dict(spec), []
    except InvalidSpec as error:
        sections, faults = error.valid_sections, error.faults
    data, model, init = (sections.get(name) for name in ("data", "model", "init"))
    finder = _Finder(context, uploads, created_by, faults)
    for field, references in file_references(data, model, init):
        read = data.read if data and field.startswith("data.") else Read()
        for reference in references:
            finder.find(field, reference, read)
    finder.inspect_unread()
    if folder := model_url(model):
        finder.check_folder(*folder)
    finder.check_formats(sections)
    fork = _fork(context, init, faults)
    if faults:
        raise InvalidSpec(faults)
    warnings = [*warnings, *unused_warnings(uploads, finder.uploads)]
    stored = written = spec.model_dump(mode="json")
    if fork:
        written["init"]["job"] = fork.parent.id
        warnings = [*warnings, *fork.warnings(spec)]
    for field, references in file_references(data, model, init):
        section, key = field.split(".")
        ids = [finder.ids.get(reference, reference) for reference in references]
        named = ids if isinstance(stored[section][key], list) else ids[0]
        stored = stored | {section: stored[section] | {key: named}}
    files = [file for file, _ in finder.found]
    return Draft(document, written, stored, warnings, files, finder.uploads, fork)


def unused_warnings(sent: Sequence[Upload], used: Container[Upload]) -> list[str]:
    unused = [upload.name for upload in sent if upload not in used]
    return [f"The spec does not name {listing(unused)}, which was not stored."] * bool(unused)


class _Unread(NamedTuple):
    size: int
    inspect: Callable[[], FileInfo]
    peek: Callable[[], FileInfo | None]


class _Finder:
    def __init__(
        self, context: Context, sent: Sequence[Upload], created_by: str | None, faults: list[Fault]
    ) -> None:
        self._context, self._sent, self._created_by = context, sent, created_by
        self._faults, self._data_is_whole = faults, True
        self.found: list[tuple[NamedFile, FileInfo | None]] = []
        self._unread: dict[int, _Unread] = {}
        """By their places in `found`."""
        self._knows_types = True
        self.uploads: dict[Upload, File] = {}
        self.ids: dict[str, str] = {}

    def find(self, field: str, reference: str, read: Read) -> None:
        settings = self._context.settings
        try:
            if is_object_url(reference):
                objects = object_urls.expand(reference, self._context)
                _check_single(field, reference, len(objects))
                for each in objects:
                    inspect = partial(inspection.inspect_object, each, read, self._context)
                    peek = partial(inspection.peek_object, each, read, self._context)
                    named = NamedFile(field=field, name=str(each.location))
                    self._add_unread(named, _Unread(each.size, inspect, peek))
            elif is_url(reference):
                urls = expand(reference, settings)
                _check_single(field, reference, len(urls))
                for url in urls:
                    info = inspection.inspect_url(url, read, settings)
                    self.found.append((NamedFile(field=field, name=url), info))
            else:
                self._add_upload(field, reference, read)
        except InvalidData as error:
            if field not in FIELD_FORMATS and (
                folder := as_picture_folder(reference, self._context)
            ):
                self.found.append((NamedFile(field=field, name=folder), None))
            else:
                self._refuse(field, error)

    def inspect_unread(self) -> None:
        """All of them to their ends if that is quick, and else a little of each field's first."""
        sizes = [each.size for each in self._unread.values()]
        chosen = list(self._unread)
        self._knows_types = len(sizes) <= WHOLE_OBJECTS and sum(sizes) <= WHOLE_BYTES
        if not self._knows_types:
            chosen = sorted({self.found[at][0].field: at for at in reversed(chosen)}.values())
        for at in chosen:
            (file, _), unread = self.found[at], self._unread[at]
            try:
                self.found[at] = file, unread.inspect() if self._knows_types else unread.peek()
            except InvalidData as error:
                self._refuse(file.field, error)

    def check_folder(self, field: str, url: str) -> None:
        try:
            allowed_folder(url, self._context.settings)
        except InvalidData as error:
            self._faults.append(Fault(field, str(error)))

    def check_formats(self, sections: dict[str, Any]) -> None:
        known = [(file, info) for file, info in self.found if info]
        for file, info in known:
            if file.field in FIELD_FORMATS and info.format != FIELD_FORMATS[file.field][0]:
                message = (
                    f"should be {FIELD_FORMATS[file.field][1]}, and {file.name} is {info.format}"
                )
                self._faults.append(Fault(file.field, message))
        if self._data_is_whole and {"task", "model", "data"} <= sections.keys():
            known = known if self._knows_types else _only_names(self.found)
            files = {
                field: [(file.name, info) for file, info in known if file.field == f"data.{field}"]
                for field in ("train", "validation", "test")
            }
            self._faults += column_faults(sections, files)

    def _refuse(self, field: str, error: InvalidData) -> None:
        self._faults.append(Fault(field, str(error)))
        self._data_is_whole &= field in FIELD_FORMATS

    def _add_unread(self, file: NamedFile, unread: _Unread) -> None:
        self._unread[len(self.found)] = unread
        self.found.append((file, None))

    def _add_upload(self, field: str, reference: str, read: Read) -> None:
        file, info = self._uploaded(reference, read)
        self.ids[reference], options = file.id, file.options.model_dump(exclude_none=True) or None
        named = NamedFile(
            field=field, name=file.name, file_id=file.id, sha256=file.sha256, read_options=options
        )
        if field in FIELD_FORMATS or inspection.holds_under(file, info, read):
            self.found.append((named, info))
        else:
            inspect = partial(inspection.inspect_upload, file, read, self._context)
            peek = partial(inspection.peek_upload, file, read, self._context)
            self._add_unread(named, _Unread(file.size, inspect, peek))

    def _uploaded(self, reference: str, read: Read) -> tuple[inspection.StoredFile, FileInfo]:
        """With this request, which stores it with `read` as its options, or before."""
        # Most clients send a file under its base name, whatever path the spec gives.
        name = stored_name(reference)
        parts = [each for each in self._sent if each.name in (name, name.rpartition("/")[2])]
        if len({part.sha256 for part in parts}) > 1:
            raise InvalidData(f"the request has {len(parts)} different files named {parts[0].name}")
        if parts:
            if other := next((name for name, id_ in self.ids.items() if id_ == parts[0].id), None):
                if PureWindowsPath(other) != PureWindowsPath(reference):
                    raise InvalidData(f"{reference} and {other} would be one file: rename one")
            else:
                parts[0].name = name
                self.uploads[parts[0]] = parts[0].inspect(read, self._created_by)
            return inspection.stored_file(self.uploads[parts[0]])
        with suppress(NotFound):
            return inspection.find_upload(self._context.database, reference)
        sent = f"; it has {listing(upload.name for upload in self._sent)}" if self._sent else ""
        raise InvalidData(
            f'"{reference}" is neither the id of a stored file nor a file of this request{sent}. '
            f"To send it along: -F spec=@job.yaml -F file=@{reference}"
        )


def _check_single(field: str, reference: str, count: int) -> None:
    if count > 1 and field in FIELD_FORMATS:
        raise InvalidData(f"takes one file, and {reference} matches {count}")


def _only_names(
    found: list[tuple[NamedFile, FileInfo | None]],
) -> list[tuple[NamedFile, FileInfo]]:
    """Without what could refuse a job that the whole files would allow."""
    # The first training file decides which columns the others need.
    first = next((info for file, info in found if file.field == "data.train"), None)
    has_names = bool(first and first.columns and not FORMATS[first.format].holds_arrays)

    def plain(info: FileInfo) -> FileInfo:
        columns = [Column(name=column.name, type="number") for column in info.columns or []]
        return info.model_copy(update={"columns": columns if has_names else None, "profiles": {}})

    return [(file, plain(info)) for file, info in found if info]


def _fork(context: Context, init: Init | None, faults: list[Fault]) -> Fork | None:
    if not (init and init.job):
        return None
    try:
        with context.database.read() as session:
            return find_fork(session, init)
    except InvalidSpec as error:
        faults += error.faults
        return None
