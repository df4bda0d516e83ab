"""A file's bytes and text in bounded pieces, unpacked if it is gzip."""

import codecs
import gzip
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from service.data.files import InvalidData, Source
from service.data.formats.batches import BATCH_BYTES, MAX_ROW_BYTES, quoted
from trainop.encodings import decode, guess_encoding

MAX_EXPANSION = 200
ALWAYS_ALLOWED_BYTES = 1024**3
BAD_BYTE = "\ufdd0"
"""A noncharacter. Where bad rows are kept, it stands for bytes that are no text."""
_MARK_BAD_BYTES = "trainop.mark"

codecs.register_error(_MARK_BAD_BYTES, lambda error: (BAD_BYTE, getattr(error, "end")))  # noqa: B009


def check_expansion(expanded_bytes: int, path: Path) -> None:
    if expanded_bytes > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise InvalidData(
            f"expands to more than {MAX_EXPANSION} times its size; save it without compression"
        )


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"


def byte_chunks(path: Path) -> Iterator[bytes]:
    with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
        total = 0
        while chunk := file.read(BATCH_BYTES):
            total += len(chunk)
            check_expansion(total, path)
            yield chunk


def text_chunks(source: Source) -> Iterator[str]:
    chunks, errors = (
        byte_chunks(source.path),
        _MARK_BAD_BYTES if source.keeps_bad_rows else "strict",
    )
    return decode(chunks, source.read.encoding, is_legacy=source.is_legacy, errors=errors)


def encoding_of(source: Source, chunks: int | None) -> tuple[str, list[str]]:
    """As the first `chunks` show it, with a warning if it is a guess that may garble the text."""
    if source.read.encoding:
        return source.read.encoding, []
    encoding, sample = guess_encoding(islice(byte_chunks(source.path), chunks))
    if encoding.startswith("utf"):
        return encoding, []
    return encoding, [
        f"the text is not UTF-8, and was read as {encoding}, which gives {quoted(sample)}; "
        "if that is garbled, set read.encoding, or save the file as UTF-8"
    ]


def looks_like_utf8(source: Source) -> bool:
    """By its first bytes beyond ASCII, which in another encoding are hardly ever valid UTF-8."""
    chunk = next((each for each in byte_chunks(source.path) if not each.isascii()), b"")
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(chunk).isascii()
    except UnicodeDecodeError:
        return False


def line_chunks(source: Source) -> Iterator[str]:
    """The text in pieces that each end with a newline."""
    unfinished = ""
    for index, chunk in enumerate(text_chunks(source)):
        end = chunk.rfind("\n") + 1
        if end:
            yield unfinished + chunk[:end]
            unfinished = ""
        unfinished += chunk[end:]
        if len(unfinished) > MAX_ROW_BYTES:
            line = 1 + sum(map(count_lines, islice(text_chunks(source), index + 1)))
            raise InvalidData(f"line {line}: longer than {MAX_ROW_BYTES // 1024**2} MiB")
    if unfinished:
        yield unfinished + "\n"


def count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


@contextmanager
def open_seekable(path: Path) -> Iterator[IO[bytes]]:
    if not is_gzip(path):
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as unpacked:
        unpacked.writelines(byte_chunks(path))
        unpacked.seek(0)
        yield unpacked
