"""The finding that the validation loss has risen while the training loss fell."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from service.protocol import Best, Finding

# Of the loss itself, and of the run's first: a loss near 0 doubles by chance.
MIN_CHANGE, MIN_CHANGE_OF_FIRST = 0.1, 0.05


class Losses(BaseModel):
    step: int
    validation: float
    training: float
    """The mean since the evaluation before."""


class Overfitting(BaseModel):
    total: float = 0
    steps: int = 0
    """Like `total`, of the good steps since the last evaluation."""
    lowest: Losses | None = None
    last_two: list[Losses] = []

    def observe_training(self, losses: NDArray[np.float32]) -> None:
        self.total += float(losses.sum(dtype=float))
        self.steps += len(losses)

    def observe_validation(self, step: int, loss: float) -> None:
        if self.steps and math.isfinite(loss):
            latest = Losses(step=step, validation=loss, training=self.total / self.steps)
            self.last_two = [*self.last_two[-1:], latest]
            if self.lowest is None or loss < self.lowest.validation:
                self.lowest = latest
        self.total, self.steps = 0, 0

    def finding(self, first_loss: float, best: Best | None, length_field: str) -> Finding | None:
        if (lowest := self.lowest) is None:
            return None
        rise = max(MIN_CHANGE * abs(lowest.validation), MIN_CHANGE_OF_FIRST * abs(first_loss))
        latest = self.last_two[-1]
        # One evaluation alone may be noise, unless the one before was on the same way.
        rises = [each.validation - lowest.validation for each in self.last_two]
        has_fallen = latest.training < lowest.training - MIN_CHANGE * abs(lowest.training)
        if not (rises[-1] > rise and rises[0] > rise / 2 and has_fallen):
            return None
        kept = (
            f" The best checkpoint by {best.metric} is that of step {best.step:,}." if best else ""
        )
        return Finding(
            type="overfitting",
            field=length_field,
            message=(
                f"The model overfits: from step {lowest.step:,} to {latest.step:,} the validation "
                f"loss rose from {lowest.validation:.3g} to {latest.validation:.3g}, while the "
                f"training loss fell from {lowest.training:.3g} to {latest.training:.3g}.{kept} "
                f"Lower {length_field}, set evaluation.patience, or raise optimizer.weight_decay."
            ),
        )
