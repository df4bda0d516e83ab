"""Spec files, and the local files that a spec names."""

import glob
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from trainop.client.errors import Fault, Invalid
from trainop.client.replies import Json
from trainop.documents import MAX_BYTES, UnreadableDocument, read_document
from trainop.picture_folders import holds_pictures, walk

StrPath = str | os.PathLike[str]
Spec = StrPath | Mapping[str, Any]

FILE_FIELDS = ("data.train", "data.validation", "data.test", "model.file", "init.file")
_STORED_ID = re.compile("file_[0-9a-f]{16,}")
_WILDCARD = re.compile(r"[*?[]")


def load_spec(path: StrPath) -> Json:
    """Reads a spec as the API would. Its local files are then named from the current folder."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            spec = read_spec(file, str(path))
    except OSError as error:
        raise Invalid([Fault("", f"cannot read {path}: {error.strerror}")]) from None
    # A pipe, as from the shell's <(...), has no folder of its own.
    folder = path.parent if path.is_file() and path.parent != Path("/dev") else Path()
    replace_names(spec, lambda _, name: [_seen_from(folder, name)])
    return spec


def read_spec(file: BinaryIO, name: str) -> Json:
    try:
        spec = read_document(file.read(MAX_BYTES + 1))
    except UnreadableDocument as error:
        # The hint that follows is about curl.
        cause = str(error).partition("; the document is all on one line")[0]
        raise Invalid([Fault(name, cause)]) from None
    if not isinstance(spec, dict):
        raise Invalid([Fault(name, "should be a mapping with task, model, data and train")])
    return spec


def as_json(document: Mapping[str, Any]) -> Json:
    """A copy, in which paths are text and NumPy's values are Python's."""

    def plain(value: Any) -> object:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise Invalid([Fault("", f"a {type(value).__name__} cannot be sent as JSON")])

    copy: Json = json.loads(json.dumps(document, default=plain), parse_constant=str)
    return copy


def local_files(spec: Json) -> dict[str, list[Path]]:
    """The files behind each local name. Raises `Invalid` with all that are missing."""
    found, faults = {}, []
    for field, holder, key in _file_fields(spec):
        for name in filter(_is_local, _as_list(holder[key])):
            found[name] = _matches(name)
            if not found[name]:
                faults.append(Fault(field, _why_missing(name)))
            elif len(found[name]) > 1 and field.endswith(".file"):
                faults.append(Fault(field, f"takes one file, and {name} matches several"))
    if faults:
        raise Invalid(faults)
    return found


def replace_names(spec: Json, replace: Callable[[str, str], list[str]]) -> None:
    """Puts what `replace(field, name)` gives in the place of each local name."""
    for field, holder, key in _file_fields(spec):
        names = [
            new
            for name in _as_list(holder[key])
            for new in (replace(field, name) if _is_local(name) else [name])
        ]
        holder[key] = names if isinstance(holder[key], list) or len(names) > 1 else names[0]


def job_of(spec: Json) -> Json:
    """A sweep's job, or a job's spec itself."""
    job = spec.get("job")
    return job if isinstance(job, dict) else spec


def _file_fields(spec: Json) -> Iterator[tuple[str, Any, str | int]]:
    """Each place that holds a value of such a field, which in a sweep may be one of its choices."""
    search = spec["search"] if isinstance(spec.get("search"), dict) else {}

    def choices(path: str) -> list[Any]:
        listed = search[path].get("choice") if isinstance(search.get(path), dict) else None
        return listed if isinstance(listed, list) else []

    for field in FILE_FIELDS:
        name, key = field.split(".")
        for section in (job_of(spec).get(name), *choices(name)):
            if isinstance(section, dict) and key in section:
                yield field, section, key
        yield from ((field, choices(field), place) for place in range(len(choices(field))))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_local(name: object) -> bool:
    """What is neither a name nor local is the API's to judge."""
    if not (isinstance(name, str) and name):
        return False
    return "://" not in name and not _STORED_ID.fullmatch(name)


def _seen_from(folder: Path, name: str) -> str:
    if name.startswith("~/"):
        return name
    literal = str(folder / name)
    if _WILDCARD.search(name) and not os.path.exists(literal):  # noqa: PTH110 (never raises)
        return str(Path(glob.escape(str(folder))) / name)
    return literal


def _matches(name: str) -> list[Path]:
    if "\0" in name:
        return []
    name = str(Path.home() / name[2:]) if name.startswith("~/") else name
    # Reading a spec composes its accents, and a spec from Windows has backslashes.
    spellings = [name, unicodedata.normalize("NFD", name), name.replace("\\", "/")]
    for pattern in [*map(glob.escape, spellings), *spellings]:
        # Unlike Path.glob, this takes absolute patterns and leaves out hidden files.
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
        if paths := [path for path in map(Path, sorted(matches)) if path.is_file()]:
            return paths
    folders = (Path(each) for each in spellings if os.path.isdir(each))  # noqa: PTH112
    return [each for each in folders if holds_pictures(walk(each))][:1]


def _why_missing(name: str) -> str:
    if os.path.isdir(name):  # noqa: PTH112 (never raises)
        return (
            f"{name} is a folder without pictures; name its files, such as {Path(name) / '*.csv'}"
        )
    return f"no file matches {name}" if _WILDCARD.search(name) else f"there is no file {name}"
