"""Drawing params."""

import math
import statistics

import pytest

from service.sweeps.sampling import Observation, draw, scores_needed
from service.sweeps.spec import SweepSpec

SEARCH = {
    "rate": {"log": [1e-5, 1]},
    "share": {"uniform": [-1, 1]},
    "layers": {"int": [0, 3]},
    "width": {"log_int": [8, 512]},
    "rule": {"choice": [1, True, None, {"type": "sgd"}]},
}


def sweep_of(search=SEARCH, **fields):
    return SweepSpec.model_validate({"job": {}, "search": search, **fields})


def test_random_draws_cover_their_ranges_and_stay_within_them():
    drawn = [draw(sweep_of(sampler="random"), number) for number in range(200)]
    values = {path: [params[path] for params in drawn] for path in SEARCH}
    assert 1e-5 <= min(values["rate"]) < 2e-5 and 0.5 < max(values["rate"]) <= 1
    assert 1e-3 < statistics.median(values["rate"]) < 1e-2
    assert -1 <= min(values["share"]) < -0.9 and 0.9 < max(values["share"]) <= 1
    assert set(values["layers"]) == {0, 1, 2, 3}
    assert all(type(width) is int and 8 <= width <= 512 for width in values["width"])
    assert set(map(repr, values["rule"])) == {"1", "True", "None", "{'type': 'sgd'}"}


def test_draws_follow_the_seed_and_not_the_order_of_the_fields():
    backwards = dict(reversed(SEARCH.items()))
    assert draw(sweep_of(), 3) == draw(sweep_of(backwards), 3) != draw(sweep_of(seed=1), 3)


@pytest.mark.parametrize(("sampler", "is_near"), [("tpe", True), ("random", False)])
def test_tpe_moves_towards_good_scores_and_away_from_failures(sampler, is_near):
    spec, params, values = sweep_of({"rate": SEARCH["rate"]}, sampler=sampler), [], []
    for number in range(60):
        seen = scores_needed(spec, number)
        history = [Observation(p, values[at] if at < seen else None) for at, p in enumerate(params)]
        params.append(draw(spec, number, history))
        rate = params[-1]["rate"]
        values.append(math.inf if rate > 0.05 else abs(math.log10(rate) + 3))
    assert (statistics.median(values[30:]) < 0.6) == is_near
