"""Explaining bad steps: why, which variables, and which rows of the user's files."""

import logging
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from service.data.examples import Indices, Origin
from service.inputs import INPUTS
from service.specs.faults import listing
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.runner.blocks import BlockRunner
from service.training.step.guard import Verdict
from service.training.step.train_op import StepResult

logger = logging.getLogger(__name__)

LARGEST_NORMS = 5
MAX_ROWS = 1024
MAX_EVENTS = 1000
MAX_PICTURES = 32
MAX_EVENTS_WITH_PICTURES = 20
# A streak of bad steps that goes on for longer is reported in parts, so that nobody waits for it.
MAX_WAIT_SECONDS = 10


@dataclass
class BadStreak:
    """Bad steps in a row, with the evidence of the first."""

    step: int
    cause: str
    evidence: dict[str, Any]
    count: int = 0
    rows: dict[Origin, None] = field(default_factory=dict)
    non_finite_rows: dict[Origin, None] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)

    @property
    def points_at_weights(self) -> bool:
        """Not finite, although the data was."""
        return self.evidence["reason"].startswith("non_finite") and not self.non_finite_rows

    @property
    def message(self) -> str:
        last = self.step + self.count - 1
        steps = f"Step {last} was" if self.count == 1 else f"Steps {self.step} to {last} were"
        message = f"{steps} bad: {self.cause}."
        if self.non_finite_rows:
            rows = listing(f"{file} row {row}" for file, row, _ in self.non_finite_rows)
            message += f" The data holds a NaN or an infinity in {rows} (counted from 0)."
        return message


class BadSteps(Callback):
    def __init__(self, run: RunState, model: TrainableModel, runner: BlockRunner) -> None:
        super().__init__(run)
        self._input, self._op = model.input, runner.op
        self._has_pictures = INPUTS[model.input_kind].gives == "pixels"
        self._open: BadStreak | None = None
        self._events = 0
        self.latest: BadStreak | None = None

    def after_block(self, block: StepBlock) -> None:
        for at in np.flatnonzero(block.results.verdict > Verdict.LOSS_SCALE_OVERFLOW).tolist():
            self._add(block.first + at, StepResult(*(column[at] for column in block.results)))
        if (streak := self._open) and (
            streak.step + streak.count <= self.run.step
            or time.monotonic() - streak.began > MAX_WAIT_SECONDS
        ):
            self.flush()

    def _add(self, step: int, result: StepResult) -> None:
        """Takes the result of one step."""
        if self._open and self._open.step + self._open.count != step:
            self.flush()
        streak = self._open = self.latest = self._open or self._begin(step, result)
        streak.count += 1
        if len(streak.rows) < MAX_ROWS and self._events < MAX_EVENTS:
            examples, indices = self.run.order.examples, self.run.order.indices(step)
            streak.rows |= dict.fromkeys(examples.origins(indices))
            streak.non_finite_rows |= dict.fromkeys(examples.origins(self._non_finite(indices)))

    def flush(self) -> None:
        streak, self._open = self._open, None
        if streak is None or self._events >= MAX_EVENTS:
            return
        self._events += 1
        message = streak.message
        if self._events == MAX_EVENTS:
            message += " Later bad steps show only in the metrics."
        logger.warning(message)
        data = streak.evidence | {
            "count": streak.count,
            "last_step": streak.step + streak.count - 1,
            "rows": [origin.as_json() for origin in streak.rows],
            "non_finite_rows": [origin.as_json() for origin in streak.non_finite_rows],
        }
        self.run.report.event("bad_step", streak.step, message, **data)

    def _begin(self, step: int, result: StepResult) -> BadStreak:
        verdict, norm = Verdict(int(result.verdict)), float(result.grad_norm)
        names = [weight.name for weight in self._op.weights]
        variables = [names[place] for place in np.flatnonzero(result.non_finite)]
        # NumPy sorts NaN last, which here means largest.
        largest = np.argsort(result.grad_norms)[::-1][:LARGEST_NORMS]
        reason = verdict.name.lower()
        if verdict == Verdict.NON_FINITE_LOSS:
            cause = f"the loss was {result.loss}"
        elif verdict == Verdict.NON_FINITE_GRADIENT and variables:
            cause = f"the gradient of {listing(variables)} was not finite"
        elif verdict == Verdict.NON_FINITE_GRADIENT:
            reason, cause = "non_finite_norm", "the gradient norm overflowed"
        elif verdict == Verdict.REJECT_NORM:
            cause = f"the gradient norm of {norm:.4g} reached guard.reject_norm"
        else:
            cause = f"the gradient norm of {norm:.4g} was a spike"
        evidence = {
            "reason": reason,
            "loss": float(result.loss),
            "grad_norm": norm,
            "variables": variables,
            "largest_norms": {names[at]: float(result.grad_norms[at]) for at in largest},
        }
        return BadStreak(step, cause, evidence | self._pictures(step))

    def _pictures(self, step: int) -> dict[str, Any]:
        """The first of the step's rows, as it got them."""
        if not self._has_pictures or self._events >= MAX_EVENTS_WITH_PICTURES:
            return {}
        order = self.run.order
        rows = order.indices(step)[:MAX_PICTURES]
        steps = np.full(len(rows), step)
        batch = self._input.augmented(order.examples.take(rows), order.seed, steps, rows)
        pairs = zip(order.examples.origins(rows), self._input.thumbnails(batch), strict=True)
        return {"pictures": [origin.as_json() | {"picture": each} for origin, each in pairs]}

    def _non_finite(self, indices: Indices) -> Indices:
        found = np.zeros(len(indices), bool)
        for key, array in self.run.order.examples.take(indices).items():
            if array.dtype.kind in "fc":
                found |= self._input.is_broken(key, array).reshape(len(indices), -1).any(axis=1)
        return indices[found]
