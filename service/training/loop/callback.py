"""The shape of an action between blocks of steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from service.training.loop.state import RunState
from service.training.progress import Diverged
from service.training.runner.weight_norms import Norms
from service.training.step.train_op import StepResult


@dataclass
class StepBlock:
    """Steps that have just run. Later callbacks see what earlier ones add."""

    first: int
    rates: NDArray[np.float32]
    results: StepResult
    seconds: float
    reached_bad_step_limit: bool
    norms: Norms | None
    """Of the last step, if a callback needs them."""
    scores: dict[str, float] = field(default_factory=dict)
    is_best: bool = False
    gradient_norms: dict[str, float] = field(default_factory=dict)
    """Of the last step, if a summary was due."""


@dataclass
class Callback:
    """What must outlast a resume belongs in `run.progress`, which each checkpoint holds."""

    run: RunState
    intervals: Sequence[int | None] = field(default=(), kw_only=True)
    """It is due at their multiples."""

    def is_due(self, step: int) -> bool:
        return any(step % interval == 0 for interval in self.intervals if interval)

    def boundaries(self, step: int) -> list[int]:
        """Steps after this one that no block may run past."""
        return [step + interval - step % interval for interval in self.intervals if interval]

    def needs_norms(self, step: int) -> bool:
        """For a block that ends with this step."""
        return False

    def on_start(self) -> None: ...

    def before_block(self, first: int) -> None: ...

    def after_block(self, block: StepBlock) -> None:
        """May raise `Diverged`."""

    def on_pause(self) -> None:
        """The run stops, or waits for its lease."""

    def on_divergence(self, divergence: Diverged) -> None:
        """The run goes on from `run.progress`, unless one callback raises."""

    def on_end(self) -> None:
        """No step follows, for whatever reason."""
