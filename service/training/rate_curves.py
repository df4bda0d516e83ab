"""The plan's pictures of the learning rate: the schedule's, and that of each set of variables."""

from collections.abc import Sequence

import numpy as np

from service.protocol import Curve, RateCurve
from service.specs.rates import CURVE_POINTS, Rates
from service.training.model.weight import Weight

MAX_POINTS = 50_000
"""Of all curves together."""


def schedule_curve(rates: Rates | None) -> Curve:
    """There are no rates until the job's length is known."""
    if rates is None:
        return Curve(steps=[], values=[])
    steps = rates.outline()
    return Curve(steps=steps.tolist(), values=rates.at(steps).tolist())


def rate_curves(rates: Rates | None, weights: Sequence[Weight]) -> list[RateCurve]:
    sets: dict[tuple[int | None, float, int], list[Weight]] = {}
    for each in weights:
        if each.role in ("trained", "disconnected"):
            sets.setdefault((each.group, each.learning_rate_scale, each.first_step), []).append(
                each
            )
    points = max(MAX_POINTS // len(sets), 2)
    outline = rates.outline(min(points, CURVE_POINTS)) if rates else np.zeros(0, np.int64)
    if len(outline) > points:
        outline = outline[np.linspace(0, len(outline) - 1, points).round().astype(np.int64)]

    curves = []
    for (group, scale, first), members in sets.items():
        steps = np.union1d(outline, [max(first - 1, 1), first]) if rates else outline
        values = np.where(steps < first, 0, scale * rates.at(steps)) if rates else outline
        curves.append(
            RateCurve(
                steps=steps.tolist(),
                values=values.tolist(),
                group=group,
                learning_rate_scale=scale,
                first_step=first,
                layers=list(dict.fromkeys(each.layer for each in members)),
                optimizers=list(dict.fromkeys(w.optimizer.type for w in members if w.optimizer)),
                parameters=sum(each.row.parameters for each in members),
            )
        )
    return curves
