"""Writing a prediction's rows in parts, each of which stands on its own once it is stored."""

import errno
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import safe_open
from safetensors.numpy import save

from service.data.examples import Arrays
from service.protocol import Part
from service.storage import flush_to_disk
from service.training.prediction.tally import Tally

MAX_PART_ROWS = 1 << 16
MAX_PART_BYTES = 16 << 20
MAX_PART_SECONDS = 30
"""Of work that a lost worker takes with it."""


class PartWriter:
    def __init__(self, folder: Path, tally: Tally) -> None:
        """`tally` counts the rows as they are added."""
        self._folder, self._tally = folder, tally
        self._begin()

    def add(self, rows: pa.RecordBatch, examined: Arrays) -> None:
        self._batches.append(rows)
        self._examined += [examined] if examined else []
        self._bytes += rows.nbytes + sum(each.nbytes for each in examined.values())

    @property
    def rows(self) -> int:
        return self._tally.rows - self._first_row

    @property
    def is_full(self) -> bool:
        is_old = time.monotonic() - self._began > MAX_PART_SECONDS
        return is_old or self.rows >= MAX_PART_ROWS or self._bytes >= MAX_PART_BYTES

    def write(self) -> Part:
        self._folder.mkdir(parents=True, exist_ok=True)
        part = Part(
            first_row=self._first_row,
            rows=self.rows,
            failed_rows=self._tally.failed_rows - self._failed_before,
            path=self._folder / f"rows-{self._first_row}.parquet",
            examined=self._folder / f"examined-{self._first_row}.safetensors",
        )
        with part.path.open("wb") as file:
            table = pa.Table.from_batches(self._batches)
            pq.write_table(
                table, file, compression="zstd", use_dictionary=False, write_page_checksum=True
            )
        names = self._examined[0] if self._examined else ()
        joined = {name: np.concatenate([each[name] for each in self._examined]) for name in names}
        part.examined.write_bytes(save(joined, {"tally": self._tally.model_dump_json()}))
        flush_to_disk(*part.files, self._folder, self._folder.parent)
        self._begin()
        return part.model_copy(update={"size": part.path.stat().st_size})

    def _begin(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._examined: list[Arrays] = []
        self._first_row, self._failed_before = self._tally.rows, self._tally.failed_rows
        self._bytes, self._began = 0, time.monotonic()


def read_examined(part: Part) -> tuple[Arrays, Tally]:
    """With the tally of all the rows up to the part's end."""
    if not part.examined.exists():
        raise FileNotFoundError(errno.ENOENT, f"the rows from {part.first_row:,} on are gone")
    with safe_open(part.examined, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return arrays, Tally.model_validate_json(file.metadata()["tally"])
