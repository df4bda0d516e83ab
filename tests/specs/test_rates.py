from typing import Any

import pytest

from service.job_spec.parsing import parse_spec
from service.specs.rates import Rates
from tests.specs.spec_documents import Document, job


def rates(steps: int, **schedule: Any) -> Rates:
    peak = {} if schedule.get("type") == "piecewise" else {"learning_rate": 1}
    return Rates(parse_spec(job(schedule={**peak, **schedule})).spec.schedule, steps)


HALVING = {"type": "exponential", "decay_rate": 0.5, "decay_steps": 2}
ZERO_TO_ZERO = {"type": "one_cycle", "start_learning_rate": 0}
FROM_THE_START = {"type": "linear", "start_step": 0}


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({}, [1, 1, 1]),
        ({"type": "linear"}, [1, 0.75, 0.5, 0.25]),
        ({"type": "linear", "warmup": {"steps": 2}}, [0, 0.5, 1, 0.75, 0.5, 0.25]),
        ({"type": "linear", "decay_steps": 2, "end_learning_rate": 0.2}, [1, 0.6, 0.2, 0.2]),
        ({"type": "linear", "start_step": 2}, [1, 1, 1, 0.5]),
        ({"type": "linear", "start_step": 2, "extrapolate": True}, [2, 1.5, 1, 0.5]),
        ({"type": "polynomial", "power": 2}, [1, 9 / 16, 4 / 16, 1 / 16]),
        ({"type": "cosine"}, [1, 0.75, 0.25]),
        ({"type": "cosine", "restarts": {"steps": 2}}, [1, 0.5, 1, 0.5, 1]),
        ({"type": "cosine", "restarts": {"steps": 1, "factor": 3}}, [1, 1, 0.75, 0.25, 1]),
        ({"type": "cosine", "restarts": {"steps": 2}, "warmup": {"steps": 1}}, [0, 1, 0.5, 1]),
        ({"type": "one_minus_sqrt", "start_step": 1}, [1, 1, 0.5, 1 - 0.5**0.5, 1 - 0.75**0.5]),
        ({"type": "one_cycle", "peak_at": 0.6}, [0.04, 0.52, 1, 0.500002, 4e-6]),
        (ZERO_TO_ZERO | {"peak_at": 0.25}, [1, 0.75, 0.25, 0]),
        (ZERO_TO_ZERO, [0]),
        (HALVING, [1, 0.5**0.5, 0.5]),
        ({**HALVING, "staircase": True, "end_learning_rate": 0.3}, [1, 1, 0.5, 0.5, 0.3]),
        ({"type": "piecewise", "boundaries": [1, 3], "values": [3, 2, 1]}, [3, 2, 2, 1]),
        (
            {"type": "inverse_sqrt", "warmup": {"steps": 2}, "first_index": 1},
            [0.5, 1, (2 / 3) ** 0.5, 0.5**0.5],
        ),
        ({"type": "plateau", "warmup": {"ratio": 0.5}}, [0, 0.5, 1, 1, 1]),
        ({"warmup": {"steps": 2, "start_learning_rate": 0.5}}, [0.5, 0.75, 1]),
        ({"warmup": {"steps": 3, "power": 2, "min_index": 1}}, [1 / 9, 1 / 9, 4 / 9, 1]),
        ({**FROM_THE_START, "warmup": {"steps": 2}}, [0, 0.5, 0.5, 0.25]),
        ({**FROM_THE_START, "warmup": {"steps": 2, "toward": "end"}}, [0, 0.25, 0.5, 0.25]),
        ({**FROM_THE_START, "warmup": {"steps": 2, "toward": "current"}}, [0, 0.375, 0.5, 0.25]),
    ],
)
def test_rates_worked_by_hand(schedule: Document, expected: list[float]) -> None:
    steps = len(expected)
    assert list(rates(steps, **schedule).at(range(1, steps + 1))) == pytest.approx(expected)


def test_corners_lie_on_both_sides_of_each_bend() -> None:
    curve = rates(100, type="linear", warmup={"steps": 10}, decay_steps=40)
    assert curve.corners() == [10, 11, 50, 51]
    curve = rates(100, type="cosine", restarts={"steps": 20, "factor": 2})
    assert curve.corners() == [1, 20, 21, 60, 61]
    assert rates(100, type="one_cycle").at(30) == 1 and 30 in rates(100, type="one_cycle").corners()


def test_each_cycle_begins_at_the_peak_however_long_the_job() -> None:
    curve = rates(2**31 - 1, type="cosine", restarts={"steps": 1, "factor": 3})
    assert set(curve.at([(3**cycle - 1) // 2 + 1 for cycle in range(20)])) == {1}


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ({"warmup": {"steps": 11}}, "warmup lasts 11 steps"),
        ({"type": "cosine", "decay_steps": 11}, "longer than the job"),
        ({"type": "linear", "decay_steps": 4}, "0 after step 4"),
        ({"type": "one_minus_sqrt", "decay_steps": 4}, "0 after step 4"),
        ({"type": "cosine", "restarts": {"steps": 10}}, "never restarts"),
        ({"type": "one_cycle", "end_learning_rate": 2}, "does not decay"),
        ({**HALVING, "end_learning_rate": 2}, "does not decay"),
    ],
)
def test_a_surprising_curve_is_warned_of(schedule: Document, words: str) -> None:
    (warning,) = rates(10, **schedule).warnings()
    assert words in warning


def test_a_decay_that_fits_the_job_is_not() -> None:
    assert not list(rates(10, type="linear", warmup={"steps": 2}, decay_steps=8).warnings())


def test_a_growing_rate_stays_within_float32() -> None:
    assert rates(10**6, **{**HALVING, "decay_rate": 10}).at(10**6) == 3.4e38
