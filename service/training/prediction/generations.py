"""The texts that a loaded model is in the middle of. They take turns, a moment each."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from service.protocol import Failed, Generate, Generated
from service.specs.generation import Generation
from service.training.model.trainable import TrainableModel

MAX_TEXTS = 16
ABANDONED_SECONDS = 15
BUSY = Failed(code="timeout", message=f"the model is writing {MAX_TEXTS} texts already; try again")


class Unfinished(NamedTuple):
    steps: Iterator[Generation]
    """It holds the cache."""
    token_ids: list[int]
    used_at: float


class Generations:
    def __init__(self, model: TrainableModel) -> None:
        self._generator = model.task.new_generator(model.network, model.input)
        self._generator.merge_adapters()
        self._unfinished: dict[str, Unfinished] = {}

    def advance(self, asked: Generate) -> Generated | Failed:
        """Raises `InvalidSpec` for a request that the model cannot take."""
        known, began = self._unfinished.pop(asked.id, None), time.monotonic()
        if known and known.token_ids == asked.token_ids:
            steps = known.steps
        else:
            recent = began - ABANDONED_SECONDS
            self._unfinished = {k: v for k, v in self._unfinished.items() if v.used_at > recent}
            if len(self._unfinished) >= MAX_TEXTS and not asked.token_ids:
                return BUSY
            steps = self._generator.start(asked.request, asked.token_ids)
        while not (latest := next(steps)).finish_reason:
            if (now := time.monotonic()) - began >= asked.seconds:
                self._unfinished[asked.id] = Unfinished(steps, latest.token_ids, now)
                break
        return Generated(generation=latest)
