"""Trajectories that were recorded with torch.optim 2.13 and optax 0.2.9."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "cases" / "optimizers"
MODEL, DATA = FOLDER / "model.keras", FOLDER / "train.npz"
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/*.json"))}


def blocks_job(steps=24, **sections):
    """Three numbered blocks and a head, on 64 rows in file order."""
    return {
        "task": "classification",
        "model": {"type": "keras", "file": MODEL},
        "data": {"train": DATA, "shuffle": False, "validation_fraction": 0},
        "train": {"steps": steps, "batch_size": 16},
        **sections,
    }
