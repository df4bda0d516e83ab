"""The sections that decide what becomes of a gradient: `freeze`, `clip`, `guard` and the like."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from service.specs.base import (
    ByShape,
    Count,
    Factor,
    Fraction,
    Index,
    NonNegative,
    Number,
    Positive,
    Section,
)
from service.specs.faults import Fault
from service.specs.patterns import Patterns

MAX_SHARE_OF_FIRST_STEP = 0.05


class Freeze(Section):
    layers: Index = 0
    """The first N numbered blocks: `layer_0`, `layer_1`, ..."""
    embeddings: bool = False
    match: Patterns = []
    only: Patterns = []
    """Train these and freeze the rest."""
    except_: Patterns = Field([], alias="except")
    """Wins over the others."""
    mode: Literal["exclude", "zero_gradient"] = "exclude"
    """With `zero_gradient`, frozen variables still count in the norm and still decay."""
    until_step: Index | None = None
    """What is frozen trains from the step after this one."""
    thaw_every_steps: Count | None = None
    """After `until_step`, thaw one block at a time from the top, this many steps apart."""

    def faults(self) -> Iterator[Fault]:
        if not self.changed("layers", "embeddings", "match", "only"):
            yield from self.without_effect(
                "when nothing is frozen", "mode", "until_step", "thaw_every_steps"
            )
            if self.except_:
                yield Fault("except", "has no effect when nothing is frozen; did you mean only?")
        elif self.thaw_every_steps and self.until_step is None:
            yield Fault("thaw_every_steps", "needs until_step, after which the first block thaws")


class Clip(Section):
    """A clip that is off is null."""

    first_global_norm: Positive | None = None
    """A clip of the global norm ahead of the other clips."""
    value: Annotated[Positive | tuple[Number, Number], ByShape()] | None = None
    """`c` for [-c, c], or [low, high]."""
    norm: Positive | None = None
    """Of each variable's gradient."""
    global_norm: Positive | None = None
    adaptive: Positive | None = None
    """The most that the norm of a unit's gradient may be, as a share of that of its weights."""
    auto: Annotated[bool | None, AfterValidator(lambda is_on: is_on or None)] = None
    """Clip a global norm that is far above the recent ones, as ZClip does."""

    @property
    def limits(self) -> list[str]:
        """The fields that are set."""
        return [name for name, limit in vars(self).items() if limit]

    @property
    def value_range(self) -> tuple[float, float] | None:
        if self.value is None or isinstance(self.value, tuple):
            return self.value
        return -self.value, self.value

    def faults(self) -> Iterator[Fault]:
        if self.norm and self.global_norm:
            yield Fault("global_norm", "cannot be combined with clip.norm; choose one")
        if self.value_range and self.value_range[0] >= self.value_range[1]:
            yield Fault("value", "should be [low, high], with low below high")


class Spike(Section):
    decay: Fraction = 0.995
    sigmas: Positive = 4
    norm_floor: NonNegative = 0.01
    min_threshold: NonNegative = 0


class Guard(Section):
    action: Literal["skip", "zero", "fail"] = "skip"
    reject_norm: Positive | None = None
    spike: Spike | None = None
    max_bad_steps: Count | None = 20
    """That many in a row is divergence; null sets no limit."""
    rollbacks: Index = 0
    rollback_learning_rate_factor: Factor = 0.5

    def faults(self) -> Iterator[Fault]:
        if self.action == "fail":
            yield from self.without_effect(
                "when the first bad step fails the job", "max_bad_steps", "rollbacks"
            )
        if not self.rollbacks:
            yield from self.without_effect("without rollbacks", "rollback_learning_rate_factor")


class Regularization(Section):
    l1: NonNegative = 0
    """Adds `l1 * sign(w)` to the gradient."""
    l2: NonNegative = 0
    """Adds `l2 * w` to the gradient."""


class Average(Section):
    decay: Annotated[Fraction, Field(gt=0)] = 0.999
    """The share of the average that each step keeps."""

    @property
    def steps_to_settle(self) -> int:
        """From then on, little is left in it of the first step's weights."""
        return 1 + math.ceil(math.log(MAX_SHARE_OF_FIRST_STEP, self.decay))
