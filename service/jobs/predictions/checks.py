"""Finding the file of a prediction, and refusing one that lacks a column."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from service.context import Context
from service.data.codec import counted
from service.data.files import FileInfo, InvalidData, Source
from service.data.formats import column_names, peek
from service.data.formats.batches import quoted
from service.data.locations import is_object_url
from service.data.names import ColumnNames
from service.errors import NotFound
from service.files import inspection, object_urls, urls
from service.files.folders import as_picture_folder
from service.files.sources import NamedFile
from service.files.uploads import Upload
from service.jobs.drafts import WHOLE_BYTES
from service.specs.data import Read
from service.specs.faults import Fault, Hints, InvalidSpec, listing
from service.storage.keys import file_key

MAX_FAULTS = 20

Names = list[str] | None
"""Of a file's columns. None where only its worker will read enough of it to know them."""


def check_file(
    context: Context,
    file: str | Upload,
    read: Read,
    inherited: Read,
    features: Sequence[str],
    keep: Sequence[str],
) -> tuple[NamedFile, Names]:
    """`read` counts before a stored file's own options, and `inherited` after them."""
    wanted = [*features, *keep]
    names: Names
    if isinstance(file, Upload):
        source = Source(file.name, file.path, file.sha256, read.over(inherited))
        named, names = _named(source), column_names(source, wanted)
    elif urls.is_url(file):
        try:
            named, names = _at_url(context, file, read.over(inherited), wanted)
        except InvalidData:
            if not (folder := as_picture_folder(file, context)):
                raise
            named, names = _named(Source(folder, Path(), "", read)), None
    else:
        named, names = _stored(context, file, read, inherited, wanted)
    if names is not None:
        faults = [*_missing("file", features, named, names), *_missing("keep", keep, named, names)]
        if faults:
            raise InvalidSpec(faults[:MAX_FAULTS])
    return named, names


def position_warnings(
    file: NamedFile, names: Names, trained: Sequence[str], features: Sequence[str]
) -> list[str]:
    """Without a header, a column that was dropped or added shifts all those after it."""
    by_position = [f"column_{place}" for place in range(1, len(names or ()) + 1)]
    if names != by_position or not trained or set(names) in ({*trained}, {*features}):
        return []
    return [
        f"{file.name} has no header, and {counted(len(names), 'column')} where the training file "
        f"had {len(trained):,}. They are matched by position, so check that the model's are still "
        f"in their places: {listing(features)}."
    ]


def _missing(
    field: str, wanted: Sequence[str], file: NamedFile, names: list[str]
) -> Iterator[Fault]:
    in_file, hints = ColumnNames(names), Hints()
    missing = [name for name in wanted if not in_file.find(name)]
    for name in missing[:MAX_FAULTS]:
        hint = hints(name, names, "columns")
        yield Fault(field, f"{file.name} has no column {quoted(name)}{hint}")


def _named(source: Source, file_id: str | None = None) -> NamedFile:
    return NamedFile(
        field="file",
        name=source.name,
        file_id=file_id,
        sha256=source.sha256 or None,
        read_options=source.read.model_dump(exclude_none=True),
    )


def _at_url(context: Context, url: str, read: Read, wanted: list[str]) -> tuple[NamedFile, Names]:
    if is_object_url(url):
        _check_single(url, len(objects := object_urls.expand(url, context)))
        source = Source(str(objects[0].location), Path(), "", read)
        pieces = partial(context.stores.read, objects[0])
        with object_urls.as_invalid_data():
            return _named(source), _remote_names(context, source, objects[0].size, pieces, wanted)
    _check_single(url, len(found := urls.expand(url, context.settings)))
    source = Source(found[0], urls.allowed_path(found[0], context.settings), "", read)
    return _named(source), column_names(source, wanted)


def _check_single(url: str, count: int) -> None:
    if count > 1:
        raise InvalidData(f"a prediction takes one file, and {url} matches {count}")


def _stored(
    context: Context, file_id: str, read: Read, inherited: Read, wanted: list[str]
) -> tuple[NamedFile, Names]:
    try:
        file, info = inspection.find_upload(context.database, file_id)
    except NotFound:
        raise InvalidData(
            f"{quoted(file_id)} is neither the id of a stored file nor a URL. "
            "To send a file along: curl -F file=@new.csv"
        ) from None
    source = Source(file.name, Path(), file.sha256, read.over(file.options).over(inherited))
    found = context.storage.find(file_key(file.id))
    if found is None:
        raise InvalidData(f"{file.name} ({file.id}) has been deleted")
    if info.columns and inspection.holds_under(file, info, source.read):
        names = _names_in(info)
    elif isinstance(found, Path):
        names = column_names(source._replace(path=found), wanted)
    else:
        names = _remote_names(context, source, found.size, found.read, wanted)
    return _named(source, file.id), names


def _remote_names(
    context: Context,
    source: Source,
    size: int,
    pieces: Callable[[int, int], Iterator[bytes]],
    wanted: list[str],
) -> Names:
    def read(start: int, stop: int) -> bytes:
        return b"".join(pieces(start, stop))

    with context.storage.scratch.temporary() as copy:
        source = source._replace(path=copy, keeps_bad_rows=True)
        if size > WHOLE_BYTES:
            return _names_in(peek(read, size, source))
        copy.write_bytes(read(0, size))
        return column_names(source, wanted)


def _names_in(info: FileInfo | None) -> Names:
    return [column.name for column in info.columns] if info and info.columns else None
