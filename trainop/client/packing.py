"""Sending a folder of pictures as one file."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trainop.client.errors import Fault, Invalid
from trainop.picture_folders import TooLarge, holds_pictures, listed, read_member, tar_blocks, walk


@contextmanager
def as_one_file(
    path: Path, field: str, on_progress: Callable[[Path, int, int], None] | None
) -> Iterator[Path]:
    """The path itself, unless it is such a folder. Raises `OSError`."""
    if not (path.is_dir() and holds_pictures(walk(path))):
        yield path
        return
    try:
        members = listed(walk(path))
    except TooLarge as error:
        raise Invalid([Fault(field, f"{path}: {error}")]) from None
    total = sum(each.size for each in members if each.is_read)
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, f"{Path(os.path.realpath(path)).name}.tar")
        with packed.open("wb") as file:
            for block in tar_blocks(members, (read_member(path, each) for each in members)):
                file.write(block)
                if on_progress:
                    on_progress(path, min(file.tell(), total), total)
        yield packed
