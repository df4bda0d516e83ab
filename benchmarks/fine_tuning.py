"""Fine-tunes MiniLM on Banking77 through the API, with one setting changed at a time.

    python -m benchmarks.fine_tuning DATA_FOLDER [SETTING ...]

The folder holds banking77/{train,test}.csv. The model is downloaded from the Hugging Face Hub.
"""

import argparse
import tempfile
from datetime import datetime
from pathlib import Path
from statistics import mean

from service.devices.cpu import lacks_bfloat16
from tests.support.client import Client
from tests.support.stack import Stack

MAX_JOB_SECONDS = 3600
SCHEDULE = {"type": "linear", "learning_rate": 2e-4, "warmup": {"ratio": 0.1}}
PLAIN = {
    "task": "classification",
    "model": {"type": "pretrained", "name": "sentence-transformers/all-MiniLM-L6-v2"},
    "data": {"train": "train.csv", "test": "test.csv", "text": "text", "target": "category"},
    "schedule": SCHEDULE,
    "freeze": {"embeddings": True},
    "clip": {"global_norm": 1},
}
FAST_HEAD = {"groups": [{"match": "^head/", "learning_rate_scale": 10}]}
SETTINGS = {
    "plain": {},
    "head": FAST_HEAD,
    "layer-decay": FAST_HEAD | {"optimizer": {"layer_decay": 0.8}},
    "thaw": FAST_HEAD
    | {"freeze": {"embeddings": True, "layers": 6, "until_step": 50, "thaw_every_steps": 60}},
    "muon": FAST_HEAD | {"optimizer": {"type": "muon", "weight_decay": 0.01}},
    "auto-clip": FAST_HEAD | {"clip": {"auto": True}},
}


def run(client: Client, folder: Path, changes: dict, seed: int) -> dict:
    precision = "float32" if lacks_bfloat16() else "mixed_bfloat16"
    spec = PLAIN | changes | {"train": {"epochs": 2, "seed": seed, "precision": precision}}
    job_id = client.submit(spec, folder / "train.csv", folder / "test.csv")
    return client.wait(job_id, seconds=MAX_JOB_SECONDS)


def seconds(job: dict) -> float:
    began, ended = (datetime.fromisoformat(job[key]) for key in ("started_at", "finished_at"))
    return (ended - began).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Stack(Path(scratch) / "home") as stack:
        stack.up()
        for name in options.settings:
            folder, changes = options.data / "banking77", SETTINGS[name]
            jobs = [run(stack.client, folder, changes, seed) for seed in range(options.seeds)]
            scores = [job["metrics"]["test/accuracy"] for job in jobs]
            found = sorted({each["type"] for job in jobs for each in job["findings"]})
            print(
                f"{name}: test accuracy {mean(scores):.4f} ({min(scores):.4f} to "
                f"{max(scores):.4f}), {mean(map(seconds, jobs)):.0f} s, "
                f"{mean(job['clipped_share'] for job in jobs):.0%} clipped, findings: {found}",
                flush=True,
            )


if __name__ == "__main__":
    main()
