"""Trains on a table and a corpus of 2 GB and of a tenth of that, and measures time and memory.

    python -m benchmarks.large_data [--gigabytes 2] [--only table|corpus|pictures]

It also trains on 100,000 pictures and on a tenth of them.
Memory is each process's peak resident size, as Linux counts it.
"""

import argparse
import re
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.support.pictures import encoded
from tests.support.stack import Stack, children

MAX_API_MB, MAX_TRAINER_MB = 300, 2000
PICTURES = 100_000
MAX_GROWTH = 1.05
"""Allocators keep a little more over a longer run."""
MAX_JOB_SECONDS = 3600
SPECS = {
    "table": {
        "task": "classification",
        "model": {"type": "mlp"},
        "data": {"train": "table.csv", "target": "label"},
        "train": {"steps": 5000, "batch_size": 256},
        "evaluation": {"every_steps": 5000},
    },
    "corpus": {
        "task": "language_modeling",
        "model": {"type": "transformer", "layers": 1, "width": 32},
        "data": {"train": "corpus.txt"},
        "train": {"steps": 200},
        "evaluation": {"max_batches": 10},
    },
    "pictures": {
        "task": "classification",
        "model": {"type": "pretrained", "name": "microsoft/resnet-50"},
        "data": {"train": "photos.zip", "image_size": 64, "augment": ["crop", "flip"]},
        "freeze": {"embeddings": True, "layers": 13},
        "train": {"steps": 30},
        "evaluation": {"max_batches": 10},
    },
}


def write_file(kind: str, path: Path, size: float) -> None:
    """A block of random lines over and over, each time with another first word."""
    draw = np.random.default_rng(0)
    if kind == "pictures":
        with zipfile.ZipFile(path, "w") as archive:
            for number in range(int(size)):
                pixels = draw.integers(256, size=(72, 96, 3), dtype=np.uint8)
                archive.writestr(f"{number % 10}/{number}.jpg", encoded(pixels, "JPEG"))
        return
    if kind == "table":
        header = ",".join(["round", *(f"x{column}" for column in range(20)), "label"]) + "\n"
        rows = draw.normal(size=(20_000, 20))
        lines = [f",{','.join(f'{x:.5f}' for x in row)},{'ab'[int(row[0] > 0)]}\n" for row in rows]
    else:
        words = ["".join(draw.choice(list("etaoinshr"), draw.integers(2, 9))) for _ in range(999)]
        header, lines = "", [f" {' '.join(draw.choice(words, 12))}\n" for _ in range(20_000)]
    with path.open("w") as file:
        file.write(header)
        for number in range(sys.maxsize):
            file.write(str(number).join(["", *lines]))
            if file.tell() >= size:
                return


def record_peaks(pid: int, peaks: dict[str, float]) -> None:
    for child in children(pid):
        record_peaks(child, peaks)
        with suppress(OSError, TypeError):
            command = Path(f"/proc/{child}/cmdline").read_text().split("\0")
            part = (
                "trainer"
                if "service.training" in command
                else "api"
                if "api" in command
                else "worker"
            )
            kilobytes = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child}/status").read_text())[1]
            peaks[part] = max(peaks.get(part, 0), int(kilobytes) * 1024 / 1e6)


def measure(kind: str, size: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch) / "home") as stack:
        path, client, figures = Path(scratch) / SPECS[kind]["data"]["train"], stack.client, {}
        write_file(kind, path, size)
        up = stack.up()

        def has_succeeded(job: dict) -> bool:
            record_peaks(up.pid, figures)
            if job["step"]:
                figures.setdefault("first_step_s", time.monotonic() - began)
            time.sleep(0.2)
            return job["state"] == "succeeded"

        began = time.monotonic()
        job_id = client.submit(SPECS[kind], path)
        figures["upload_s"] = time.monotonic() - began
        for name in ("first_job_s", "second_job_s"):
            began = time.monotonic()
            job = client.wait_until(job_id, has_succeeded, MAX_JOB_SECONDS)
            figures[name] = time.monotonic() - began
            if name == "first_job_s":
                job_id = client.post("/jobs", json=job["spec"])["id"]
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--only", choices=SPECS)
    arguments, holds = parser.parse_args(), True
    for kind in [arguments.only] if arguments.only else SPECS:
        seconds, peaks = [], []
        whole, unit = (
            (PICTURES, "") if kind == "pictures" else (arguments.gigabytes * 1e9, " bytes")
        )
        for size in (whole / 10, whole):
            figures = measure(kind, size)
            print(
                f"{kind}, {size:,.0f}{unit}:",
                {k: round(v, 1) for k, v in figures.items()},
                flush=True,
            )
            seconds.append(figures["upload_s"] + figures["first_job_s"])
            peaks.append(figures["api"] + figures["worker"] + figures["trainer"])
            holds &= figures["api"] < MAX_API_MB and figures["trainer"] < MAX_TRAINER_MB
        print(f"{kind}: ten times the data took {seconds[1] / seconds[0]:.1f} times as long")
        holds &= seconds[1] <= 10 * seconds[0]
        holds &= kind != "pictures" or peaks[1] <= MAX_GROWTH * peaks[0]
    sys.exit(not holds)


if __name__ == "__main__":
    main()
