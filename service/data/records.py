"""Parsed rows on disk: records of one size, and a heap for their parts that vary in length."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.data.examples import Arrays, Indices, Origin

Records = NDArray[np.void]
Field = tuple[str, Any, tuple[int, ...]]
"""A name, a dtype and a shape."""

BLOB = np.dtype([("start", "<i8"), ("size", "<i8"), ("digest", "<u8")])
"""A field that points to bytes in the heap."""
ROW = "row"
"""The field with a record's row in the user's file."""
PATH = "path"
"""The `BLOB` with a picture's path, in records that have one."""

RECORDS_FILE = "records.bin"
HEAP_FILE = "heap.bin"
IN_MEMORY_BYTES = 64 << 20
CHUNK_BYTES = 8 << 20


class Part(NamedTuple):
    """The cache entry of one of the user's files."""

    name: str
    folder: Path
    counts: dict[str, int]


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")


class RecordWriter:
    def __init__(self, records: BinaryIO, heap: BinaryIO, dtype: np.dtype[np.void]) -> None:
        self.dtype = dtype
        self.counts: Counter[str] = Counter()
        """Of what happened to the file's rows, for warnings."""
        self._records = records
        self._heap = heap

    def append(self, records: Records) -> None:
        self._records.write(records.tobytes())

    @property
    def heap_size(self) -> int:
        return self._heap.tell()

    def extend_heap(self, content: bytes) -> None:
        self._heap.write(content)

    def store(self, blobs: Sequence[bytes]) -> Records:
        """Puts `blobs` in the heap, and returns a `BLOB` for each."""
        pointers = np.empty(len(blobs), BLOB)
        sizes = np.fromiter(map(len, blobs), np.int64, len(blobs))
        pointers["start"] = self.heap_size + np.cumsum(sizes) - sizes
        pointers["size"] = sizes
        pointers["digest"] = np.fromiter(map(digest, blobs), np.uint64, len(blobs))
        self.extend_heap(b"".join(blobs))
        return pointers


@contextmanager
def write_records(folder: Path, dtype: np.dtype[np.void]) -> Iterator[RecordWriter]:
    with (folder / RECORDS_FILE).open("wb") as records, (folder / HEAP_FILE).open("wb") as heap:
        yield RecordWriter(records, heap, dtype)


class JoinedFiles:
    """Several files read as one. Not mapped: each page that was touched would stay resident."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self.starts = np.cumsum([0, *(path.stat().st_size for path in paths)])
        self.size = int(self.starts[-1])

    @cached_property
    def content(self) -> bytes | None:
        """All the bytes, where they are few enough to keep."""
        if self.size > IN_MEMORY_BYTES:
            return None
        return b"".join(path.read_bytes() for path in self._paths)

    def files_at(self, offsets: Indices) -> Indices:
        return np.searchsorted(self.starts[:-1], offsets, side="right") - 1

    def read(self, offsets: Indices, sizes: Indices) -> list[bytes]:
        """A piece that reaches into the next file may be cut short; `read_range` never is."""
        if (content := self.content) is not None:
            spans = zip(offsets.tolist(), (offsets + sizes).tolist(), strict=True)
            return [content[start:stop] for start, stop in spans]
        pieces = [b""] * len(offsets)
        files = self.files_at(offsets)
        for file in np.unique(files):
            places = np.flatnonzero(files == file)
            starts = offsets[places] - self.starts[file]
            # Opened for each read, because a glob may name more files than a process can hold.
            with self._paths[file].open("rb", buffering=0) as opened:
                descriptor = opened.fileno()
                for place, size, start in np.stack([places, sizes[places], starts], 1).tolist():
                    pieces[place] = os.pread(descriptor, size, start)
        return pieces

    def read_range(self, start: int, stop: int) -> bytes:
        inside = self.starts[(self.starts > start) & (self.starts < stop)]
        edges = np.array([start, *inside, stop])
        return b"".join(self.read(edges[:-1], np.diff(edges)))


class Store:
    """The records of several files, numbered through."""

    def __init__(self, parts: list[Part], dtype: np.dtype[np.void]) -> None:
        self.parts = parts
        self.dtype = dtype
        self._records = JoinedFiles([part.folder / RECORDS_FILE for part in parts])
        self._heap = JoinedFiles([part.folder / HEAP_FILE for part in parts])
        self._pointers = [name for name in dtype.names or () if dtype[name] == BLOB]

    def __len__(self) -> int:
        return self._records.size // self.dtype.itemsize

    def count(self, what: str) -> int:
        return sum(part.counts.get(what, 0) for part in self.parts)

    def read(self, places: Indices) -> Records:
        size = self.dtype.itemsize
        if (content := self._records.content) is not None:
            rows = np.frombuffer(content, np.uint8).reshape(-1, size).take(places, axis=0)
            records = rows.view(self.dtype)[:, 0]
        else:
            pieces = self._records.read(places * size, np.full(len(places), size))
            records = np.frombuffer(bytearray().join(pieces), self.dtype)
        for name in self._pointers:
            records[name]["start"] += self._heap.starts[self._records.files_at(places * size)]
        return records

    def scan(self) -> Iterator[tuple[Indices, Records]]:
        """Every record and its place, a chunk at a time. A `BLOB` here cannot be followed."""
        size = self.dtype.itemsize
        rows = max(1, CHUNK_BYTES // size)
        for first in range(0, len(self), rows):
            stop = min(first + rows, len(self))
            content = self._records.read_range(first * size, stop * size)
            yield np.arange(first, stop), np.frombuffer(content, self.dtype)

    def blobs(self, pointers: Records) -> list[bytes]:
        return self._heap.read(pointers["start"], pointers["size"])

    def files(self, places: Indices) -> Indices:
        return self._records.files_at(places * self.dtype.itemsize)

    def origins(self, places: Indices) -> list[Origin]:
        names, records = [self.parts[file].name for file in self.files(places)], self.read(places)
        paths = self.blobs(records[PATH]) if PATH in self._pointers else [b""] * len(places)
        rows = zip(names, records[ROW].tolist(), paths, strict=True)
        return [Origin(name, row, path.decode() or None) for name, row, path in rows]


class Rows:
    """One side of a store's split: the `held_out` places, which are sorted, or all the others."""

    def __init__(self, store: Store, held_out: Sequence[int] = (), *, is_held: bool = False):
        self.store = store
        self._held_out = np.array(held_out, np.int64)
        self._kept_before = self._held_out - np.arange(len(held_out))
        self._is_held = is_held

    def __len__(self) -> int:
        return len(self._held_out) if self._is_held else len(self.store) - len(self._held_out)

    def places(self, indices: Indices) -> Indices:
        indices = np.asarray(indices, np.int64)
        if self._is_held:
            return self._held_out[indices]
        return indices + np.searchsorted(self._kept_before, indices, side="right")

    def read(self, indices: Indices) -> Records:
        return self.store.read(self.places(indices))

    def scan(self) -> Iterator[Records]:
        for places, records in self.store.scan():
            if chosen := np.count_nonzero(keep := np.isin(places, self._held_out) == self._is_held):
                yield records if chosen == len(records) else records[keep]

    def gather(self, values: Callable[[Records], NDArray[Any]]) -> NDArray[Any]:
        """One value for each row."""
        gathered = np.empty(len(self), values(np.empty(0, self.store.dtype)).dtype)
        filled = 0
        for records in self.scan():
            gathered[filled : filled + len(records)] = values(records)
            filled += len(records)
        return gathered


class StoredExamples:
    def __init__(
        self,
        rows: Rows,
        decode: Callable[[Store, Records], Arrays],
        count_tokens: Callable[[Records], NDArray[np.int32]] | None = None,
    ) -> None:
        self.rows = rows
        self._decode = decode
        self._count_tokens = count_tokens

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lengths(self) -> NDArray[np.int32] | None:
        return self.rows.gather(self._count_tokens) if self._count_tokens else None

    def take(self, indices: Indices) -> Arrays:
        return self._decode(self.rows.store, self.rows.read(indices))

    def origins(self, indices: Indices) -> list[Origin]:
        return self.rows.store.origins(self.rows.places(indices))

    def files(self, indices: Indices) -> Indices:
        return self.rows.store.files(self.rows.places(indices))
