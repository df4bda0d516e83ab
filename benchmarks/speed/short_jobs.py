"""Many small jobs, and sweeps of them, beside one Keras script that does the same."""

import csv
import json
import math
import statistics
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed.service import Service, running_service
from benchmarks.speed.training import BATCH, NO_DATA, printed, script
from benchmarks.speed.turns import Bench, Check, Findings, Ratio

JOBS, JOB_EPOCHS = 12, 8
TRIALS, FACTOR, SEEDS = 27, 3, range(5)
RANGES = {"rate": [1e-4, 1e-1], "dropout": [0, 0.5], "weight_decay": [1e-4, 1.0]}


class Table(NamedTuple):
    file: str
    separator: str
    target: str
    task: str
    metric: str
    first_epochs: int
    """Up to the first of three rungs."""
    unused: tuple[str, ...] = ()


WINE = Table("winequality-red.csv", ";", "quality", "regression", "rmse", 3)
CHURN = Table("telco-churn.csv", ",", "Churn", "classification", "loss", 1, ("customerID",))


class Rows:
    """One split for both. The script gets it scaled and encoded, which is not counted for it."""

    def __init__(self, bench: Bench, table: Table) -> None:
        assert bench.data
        with (bench.data / table.file).open(newline="") as file:
            header, *rows = csv.reader(file, delimiter=table.separator)
        used = [name not in table.unused for name in header]
        header, cells = np.array(header)[used], np.array(rows)[:, used]
        cells = np.random.default_rng(0).permutation(cells)
        self.table, self._folder, cut = table, bench.scratch, len(cells) * 4 // 5
        self.epoch_steps = math.ceil(cut / BATCH)
        for name, part in (("train", cells[:cut]), ("validation", cells[cut:])):
            with (self._folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([header, *part])
        columns = dict(zip(header, cells.T, strict=True))
        target = columns.pop(table.target)
        x, y = np.hstack([_encoded(each, cut) for each in columns.values()]), _encoded(target, cut)
        self._classes = y.shape[1] if table.task == "classification" else 0
        self._scale = 1 if self._classes else target[:cut].astype(float).std()
        y = y.argmax(axis=1) if self._classes else y
        np.savez(self._folder / "rows.npz", x=x[:cut], y=y[:cut], held_x=x[cut:], held_y=y[cut:])

    def spec(self, service: Service, epochs: int) -> dict:
        files = {
            name: service.upload(self._folder / f"{name}.csv") for name in ("train", "validation")
        }
        return {
            "task": self.table.task,
            "model": {"type": "mlp"},
            "data": files | {"target": self.table.target},
            "train": {"epochs": epochs},
            "evaluation": {"metric": self.table.metric},
        }

    def for_script(self, **settings: object) -> Path:
        arrays = {"arrays": str(self._folder / "rows.npz"), "classes": self._classes}
        (path := self._folder / "table.json").write_text(json.dumps(arrays | settings))
        return path

    def score(self, loss_of_script: float) -> float:
        return loss_of_script if self._classes else math.sqrt(loss_of_script) * self._scale


def _encoded(cells: np.ndarray, training_rows: int) -> np.ndarray:
    try:
        values = np.array([float(cell.strip() or "nan") for cell in cells], np.float32)
    except ValueError:
        return (cells[:, None] == np.unique(cells)).astype(np.float32)
    known = values[:training_rows]
    return np.nan_to_num((values - np.nanmean(known)) / np.nanstd(known))[:, None]


def _timed(*command: object) -> tuple[float, list[str]]:
    began = time.perf_counter()
    output = printed(*command)
    return time.perf_counter() - began, output


def _run_jobs(service: Service, specs: list[dict]) -> float:
    began = time.perf_counter()
    for job_id in [service.client.post("/jobs", json=spec)["id"] for spec in specs]:
        service.client.wait(job_id)
    return time.perf_counter() - began


def short_jobs(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    rows, rates = Rows(bench, WINE), np.geomspace(1e-4, 1e-2, JOBS).tolist()
    settings = rows.for_script(rates=rates, epochs=JOB_EPOCHS)
    keras = (*script(bench, "keras", "tables_keras"), "jobs", settings, bench.scratch / "exports")
    with running_service(bench) as service:
        spec = rows.spec(service, JOB_EPOCHS)
        specs = [spec | {"schedule": {"learning_rate": rate}} for rate in rates]
        seconds = bench.medians(
            {
                "Trainop": partial(_run_jobs, service, specs),
                "one script": lambda: _timed(*keras)[0],
            }
        )
    what = f"{JOBS} jobs of {JOB_EPOCHS * rows.epoch_steps} steps"
    yield Ratio(what, *seconds.values(), "s", at_most=0.4)


def _run_sweep(service: Service, rows: Rows, seed: int) -> tuple[float, float]:
    first = rows.table.first_epochs
    spec = {
        "job": rows.spec(service, first * FACTOR**3),
        "search": {
            "schedule.learning_rate": {"log": RANGES["rate"]},
            "model.dropout": {"uniform": RANGES["dropout"]},
            "optimizer.weight_decay": {"log": RANGES["weight_decay"]},
            # The script's trials each start from other weights, too.
            "train.seed": {"int": [0, 10**6]},
        },
        "trials": TRIALS,
        "halving": {"first_steps": first * rows.epoch_steps, "factor": FACTOR},
        "seed": seed,
    }
    began = time.perf_counter()
    sweep = service.client.wait_for_sweep(service.client.post("/sweeps", json=spec)["id"])
    return time.perf_counter() - began, sweep["best"]["score"]


def sweeps(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    for table in (WINE, CHURN):
        rows, first = Rows(bench, table), table.first_epochs
        halving = {"first_epochs": first, "factor": FACTOR, "epochs": first * FACTOR**3}
        settings = rows.for_script(**RANGES, **halving, trials=TRIALS)
        keras = (*script(bench, "keras", "tables_keras"), "search", settings)
        searches = [_timed(*keras, seed) for seed in SEEDS]
        their_seconds = statistics.median(seconds for seconds, _ in searches)
        theirs = [rows.score(float(output[-1])) for _, output in searches]
        with running_service(bench) as service:
            seconds, ours = zip(*(_run_sweep(service, rows, s) for s in SEEDS), strict=True)
        yield Ratio(table.file, statistics.median(seconds), their_seconds, "s", at_most=0.5)
        found = f"{table.metric} {_spread(ours)} against Optuna's {_spread(theirs)}"
        yield Check(f"{found}, within its spread", statistics.mean(ours) <= max(theirs))


def _spread(scores: list[float] | tuple[float, ...]) -> str:
    return f"{statistics.mean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})"


GROUPS = {"short-jobs": short_jobs, "sweeps": sweeps}
