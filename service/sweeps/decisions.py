"""What to do next for a sweep, from one moment of the database."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from service.models import ACTIVE, FINISHED, Json, State, Sweep
from service.sweeps.halving import NoRank, Rank, Stage, TrialFacts, current_stage, result
from service.sweeps.sampling import scores_needed
from service.sweeps.spec import SweepSpec

BUSY = (State.QUEUED, *ACTIVE)
# For one transaction, which on SQLite holds up every other writer.
MAX_CHANGES = 50
FIRST_TRIALS = 5
"""If all of these fail in the same way, the rest would too."""


@dataclass
class Decision:
    state: str
    status_message: str | None = None
    error: Json | None = None
    rung: int | None = None
    """Where the trials that are drawn or queued are to wait."""
    draw: list[int] = field(default_factory=list)
    queue: list[TrialFacts] = field(default_factory=list)
    pause: list[TrialFacts] = field(default_factory=list)
    cancel: list[tuple[TrialFacts, str]] = field(default_factory=list)

    @property
    def changes_trials(self) -> bool:
        return bool(self.draw or self.queue or self.pause or self.cancel)


def decide(sweep: Sweep, spec: SweepSpec, trials: Sequence[TrialFacts]) -> Decision:
    if sweep.state in (State.PAUSING, State.PAUSED):
        return _pausing(sweep, trials)
    if sweep.state == State.CANCELLING:
        return _ending(trials, State.CANCELLING, State.CANCELLED, "its sweep was cancelled")
    if sweep.error:
        return failing(sweep, trials, sweep.error)
    if not sweep.was_resumed_after_failure and (error := _common_failure(trials)):
        return failing(sweep, trials, error)

    stage, busy = current_stage(spec, sweep.mode, trials), sum(t.state in BUSY for t in trials)
    has_begun = sweep.started_at or any(t.is_valid and t.state != State.QUEUED for t in trials)
    decision = Decision(
        State.RUNNING if has_begun else State.QUEUED, _status(stage), rung=stage.rung
    )
    lost = ((trials[number], reason) for number, reason in sorted(stage.losers.items()))
    waiting = (
        (trial, reason)
        for trial, reason in lost
        if trial.state == State.PAUSED and trial.is_held and not trial.is_revived
    )
    decision.cancel = list(islice(waiting, MAX_CHANGES))

    free = min(max(spec.parallel - busy, 0), MAX_CHANGES)
    pending = [trials[number] for number in stage.pending if number < len(trials)]
    revived = [t for t in trials if t.is_revived and result(sweep.mode, t, None) is NoRank.PENDING]
    wanted = {each.number: each for each in [*revived, *pending]}
    decision.queue = [t for t in wanted.values() if t.is_held and t.state not in BUSY][:free]
    scored = _scored_in_a_row(spec, sweep.mode, trials)
    undrawn = range(len(trials), spec.trials)[: free - len(decision.queue)]
    decision.draw = [number for number in undrawn if scores_needed(spec, number) <= scored]
    if busy or decision.changes_trials:
        return decision
    if by_user := [each.number for each in pending if each.state == State.PAUSED]:
        decision.status_message = f"waits for trial {by_user[0]}, which a user has paused"
        return decision
    return _outcome(sweep, trials, [each for each in pending if each.is_interrupted])


def failing(sweep: Sweep, trials: Sequence[TrialFacts], error: Json) -> Decision:
    """The sweep keeps its state until its trials have stopped, and has the error from now on."""
    return _ending(trials, sweep.state, State.FAILED, "its sweep failed", error)


def first_results(spec: SweepSpec, mode: str, trials: Sequence[TrialFacts]) -> list[Rank | NoRank]:
    """What TPE learns from: those at the first rung, as only that one is reached by all."""
    rung = next(iter(spec.rungs), None)
    return [result(mode, each, rung) for each in trials]


def as_value(found: Rank | NoRank) -> float:
    return found.signed_score if isinstance(found, Rank) else math.inf


def _scored_in_a_row(spec: SweepSpec, mode: str, trials: Sequence[TrialFacts]) -> int:
    return [*first_results(spec, mode, trials), NoRank.PENDING].index(NoRank.PENDING)


def _status(stage: Stage) -> str | None:
    if not (count := len(stage.pending)):
        return None
    goal = (
        f"the rung of step {stage.rung:,}"
        if stage.rung
        else "their end"
        if count > 1
        else "its end"
    )
    return f"{count:,} {'trials have' if count > 1 else 'trial has'} yet to reach {goal}"


def _pausing(sweep: Sweep, trials: Sequence[TrialFacts]) -> Decision:
    """Once it is paused, a user may still resume single trials."""
    if sweep.state == State.PAUSED or not any(each.state in BUSY for each in trials):
        return Decision(State.PAUSED)
    running = [each for each in trials if each.state in (State.QUEUED, State.RUNNING)]
    return Decision(State.PAUSING, pause=running[:MAX_CHANGES])


def _ending(
    trials: Sequence[TrialFacts], meanwhile: str, state: str, reason: str, error: Json | None = None
) -> Decision:
    if not (unfinished := [each for each in trials if each.state not in FINISHED]):
        return Decision(state, error=error)
    # Those that could take a device come first.
    unfinished.sort(key=lambda each: each.state == State.PAUSED)
    unasked = [(each, reason) for each in unfinished if each.state != State.CANCELLING]
    return Decision(meanwhile, error=error, cancel=unasked[:MAX_CHANGES])


def _common_failure(trials: Sequence[TrialFacts]) -> Json | None:
    first = [each.error for each in islice((t for t in trials if t.is_valid), FIRST_TRIALS)]
    if not (error := next(iter(first), None)) or first != [error] * FIRST_TRIALS:
        return None
    return error | {"message": f"The first {FIRST_TRIALS} trials all failed: {error['message']}"}


def _outcome(sweep: Sweep, trials: Sequence[TrialFacts], interrupted: list[TrialFacts]) -> Decision:
    if interrupted and (error := interrupted[0].error):
        message = (
            f"Trial {interrupted[0].number} has no score, through no fault of its params: "
            f"{error['message']} Resume the sweep to try it again, or first delete "
            f"{interrupted[0].job_id} to go on without it."
        )
        return Decision(State.FAILED, error=error | {"message": message})
    if any(each.score is not None for each in trials):
        return Decision(State.SUCCEEDED)
    failed = [(each.number, each.error) for each in trials if each.error]
    if not failed:
        message = f"No trial ended with a finite {sweep.metric}."
        return Decision(State.FAILED, error={"code": "invalid_data", "message": message})
    ((code, count),) = Counter(error["code"] for _, error in failed).most_common(1)
    number, error = next(each for each in failed if each[1]["code"] == code)
    message = f"No trial succeeded. {count:,} failed as {code}, such as trial {number}: "
    return Decision(State.FAILED, error=error | {"message": message + error["message"]})
