"""How often the clip acts, and the finding that it nearly always does."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from service.protocol import Finding
from service.specs.gradients import Clip
from service.training.findings import MIN_STEPS

NEARLY_ALL = 0.9
# Of the norm. A sound fine-tune with the customary limit of 1 is trimmed at nearly every step, and
# an adaptive clip is meant to trim.
MAX_KEPT, MAX_KEPT_BY_ADAPTIVE = 0.2, 0.05
TINY = 1e-30


class Stretch(BaseModel):
    """The good steps under one clip."""

    clip: Clip = Clip()
    first_step: int = 1
    steps: int = 0
    clipped: int = 0
    log_norms: float = 0
    log_scales: float = 0
    """Like `log_norms`, summed over the clipped steps."""


class Clipping(BaseModel):
    steps: int = 0
    """The good ones that had a clip."""
    clipped: int = 0
    latest: Stretch = Stretch()

    @property
    def share(self) -> float | None:
        return self.clipped / self.steps if self.steps else None

    def observe(
        self,
        clip: Clip,
        first: int,
        steps: int,
        norms: NDArray[np.float32],
        scales: NDArray[np.float32],
    ) -> None:
        """Of a block's good `steps`, `norms` and `scales` are of those that were clipped."""
        if clip != self.latest.clip:
            self.latest = Stretch(clip=clip, first_step=first)
        if not clip.limits:
            return
        for tally in (self, self.latest):
            tally.steps += steps
            tally.clipped += len(norms)
        if len(norms):
            self.latest.log_norms += float(np.log(np.maximum(norms, TINY), dtype=float).sum())
            self.latest.log_scales += float(np.log(np.maximum(scales, TINY), dtype=float).sum())

    def finding(self, wanted_steps: int) -> Finding | None:
        """A run's first steps often have its largest norms, so it waits for `wanted_steps`."""
        under, clip = self.latest, self.latest.clip
        if under.steps < max(wanted_steps, MIN_STEPS) or under.clipped < NEARLY_ALL * under.steps:
            return None
        norm, kept = (
            math.exp(total / under.clipped) for total in (under.log_norms, under.log_scales)
        )
        if kept > (MAX_KEPT_BY_ADAPTIVE if clip.adaptive else MAX_KEPT):
            return None
        fields = [f"clip.{name}" for name in clip.limits if name != "auto"]
        remedy = (
            f"Raise {' or '.join(fields)}" if fields else "Replace clip.auto with a fixed limit"
        )
        return Finding(
            type="mostly_clipped",
            field=fields[0] if fields else "clip.auto",
            message=(
                f"Nearly every step is clipped: {under.clipped:,} of {under.steps:,} from step "
                f"{under.first_step:,} on. Their gradient norm was typically {norm:.3g}, and "
                f"{norm * kept:.3g} after the clip, which thus rescales ordinary steps and not "
                f"only spikes. {remedy}{'' if clip.auto else ', or use clip.auto in its place'}."
            ),
        )
