"""A CSV file that no job has read, and scoring a large one, beside scripts in new processes."""

import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.speed.service import running_service
from benchmarks.speed.training import script, seconds_to_done
from benchmarks.speed.turns import Bench, Findings, Ratio
from trainop import Client

COLUMNS, TRAINING_ROWS, SCORED_ROWS = 20, 20_000, 1_000_000


def write_table(path: Path, rows: int, seed: int, has_label: bool = True) -> Path:
    numbers = np.random.default_rng(seed).normal(size=(COLUMNS, rows)).round(4)
    columns = {f"x{at}": each for at, each in enumerate(numbers)}
    columns |= {"label": np.where(numbers[0] > 0, "a", "b")} if has_label else {}
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def spec_for(file: object, steps: int) -> dict:
    data = {"train": str(file), "target": "label"}
    return {"task": "classification", "model": "mlp", "data": data, "train": {"steps": steps}}


def new_table(bench: Bench) -> Findings:
    file, seeds = bench.scratch / "table.csv", count()
    with running_service(bench) as service:

        def ours() -> float:
            stored = service.upload(write_table(file, TRAINING_ROWS, next(seeds)))
            return service.seconds_to_first_step(spec_for(stored, 1_000_000))

        cold = partial(seconds_to_done, *script(bench, "keras", "table_pandas"), "first-step", file)
        first, theirs = bench.medians({"Trainop": ours, "a cold script": cold}).values()
    yield Ratio("a cold script over Trainop", theirs, first, "s", at_least=4)


def scoring(bench: Bench) -> Findings:
    """From the file on the user's disk to the answers in another, so with the upload."""
    new = write_table(bench.scratch / "new.csv", SCORED_ROWS, 1, has_label=False)
    answers = bench.scratch / "answers.csv"
    with running_service(bench) as service, Client(service.client.url) as client:
        file = write_table(bench.scratch / "table.csv", TRAINING_ROWS, 0)
        job = client.wait(client.submit(spec_for(file, 100)))

        def ours() -> float:
            service.wait_until_idle()
            began = time.perf_counter()
            scored = client.wait_for_prediction(client.predict_file(job, new))
            client.download_prediction(scored, answers)
            return time.perf_counter() - began

        peer = (*script(bench, "keras", "table_pandas"), "score", new, answers)
        contenders = {"Trainop": ours, "pandas and Keras": partial(seconds_to_done, *peer)}
        seconds, theirs = bench.medians(contenders).values()
    yield Ratio("pandas and Keras over Trainop", theirs, seconds, "s", at_least=2)


GROUPS = {"new-table": new_table, "scoring": scoring}
