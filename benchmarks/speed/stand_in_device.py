"""The trainer's loop around a step that sleeps for as long as its batch takes to prepare.

It prints the share of time that the step waited: by its own clock, and as `device/waiting`.
The metric is lower, as it counts a finished call's wait for the GIL as work.
"""

import math
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf

from service.training.runner import read_ahead
from service.training.runner.blocks import SCALARS, BlockRunner
from service.training.runner.feeds import Feed
from tests.support.trainer import Trainer

STEP_SECONDS = 0.02
STEPS = 250
# A megabyte, so that a few batches are read at once.
BATCH, WIDTH = 256, 1024


def slow_take(feed: Feed, indices: np.ndarray, first: int | None = None, take=Feed.take) -> dict:
    """It spins in Python, and so competes with the loop for the GIL."""
    done = time.perf_counter() + len(indices) * STEP_SECONDS
    arrays = take(feed, indices, first)
    while time.perf_counter() < done:
        pass
    return arrays


def main() -> None:
    folder, overlaps = Path(sys.argv[1]), sys.argv[2] == "overlapped"
    x = np.random.default_rng(0).normal(size=(8 * BATCH, WIDTH)).astype(np.float32)
    np.savez(file := folder / "rows.npz", x=x, y=x[:, 0] > 0)
    blocks: list[tuple[float, int]] = []

    def new_block_call(runner: BlockRunner, *_: object) -> object:
        def call(buffers: dict, rates: np.ndarray, first: int, count: int) -> tuple:
            blocks.append((time.perf_counter(), int(count)))
            time.sleep(int(count) * STEP_SECONDS)
            rows = np.zeros((count, SCALARS + 2 * len(runner.op.weights)), np.float32)
            return tf.constant(rows), tf.zeros(2 * len(runner.op.weights))

        return call

    spec = {
        "task": "classification",
        "model": {"type": "mlp", "hidden": []},
        "data": {"train": file, "validation_fraction": 0},
        "train": {"steps": STEPS, "batch_size": BATCH},
    }
    if not overlaps:
        read_ahead.MIN_SECONDS_FOR_THREAD = math.inf
    with (
        mock.patch.object(Feed, "take", slow_take),
        mock.patch.object(BlockRunner, "_new_block_call", new_block_call),
    ):
        run = Trainer(folder).train(spec)
    # The first block is left out, as it is of the metric.
    busy = STEP_SECONDS * sum(count for _, count in blocks[1:-1])
    steps, shares = zip(*run.history["device/waiting"].items(), strict=True)
    reported = np.average(shares, weights=np.diff([1, *steps]))
    print(1 - busy / (blocks[-1][0] - blocks[1][0]), reported)


if __name__ == "__main__":
    main()
