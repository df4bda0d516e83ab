"""Ending a block before each thaw, and telling of it."""

from service.specs.faults import listing
from service.training.loop.callback import Callback
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel


class Thawing(Callback):
    def __init__(self, run: RunState, model: TrainableModel) -> None:
        super().__init__(run)
        self._steps, self._weights = model.thaw_steps, model.weights

    def boundaries(self, step: int) -> list[int]:
        return [thaw - 1 for thaw in self._steps if thaw - 1 > step]

    def before_block(self, first: int) -> None:
        if first in self._steps:
            layers = list(dict.fromkeys(w.layer for w in self._weights if w.first_step == first))
            message = f"Thawed {listing(layers) or 'the batch statistics'}."
            self.run.report.event("thawed", first, message, layers=layers)
