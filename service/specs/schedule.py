"""The `schedule` section. `rates.py` turns it into numbers."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from service.specs.base import (
    ByType,
    Count,
    Factor,
    Fraction,
    Index,
    NonNegative,
    Positive,
    Section,
)
from service.specs.faults import Fault

DEFAULT_LEARNING_RATE = 1e-3


class Warmup(Section):
    steps: Index | None = None
    ratio: Annotated[NonNegative, Field(le=1)] | None = None
    """A share of the job's steps, rounded down."""
    start_learning_rate: NonNegative = 0
    power: Positive = 1
    min_index: Index = 0
    """Earlier steps use the rate of this index."""
    toward: Literal["peak", "end", "current"] = "peak"

    def faults(self) -> Iterator[Fault]:
        if (self.steps is None) == (self.ratio is None):
            yield Fault("", "takes one of steps and ratio")
        elif not self.steps and not self.ratio:
            yield from self.without_effect(
                "in a warmup of no steps", "start_learning_rate", "power", "min_index", "toward"
            )


class _Schedule(Section):
    type: str
    first_index: Index = 0
    """The index of step 1."""


class _WithWarmup(_Schedule):
    warmup: Warmup | None = None


class _FromPeak(_WithWarmup):
    learning_rate: NonNegative = DEFAULT_LEARNING_RATE


class Constant(_FromPeak):
    type: Literal["constant"]

    def faults(self) -> Iterator[Fault]:
        if self.warmup is None:
            yield from self.without_effect("on a constant rate without warmup", "first_index")


class InverseSqrt(_FromPeak):
    type: Literal["inverse_sqrt"]
    start_step: Index | None = None
    """The index where decay starts; by default where warmup ends."""


class Decay(_FromPeak):
    end_learning_rate: NonNegative = 0
    start_step: Index | None = None
    """The index where decay starts; by default where warmup ends."""
    decay_steps: Count | None = None
    """By default the rest of the job."""
    extrapolate: bool = False
    """Before `start_step`, follow the formula backwards instead of holding the peak."""

    def faults(self) -> Iterator[Fault]:
        if not self.start_step:
            yield from self.without_effect("without a start_step above 0", "extrapolate")


class Linear(Decay):
    type: Literal["linear"]


class Polynomial(Decay):
    type: Literal["polynomial"]
    power: Positive = 1


class Restarts(Section):
    steps: Count
    """The length of the first cycle."""
    factor: Count = 1
    """Each cycle is this many times as long as the one before."""


class Cosine(Decay):
    type: Literal["cosine"]
    restarts: Restarts | None = None
    """Go back to the peak after each decay."""

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.restarts:
            yield from self.without_effect("with restarts", "decay_steps", "extrapolate")


class OneMinusSqrt(Decay):
    type: Literal["one_minus_sqrt"]

    def faults(self) -> Iterator[Fault]:
        yield from self.without_effect("on a root, which does not run backwards", "extrapolate")


class OneCycle(_Schedule):
    warmup: ClassVar[None] = None

    type: Literal["one_cycle"]
    learning_rate: NonNegative = DEFAULT_LEARNING_RATE
    peak_at: Annotated[Fraction, Field(gt=0)] = 0.3
    """The share of the job in which the rate rises."""
    start_learning_rate: NonNegative | None = None
    """By default the peak divided by 25."""
    end_learning_rate: NonNegative | None = None
    """By default the start divided by 10,000."""


class Exponential(Decay):
    type: Literal["exponential"]
    decay_rate: Positive
    """The factor by which the rate changes in `decay_steps`."""
    staircase: bool = False


class Piecewise(_WithWarmup):
    type: Literal["piecewise"]
    boundaries: list[Index]
    """The first index of each value after the first."""
    values: list[NonNegative]

    def faults(self) -> Iterator[Fault]:
        if len(self.values) != len(self.boundaries) + 1:
            yield Fault("values", f"needs {len(self.boundaries) + 1}: one more than boundaries")
        if any(earlier >= later for earlier, later in pairwise(self.boundaries)):
            yield Fault("boundaries", "should increase")


class Plateau(_FromPeak):
    type: Literal["plateau"]
    factor: Factor = 0.1
    patience: Count = 3
    """This many evaluations in a row without improvement lower the rate."""
    end_learning_rate: NonNegative = 0
    compare_with: Literal["best", "previous"] = "best"
    """With `previous`, only a score worse than the one before counts against the rate."""


Schedule = Annotated[
    Constant
    | InverseSqrt
    | Linear
    | Polynomial
    | Cosine
    | OneMinusSqrt
    | Exponential
    | OneCycle
    | Piecewise
    | Plateau,
    ByType("constant"),
]
