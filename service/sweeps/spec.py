"""A sweep's spec."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from service.specs.base import (
    MAX_COUNT,
    Count,
    Index,
    Integer,
    JsonObject,
    Name,
    Number,
    Positive,
    Section,
    StorableJson,
)
from service.specs.faults import Fault

MAX_TRIALS = 10_000
DEFAULT_TRIALS = 20
MAX_PARALLEL = 1000
MAX_SEARCHED_FIELDS = 50
MAX_CHOICES = 1000
MAX_GRID_POINTS = 1_000_000

TrialCount = Annotated[Count, Field(le=MAX_TRIALS)]


class Range(Section):
    """One of these, each of which includes its ends."""

    log: tuple[Positive, Positive] | None = None
    uniform: tuple[Number, Number] | None = None
    whole: tuple[Integer, Integer] | None = Field(None, alias="int")
    log_int: tuple[Count, Count] | None = None
    choice: (
        Annotated[list[JsonValue], Field(min_length=1, max_length=MAX_CHOICES), StorableJson] | None
    ) = None

    @property
    def ends(self) -> tuple[float, float] | None:
        return self.log or self.uniform or self.whole or self.log_int

    @property
    def is_log(self) -> bool:
        return bool(self.log or self.log_int)

    @property
    def values(self) -> Sequence[JsonValue] | None:
        """Unless it is continuous."""
        ends = self.whole or self.log_int
        return range(ends[0], ends[1] + 1) if ends else self.choice

    def faults(self) -> Iterator[Fault]:
        kinds = self.model_dump(exclude_none=True)
        if len(kinds) != 1:
            yield Fault("", "takes one of log, uniform, int, log_int and choice")
        elif self.ends and self.ends[0] >= self.ends[1]:
            yield Fault(next(iter(kinds)), "should be [low, high], with low below high")
        elif self.choice and len(set(map(canonical, self.choice))) < len(self.choice):
            yield Fault("choice", "has a value twice")


def canonical(value: object) -> str:
    """By which values are the same: Python takes 1 for true."""
    return json.dumps(value, sort_keys=True)


class Halving(Section):
    first_steps: Count
    """The first rung."""
    factor: Annotated[Count, Field(ge=2)] = 3
    """Each rung is this many times as far, and one trial in this many goes on to it."""

    @property
    def rungs(self) -> list[int]:
        steps = [self.first_steps]
        while steps[-1] * self.factor <= MAX_COUNT:
            steps.append(steps[-1] * self.factor)
        return steps

    def promoted(self, trials: int) -> int:
        return max(trials // self.factor, 1)


class SweepSpec(Section):
    name: Name | None = None
    """By default the job's."""
    job: JsonObject
    """An ordinary spec. Its `evaluation.metric` is the sweep's score."""
    search: Annotated[dict[Name, Range], Field(min_length=1, max_length=MAX_SEARCHED_FIELDS)]
    """By the path of a field, such as `schedule.learning_rate`."""
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    trials: TrialCount = DEFAULT_TRIALS
    """For a grid, by default all of its points."""
    parallel: Annotated[Count, Field(le=MAX_PARALLEL)] = 4
    """The most trials that are queued or run at once. TPE draws that many ahead of its scores."""
    halving: Halving | None = None
    seed: Index = 0

    @property
    def rungs(self) -> list[int]:
        return self.halving.rungs if self.halving else []

    @property
    def grid_size(self) -> int:
        return math.prod(len(each.values or ()) for each in self.search.values())

    def stored(self) -> dict[str, Any]:
        """With every default, but with only the kind that each range has."""
        search = {
            path: each.model_dump(mode="json", exclude_none=True)
            for path, each in self.search.items()
        }
        return self.model_dump(mode="json") | {"search": search}

    def faults(self) -> Iterator[Fault]:
        for path, each in self.search.items():
            if self.sampler == "grid" and each.values is None:
                yield Fault(f"search.{path}", "a grid takes only choice and int: list the values")
        if self.sampler == "grid" and self.grid_size > MAX_GRID_POINTS:
            yield Fault("sampler", f"a grid may have {MAX_GRID_POINTS:,} points; use random or tpe")
