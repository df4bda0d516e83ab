"""NumPy's npz: each array is a column, with the rows along its first axis."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from service.data.files import InvalidData, Source
from service.data.formats.arrays import nest
from service.data.formats.base import Sample, TableFormat
from service.data.formats.batches import (
    BATCH_BYTES,
    Batch,
    check_size,
    check_width,
    numbered,
    quoted,
)
from service.data.formats.zips import open_archive
from service.specs.faults import listing
from trainop.picture_folders import is_picture


class _Array(NamedTuple):
    file: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_column_major: bool

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def read(self, start: int, rows: int) -> NDArray[Any]:
        """Must be asked for the rows in order."""
        shape = (rows, *self.shape[1:])
        if not self.is_column_major:
            return np.frombuffer(self.file.read(rows * self.row_bytes), self.dtype).reshape(shape)
        pieces = []
        for column in range(math.prod(self.shape[1:])):
            self.file.seek((column * self.shape[0] + start) * self.dtype.itemsize)
            pieces.append(self.file.read(rows * self.dtype.itemsize))
        return np.frombuffer(b"".join(pieces), self.dtype).reshape(shape, order="F")


class Npz(TableFormat):
    contents = "npz"
    suffixes = (".npz",)
    is_typed = True
    holds_arrays = True

    def recognises(self, sample: Sample) -> bool:
        names = sample.members or []
        arrays = sum(name.endswith(".npy") for name in names)
        # An archive of pictures may have an array beside them.
        has_enough = arrays > 0 and arrays >= sum(map(is_picture, names))
        return has_enough and not any(name.endswith(".pkl") for name in names)

    def batches(self, source: Source, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        with open_archive(source.path) as archive, ExitStack() as stack:
            check_width(len(archive.infolist()))
            arrays = {
                member.filename.removesuffix(".npy"): _open(member, archive, stack)
                for member in archive.infolist()
                if member.filename.endswith(".npy")
            }
            # A lone number, such as a count of classes, belongs to no row.
            arrays = {name: array for name, array in arrays.items() if array.shape}
            total = _row_count(arrays)
            if wanted is not None and (chosen := {n: a for n, a in arrays.items() if n in wanted}):
                arrays = chosen
            arrays = {name: _seekable(array, stack) for name, array in arrays.items()}
            row_bytes = sum(array.row_bytes for array in arrays.values())
            check_size(row_bytes, "one row")
            step = max(1, 2 * BATCH_BYTES // max(row_bytes, 16))
            for start in range(0, total, step):
                rows = min(step, total - start)
                columns = {name: _column(array.read(start, rows)) for name, array in arrays.items()}
                yield Batch(rows, columns, numbered("row", start + 1))


def _open(member: zipfile.ZipInfo, archive: zipfile.ZipFile, stack: ExitStack) -> _Array:
    name = quoted(member.filename.removesuffix(".npy"))
    file = stack.enter_context(archive.open(member))
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_column_major, dtype = read_header(file)
    if dtype.hasobject:
        raise InvalidData(
            f"array {name} holds pickled Python objects, which are never loaded; "
            "convert it with astype(float) or astype(str) before saving"
        )
    is_real = dtype.kind in "biuf" and dtype.itemsize <= 8
    if not (is_real or (dtype.kind in "USMm" and len(shape) <= 1)):
        raise InvalidData(
            f"array {name} has the type {dtype} and the shape {list(shape)}; "
            "only real numbers, booleans, and one string, date or duration a row are read"
        )
    array = _Array(file, shape, dtype, is_column_major and len(shape) > 1)
    if shape and (min(shape) < 0 or not array.row_bytes):
        raise InvalidData(f"array {name} has the shape {list(shape)}, so its rows are empty")
    if member.file_size - file.tell() != math.prod(shape) * dtype.itemsize:
        raise InvalidData(f"array {name} is damaged: its size does not match its shape")
    return array


def _row_count(arrays: dict[str, _Array]) -> int:
    counts = {array.shape[0] for array in arrays.values()}
    if len(counts) > 1:
        sizes = listing(f"{name} has {array.shape[0]}" for name, array in arrays.items())
        raise InvalidData(
            f"the arrays differ in their number of rows ({sizes}); "
            "save each split as its own file, with np.savez(file, x=x, y=y)"
        )
    return min(counts, default=0)


def _seekable(array: _Array, stack: ExitStack) -> _Array:
    """Rows of a column-major array, as pandas gives, are scattered, and zip seeks slowly."""
    if not array.is_column_major:
        return array
    unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(array.file, unpacked)
    return array._replace(file=unpacked)


def _column(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind in "US":
        return pa.array(values.tolist(), pa.binary() if values.dtype.kind == "S" else pa.string())
    if values.dtype.kind in "Mm":
        is_day = values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in "YMWD"
        return pa.array(values.astype(f"{values.dtype.kind}8[{'D' if is_day else 'us'}]"))
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
    return nest(pa.array(flat), values.shape[1:])
