"""Drawing a trial's params. They follow from the spec, the trial's number and the given scores."""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.models import Json
from service.sweeps.spec import Range, SweepSpec, canonical

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

RANDOM_TRIALS = 10
"""TPE's first, which need no scores."""
# Each draw builds its study anew, so a long sweep's history is cut to its best and its latest.
MAX_BEST, MAX_LATEST = 100, 400
DIGITS = 4


class Observation(NamedTuple):
    params: Json
    value: float | None
    """Lower is better. It is infinite for a trial that failed, and None if it is not to be seen."""


def scores_needed(spec: SweepSpec, number: int) -> int:
    """Those of this many first trials. The ones after them may still be running."""
    if spec.sampler != "tpe" or number < RANDOM_TRIALS:
        return 0
    return max(number - spec.parallel + 1, 0)


def draw(spec: SweepSpec, number: int, history: Sequence[Observation] = ()) -> Json:
    """`history` has the trials before this one, if it needs scores."""
    if spec.sampler == "grid":
        return _grid_point(spec, number)
    # Imported here, so that an installation without sweeps does without its memory.
    import optuna
    from optuna.trial import TrialState, create_trial

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = int.from_bytes(hashlib.sha256(f"{spec.seed} {number}".encode()).digest()[:4])
    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
    if scores_needed(spec, number):
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1, constant_liar=True)
    study = optuna.create_study(sampler=sampler)
    # Sorted, so that the order in which a client wrote them changes nothing.
    space = {path: _distribution(each) for path, each in sorted(spec.search.items())}
    places = {
        path: {canonical(value): at for at, value in enumerate(each.choice)}
        for path, each in spec.search.items()
        if each.choice
    }
    for params, value in _best_and_latest(history):
        own = {
            path: places[path][canonical(at)] if path in places else at
            for path, at in params.items()
        }
        state = TrialState.RUNNING if value is None else TrialState.COMPLETE
        study.add_trial(create_trial(state=state, value=value, params=own, distributions=space))
    drawn = study.ask(space).params
    return {path: _as_param(each, drawn[path]) for path, each in spec.search.items()}


def _best_and_latest(history: Sequence[Observation]) -> list[Observation]:
    scored = [(each.value, at) for at, each in enumerate(history) if each.value is not None]
    best = {at for _, at in sorted(scored)[:MAX_BEST]}
    return [
        each for at, each in enumerate(history) if at in best or at >= len(history) - MAX_LATEST
    ]


def _distribution(searched: Range) -> "BaseDistribution":
    from optuna import distributions

    if ends := searched.whole or searched.log_int:
        return distributions.IntDistribution(*ends, log=searched.is_log)
    if searched.ends:
        return distributions.FloatDistribution(*searched.ends, log=searched.is_log)
    return distributions.CategoricalDistribution(range(len(searched.choice or ())))


def _as_param(searched: Range, drawn: Any) -> Any:
    """Rounded, for people to read, and so that two hosts' last bits do not matter."""
    if searched.choice:
        return searched.choice[drawn]
    if searched.values or not searched.ends:
        return drawn
    low, high = searched.ends
    scale = min(high - low, drawn) if searched.is_log else high - low
    return min(max(round(drawn, DIGITS - 1 - math.floor(math.log10(scale))), low), high)


def _grid_point(spec: SweepSpec, number: int) -> Json:
    """Optuna's own grid would need every earlier trial to find this one."""
    place, params = int(_grid_order(spec.seed, spec.grid_size)[number]), {}
    for path, each in sorted(spec.search.items()):
        values = each.values or ()
        place, at = divmod(place, len(values))
        params[path] = values[at]
    return {path: params[path] for path in spec.search}


@lru_cache(maxsize=4)
def _grid_order(seed: int, size: int) -> NDArray[np.int64]:
    """Shuffled, so that the first trials are a fair sample. This generator's stream is frozen."""
    return np.random.RandomState(seed).permutation(size)
