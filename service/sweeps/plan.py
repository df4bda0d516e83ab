"""How many steps a sweep will take."""

from collections.abc import Iterator

from service.jobs.views import View
from service.models import Json
from service.sweeps.paths import is_within
from service.sweeps.sampling import draw, scores_needed
from service.sweeps.spec import SweepSpec

MAX_DRAWS_SHOWN = 20
_LENGTH_FIELDS = ("train.steps", "train.epochs", "train.batch_size", "data.train")


class PlannedRung(View):
    step: int
    trials: int
    """Those that train up to it."""
    promoted: int


def known_draws(spec: SweepSpec) -> list[Json]:
    """The params of the first trials, as far as they depend on no score."""
    numbers = range(min(spec.trials, MAX_DRAWS_SHOWN))
    return [draw(spec, number) for number in numbers if not scores_needed(spec, number)]


def planned_rungs(spec: SweepSpec, length: int | None) -> list[PlannedRung]:
    """A lone survivor waits at no further rung."""
    rungs, trials = [], spec.trials
    for step in spec.rungs:
        if spec.halving and trials > 1 and (length is None or step < length):
            rungs.append(
                PlannedRung(step=step, trials=trials, promoted=spec.halving.promoted(trials))
            )
            trials = rungs[-1].promoted
    return rungs


def total_steps(spec: SweepSpec, rungs: list[PlannedRung], length: int) -> int:
    finishing = rungs[-1].promoted if rungs else spec.trials
    return finishing * length + sum((each.trials - each.promoted) * each.step for each in rungs)


def plan_warnings(spec: SweepSpec, length: int | None) -> Iterator[str]:
    if length is None:
        return
    if any(is_within(field, path) for field in _LENGTH_FIELDS for path in spec.search):
        yield f"The trials may differ in length. These figures take each to have {length:,} steps."
    if spec.halving and spec.halving.first_steps >= length:
        yield f"halving has no effect: a trial ends at step {length:,}, and reaches no rung."
