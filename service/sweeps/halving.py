"""Which trials go on, and how far. That follows from the spec and the trials' scores alone."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from service.models import FINISHED, Json, State
from service.sweeps.spec import SweepSpec

# They say nothing about a trial's params, so they must not decide who wins.
FAULTS_OF_THE_MACHINE = ("worker_lost", "storage")


class TrialFacts(NamedTuple):
    """The columns of a `Trial` that decisions need."""

    number: int
    job_id: str | None
    is_valid: bool
    state: str
    is_held: bool
    is_revived: bool
    rung_scores: list[Json]
    score: float | None
    loss: float | None
    error: Json | None

    @property
    def is_interrupted(self) -> bool:
        return bool(self.job_id and self.error and self.error["code"] in FAULTS_OF_THE_MACHINE)


class Rank(NamedTuple):
    """Lower is better. The loss breaks a tie, and then the number."""

    signed_score: float
    loss: float
    number: int


class NoRank(Enum):
    PENDING = "it has yet to get there"
    OUT = "it will not get there"


def rank_of(mode: str, number: int, score: float | None, loss: float | None) -> Rank | NoRank:
    if score is None:
        return NoRank.OUT
    return Rank(score if mode == "min" else -score, math.inf if loss is None else loss, number)


def result(mode: str, trial: TrialFacts, rung: int | None) -> Rank | NoRank:
    """At a rung, or with None at its end. One that has ended before a rung has its last score."""
    for scored in trial.rung_scores:
        if scored["step"] == rung:
            return rank_of(mode, trial.number, scored["score"], scored["loss"])
    if trial.state == State.SUCCEEDED:
        return rank_of(mode, trial.number, trial.score, trial.loss)
    may_go_on = trial.state not in FINISHED or trial.is_held or trial.is_interrupted
    return NoRank.PENDING if trial.job_id and may_go_on else NoRank.OUT


class Stage(NamedTuple):
    rung: int | None
    """None stands for the trials' ends."""
    pending: list[int]
    """The trials that must get there before anything more is decided. Some may not exist yet."""
    losers: dict[int, str]
    """With the reason."""


def current_stage(spec: SweepSpec, mode: str, trials: Sequence[TrialFacts]) -> Stage:
    """Nothing is carried over from earlier decisions, so more trials simply change the answer."""

    def results(numbers: Iterable[int], rung: int | None) -> tuple[list[int], list[Rank]]:
        found = {
            n: result(mode, trials[n], rung) if n < len(trials) else NoRank.PENDING for n in numbers
        }
        pending = [number for number, each in found.items() if each is NoRank.PENDING]
        return pending, sorted(each for each in found.values() if isinstance(each, Rank))

    leaders, places = list(range(spec.trials)), spec.trials
    losers: dict[int, str] = {}
    runners_up: list[int] = []
    for rung in spec.rungs:
        if len(leaders) <= 1 or not spec.halving:
            break
        pending, ranks = results(leaders, rung)
        if pending:
            return Stage(rung, pending, losers)
        ranked, places = [each.number for each in ranks], spec.halving.promoted(places)
        lost = f"it lost at the rung of step {rung:,}"
        losers |= dict.fromkeys(set(leaders) - set(ranked), f"{lost}, where it had no finite score")
        losers |= {
            number: f"{lost}, in place {place:,} of {len(leaders):,}"
            for place, number in enumerate(ranked[places:], places + 1)
        }
        leaders, runners_up = ranked[:places], ranked[places:] + runners_up

    # A trial that led early may diverge later. If all do, the next best get their turn.
    for finalists in (leaders, *([number] for number in runners_up)):
        pending, ranks = results(finalists, None)
        for number in finalists:
            losers.pop(number, None)
        if pending or ranks:
            return Stage(None, pending, losers)
    return Stage(None, [], losers)
