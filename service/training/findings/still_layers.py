"""The finding that a layer which is trained does not move."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from service.protocol import Finding
from service.specs.faults import listing
from service.training.findings import MIN_STEPS

# A layer is still if no step moves it by the first share, and all together could not by the second.
MIN_STEP_RATIO, MIN_TOTAL_RATIO = 1e-6, 1e-3
SUMMARIES_WITHOUT_GRADIENT = 3
# Below this, a loss has been fitted, and a layer's gradient may underflow.
MIN_GRADIENT_NORM = 1e-6


class Layer(NamedTuple):
    steps: int
    """How many it is trained for."""
    rate_fields: list[str]
    """Those that decide its rate, the likeliest cause first."""


class Movement(BaseModel):
    largest_ratio: float | None = None
    summaries: int = 0
    without_gradient: int = 0
    """The latest summaries in a row."""


class StillLayers(BaseModel):
    layers: dict[str, Movement] = {}

    def observe(
        self, layer: str, ratio: float | None, gradient: float, total_gradient: float
    ) -> None:
        """`ratio` is None where the schedule has lowered the rate too far for it to tell."""
        seen = self.layers.setdefault(layer, Movement())
        if ratio is not None:
            seen.largest_ratio = max(seen.largest_ratio or 0, ratio)
        if total_gradient > MIN_GRADIENT_NORM:
            seen.summaries += 1
            seen.without_gradient = 0 if gradient else seen.without_gradient + 1

    def finding(self, layers: Mapping[str, Layer], is_finished: bool) -> Finding | None:
        known = {n: seen for n, seen in self.layers.items() if layers[n].steps >= MIN_STEPS}
        if dead := [
            name
            for name, seen in known.items()
            if seen.without_gradient >= SUMMARIES_WITHOUT_GRADIENT
        ]:
            count = min(known[name].without_gradient for name in dead)
            return _finding(
                dead,
                "schedule.learning_rate",
                f"the gradient was exactly 0 at the last {count:,} summaries. Too high a rate can "
                "leave every ReLU of a layer switched off, and so can inputs that are not scaled. "
                "Lower schedule.learning_rate, or use another activation.",
            )
        ratios = {
            name: ratio
            for name, seen in known.items()
            if (ratio := seen.largest_ratio) is not None
            and (is_finished or seen.summaries > 1)
            and ratio < min(MIN_STEP_RATIO, MIN_TOTAL_RATIO / layers[name].steps)
        }
        if not ratios:
            return None
        fields = list(dict.fromkeys(each for name in ratios for each in layers[name].rate_fields))
        return _finding(
            list(ratios),
            fields[0],
            f"the largest update was {max(ratios.values()):.2g} of the weights (update_ratio), "
            f"which adds up to under {MIN_TOTAL_RATIO:.1%} in the whole job. Raise "
            f"{' or '.join(fields)}, or save the work with freeze.",
        )


def _finding(names: list[str], field: str, evidence: str) -> Finding:
    subject = f"The layer {names[0]} does" if len(names) == 1 else f"The layers {listing(names)} do"
    return Finding(type="still_layers", field=field, message=f"{subject} not move: {evidence}")
