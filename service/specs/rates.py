"""A schedule's learning rates. The plan and the trainer both take theirs from here."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from service.specs import schedule as schedules
from service.specs.base import MAX_FLOAT32

Floats = NDArray[np.float64]

CURVE_POINTS = 1000
MAX_RESTARTS_AS_CORNERS = 250
# As in PyTorch's OneCycleLR.
PEAK_OVER_START, START_OVER_END = 25, 10_000


@dataclass(frozen=True)
class Rates:
    schedule: schedules.Schedule
    total_steps: int

    def at(self, steps: ArrayLike) -> Floats:
        """The rates that `steps` (from 1) use."""
        index = np.asarray(steps, np.float64) - 1 + self.schedule.first_index
        rates = self._without_warmup(index)
        warmup, length = self.schedule.warmup, self.warmup_steps
        if warmup is None or not length:
            return rates
        goal = {
            "peak": np.asarray(self._peak),
            "end": self._without_warmup(np.asarray(float(length))),
            "current": rates,
        }[warmup.toward]
        progress = np.minimum(np.maximum(index, warmup.min_index) / length, 1) ** warmup.power
        start = warmup.start_learning_rate
        return np.where(index < length, start + (goal - start) * progress, rates)

    @property
    def warmup_steps(self) -> int:
        warmup = self.schedule.warmup
        if warmup is None:
            return 0
        return warmup.steps or int((warmup.ratio or 0) * self.total_steps)

    def corners(self) -> list[int]:
        """The steps around which the curve bends or jumps: a thinned curve keeps them."""
        indices = [self.warmup_steps]
        if isinstance(self.schedule, schedules.Piecewise):
            indices += self.schedule.boundaries
        elif isinstance(self.schedule, schedules.OneCycle):
            indices.append(math.ceil(self._peak_index(self.schedule)))
        elif isinstance(self.schedule, schedules.Cosine) and self.schedule.restarts:
            start = self._start(self.schedule.start_step)
            begins = _cycle_starts(self.schedule.restarts, self._end_index - start)
            indices += [start + each for each in islice(begins, MAX_RESTARTS_AS_CORNERS)]
        elif isinstance(self.schedule, schedules.Decay):
            start, length = self._decay_span(self.schedule)
            indices += [start, start + length]
        steps = (index - self.schedule.first_index + side for index in indices for side in (0, 1))
        return sorted({step for step in steps if 1 <= step <= self.total_steps})

    def outline(self, points: int = CURVE_POINTS) -> NDArray[np.int64]:
        """The steps for a picture of the curve: evenly spaced ones, and its corners."""
        spread = np.linspace(1, self.total_steps, min(points, self.total_steps)).round()
        return np.union1d(spread, self.corners()).astype(np.int64)

    def warnings(self) -> Iterator[str]:
        total = self.total_steps
        if self.warmup_steps > self._end_index:
            yield f"The warmup lasts {self.warmup_steps} steps and the job only {total}."
        schedule = self.schedule
        decays = isinstance(schedule, schedules.Decay | schedules.OneCycle)
        if decays and (last := getattr(schedule, "end_learning_rate", 0) or 0) > self._peak:
            yield (
                f"end_learning_rate ({last:g}) is above learning_rate "
                f"({self._peak:g}), so the rate does not decay."
            )
        if isinstance(schedule, schedules.Cosine) and schedule.restarts:
            end = self._start(schedule.start_step) + schedule.restarts.steps - schedule.first_index
            if end >= total:
                yield f"The rate never restarts: its first cycle lasts until step {end}."
        elif isinstance(schedule, schedules.Decay) and not isinstance(
            schedule, schedules.Exponential
        ):
            start, length = self._decay_span(schedule)
            end = start + length - schedule.first_index
            if schedule.decay_steps and end > total:
                yield (
                    f"The decay is longer than the job: it ends at step {end} and the job at step "
                    f"{total}, with a rate of {self.at(total):.3g}."
                )
            elif end < total and not schedule.end_learning_rate:
                yield f"The rate is 0 after step {end}, and the job runs to step {total}."

    @property
    def _end_index(self) -> int:
        return self.schedule.first_index + self.total_steps

    @property
    def _peak(self) -> float:
        if isinstance(self.schedule, schedules.Piecewise):
            return self.schedule.values[0]
        return self.schedule.learning_rate

    def _start(self, start_step: int | None) -> int:
        return self.warmup_steps if start_step is None else start_step

    def _decay_span(self, decay: schedules.Decay) -> tuple[int, int]:
        start = self._start(decay.start_step)
        return start, decay.decay_steps or max(self._end_index - start, 1)

    def _without_warmup(self, index: Floats) -> Floats:
        match self.schedule:
            case schedules.Piecewise(boundaries=boundaries, values=values):
                return np.asarray(np.take(values, np.searchsorted(boundaries, index, "right")))
            case schedules.InverseSqrt(start_step=start_step):
                start = max(self._start(start_step), 1)
                return self._peak * np.sqrt(start / np.maximum(index, start))
            case schedules.OneCycle() as cycle:
                return self._one_cycle(cycle, index)
            case schedules.Cosine(restarts=schedules.Restarts() as restarts) as cosine:
                since = np.maximum(index - self._start(cosine.start_step), 0)
                return _cosine(self._peak, cosine.end_learning_rate, _in_cycle(restarts, since))
            case schedules.Decay() as decay:
                # A formula that grows, or runs backwards, can leave the range of float32.
                with np.errstate(over="ignore", invalid="ignore"):
                    rates = self._decayed(decay, index)
                return np.clip(np.nan_to_num(rates), 0, MAX_FLOAT32)
            case _:
                return np.full_like(index, self._peak)

    def _decayed(self, decay: schedules.Decay, index: Floats) -> Floats:
        start, length = self._decay_span(decay)
        progress = (index - start) / length
        if not decay.extrapolate:
            progress = np.maximum(progress, 0)
        peak, end = decay.learning_rate, decay.end_learning_rate
        if isinstance(decay, schedules.Exponential):
            exponent = np.floor(progress) if decay.staircase else progress
            return np.maximum(peak * decay.decay_rate**exponent, end)
        progress = np.minimum(progress, 1)
        if isinstance(decay, schedules.Cosine):
            return _cosine(peak, end, progress)
        if isinstance(decay, schedules.OneMinusSqrt):
            return np.asarray(end + (peak - end) * (1 - np.sqrt(progress)))
        power = decay.power if isinstance(decay, schedules.Polynomial) else 1
        return end + (peak - end) * (1 - progress) ** power

    def _peak_index(self, cycle: schedules.OneCycle) -> float:
        return cycle.peak_at * self._end_index - 1

    def _one_cycle(self, cycle: schedules.OneCycle, index: Floats) -> Floats:
        start, end, top = (
            cycle.start_learning_rate,
            cycle.end_learning_rate,
            self._peak_index(cycle),
        )
        start = self._peak / PEAK_OVER_START if start is None else start
        end = start / START_OVER_END if end is None else end
        rising = _cosine(start, self._peak, index / (top or 1))
        falling = _cosine(
            self._peak, end, np.minimum((index - top) / (self._end_index - 1 - top or 1), 1)
        )
        return np.where(index < top, rising, falling)


def _cosine(start: float, end: float, progress: Floats) -> Floats:
    return np.asarray(end + (start - end) * (1 + np.cos(np.pi * progress)) / 2)


def _cycle_starts(restarts: schedules.Restarts, last: float) -> Iterator[int]:
    start, length = 0, restarts.steps
    while start <= last:
        yield start
        start, length = start + length, length * restarts.factor


def _in_cycle(restarts: schedules.Restarts, index: Floats) -> Floats:
    """How far each index is through its own cycle."""
    if restarts.factor == 1:
        return np.asarray(index % restarts.steps / restarts.steps)
    # A logarithm would put the first step of some cycles at the end of the one before.
    starts = np.array(list(_cycle_starts(restarts, index.max(initial=0))), np.float64)
    start = starts[np.searchsorted(starts, index, "right") - 1]
    return np.asarray((index - start) / (restarts.steps + start * (restarts.factor - 1)))
