"""A folder of pictures under a data root or in a bucket, which a worker reads as one archive."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from service.context import Context
from service.data.files import InvalidData
from service.data.locations import fixed_start, is_object_url
from service.files.object_urls import allowed_location, as_invalid_data
from service.files.urls import allowed_path
from service.storage.cloud import Object
from service.storage.inputs import Download
from trainop.picture_folders import (
    Member,
    TooLarge,
    holds_pictures,
    is_clutter,
    listed,
    read_member,
    tar_blocks,
    walk,
)

_FILES_AT_ONCE = 16


def as_picture_folder(url: str, context: Context) -> str | None:
    """With the slash at its end by which a job's folders are known; None if it is no such."""
    with suppress(InvalidData), _errors(url):
        if "://" in url and holds_pictures(member for member, _ in _members(url, context)):
            return url.removesuffix("/") + "/"
    return None


def folder_download(url: str, context: Context) -> Download:
    """As it is now. Raises `InvalidData`."""
    readers = {}

    def noted() -> Iterator[Member]:
        for member, read in _members(url, context):
            readers[member.name] = read
            yield member

    def content(member: Member) -> bytes:
        return readers[member.name]() if member.is_read else b""

    def blocks(ahead: bool) -> Iterator[bytes]:
        starts = range(0, len(members), _FILES_AT_ONCE)
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool, _errors(url):
            groups = (pool.map(content, members[at : at + _FILES_AT_ONCE]) for at in starts)
            yield from tar_blocks(members, chain.from_iterable(groups))

    with _errors(url):
        members = listed(noted())
    identity = hashlib.sha256(url.encode())
    for member in members:
        identity.update(ascii(member).encode())
    size = sum(member.size for member in members if member.is_read)
    return Download(identity.hexdigest(), size, blocks, f"{url} is no longer there", lambda _: None)


def _members(url: str, context: Context) -> Iterator[tuple[Member, Callable[[], bytes]]]:
    """None if the URL names no folder."""
    if not is_object_url(url):
        if os.path.isdir(folder := allowed_path(url, context.settings)):  # noqa: PTH112
            yield from ((each, partial(_read_file, folder, each)) for each in walk(folder))
        return
    location, root = allowed_location(url, context.settings)
    if fixed_start(below := location.name[len(root.as_prefix) :]) != below:
        return
    for each in chain.from_iterable(context.stores.pages(root, location.as_prefix, is_deep=True)):
        if not is_clutter(name := each.location.name[len(location.as_prefix) :]):
            yield Member(name, each.size, each.version), partial(_read_object, each, context)


def _read_file(folder: Path, member: Member) -> bytes:
    if (parent := (folder / member.name).parent).resolve() != parent:
        raise InvalidData(f"{member.name} has been replaced by a link")
    return read_member(folder, member)


def _read_object(found: Object, context: Context) -> bytes:
    return b"".join(context.stores.read(found))


@contextmanager
def _errors(url: str) -> Iterator[None]:
    try:
        with as_invalid_data():
            yield
    except TooLarge as error:
        raise InvalidData(f"{url}: {error}") from None
    except PermissionError as error:
        raise InvalidData(f"{url} cannot be read: {error.strerror}") from None
