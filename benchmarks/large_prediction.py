"""Scores a million rows and ten million, and compares the peak memory of each process.

    python -m benchmarks.large_prediction [--rows 10000000]

The file has the target, so each prediction also makes a report, and its rows are downloaded in
every format. Memory is each process's peak resident size, as Linux counts it.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.large_data import MAX_GROWTH, record_peaks
from tests.support.stack import Stack
from trainop import Client

BLOCK_ROWS = 10_000


def write_table(path: Path, rows: int) -> Path:
    """A block of random rows over and over, each with an id of its own."""
    draw = np.random.default_rng(0)
    numbers, noise = draw.normal(size=(BLOCK_ROWS, 2)), draw.normal(size=BLOCK_ROWS)
    block = [
        f"{x:.4f},{y:.4f},{'ab'[int(x + more > 0)]}\n"
        for (x, y), more in zip(numbers, noise, strict=True)
    ]
    with path.open("w") as file:
        file.write("id,x,y,outcome\n")
        file.writelines(f"{row},{block[row % BLOCK_ROWS]}" for row in range(rows))
    return path


def train(stack: Stack, folder: Path) -> str:
    table = str(write_table(folder / "train.csv", BLOCK_ROWS))
    spec = {
        "task": "classification",
        "model": {"type": "mlp"},
        "data": {"train": table, "target": "outcome", "exclude": ["id"]},
        "train": {"steps": 100},
    }
    stack.up()
    with Client(stack.client.url) as client:
        return client.wait(client.submit(spec)).id


def measure(stack: Stack, job_id: str, folder: Path, rows: int) -> dict[str, float]:
    table, peaks, up = write_table(folder / "new.csv", rows), {}, stack.up()
    with Client(stack.client.url) as client:
        queued = client.predict_file(job_id, table, keep="id")
        while not (prediction := client.prediction(queued)).has_finished:
            for _ in range(10):
                record_peaks(up.pid, peaks)
                time.sleep(0.1)
        assert prediction.report and prediction.report.rows == rows, prediction.error
        for name in ("parquet", "jsonl", "csv"):
            saved = client.download_prediction(prediction, folder / "scored", format=name)
    record_peaks(up.pid, peaks)
    with saved.open() as file:
        ids = (line.partition(",")[0] for line in file)
        assert next(ids) == "id"
        assert all(int(found) == row for found, row in zip(ids, range(rows), strict=True))
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    most, peaks = parser.parse_args().rows, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Stack(folder / "home") as stack:
            job_id = train(stack, folder)
        for rows in (most // 10, most):
            # New processes, whose peaks are this prediction's alone.
            with Stack(folder / "home") as stack:
                peaks.append(measure(stack, job_id, folder, rows))
            print(f"{rows:,} rows, in MB:", {k: round(v) for k, v in peaks[-1].items()}, flush=True)
    sys.exit(any(peaks[1][part] > MAX_GROWTH * peak for part, peak in peaks[0].items()))


if __name__ == "__main__":
    main()
