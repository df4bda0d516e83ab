"""What a run remembers outside its tensors. A checkpoint holds all of it."""

import math

from pydantic import BaseModel, ConfigDict

from service.protocol import Best, Finding
from service.specs.run import Evaluation
from service.specs.schedule import Plateau
from service.training.findings.clipping import Clipping
from service.training.findings.overfitting import Overfitting
from service.training.findings.still_layers import StillLayers


def improves(mode: str, value: float, on: float | None) -> bool:
    """A tie is no improvement, and neither is a NaN or an infinity."""
    if not math.isfinite(value):
        return False
    return on is None or (value < on if mode == "min" else value > on)


class RestorePoint(BaseModel):
    """A checkpoint that a rollback may return to."""

    step: int
    best_step: int | None


class Update(BaseModel):
    step: int
    learning_rate: float


class PlateauState(BaseModel):
    scale: float = 1
    reference: float | None = None
    """The score that the next one is compared with."""
    misses: int = 0

    def observe(self, schedule: Plateau, mode: str, score: float) -> bool:
        """Whether the score changes the rate."""
        missed = not improves(mode, score, self.reference)
        if schedule.compare_with == "previous":
            missed = missed and score != self.reference
        if not missed or (schedule.compare_with == "previous" and math.isfinite(score)):
            self.reference = score
        self.misses = self.misses + 1 if missed else 0
        if self.misses < schedule.patience or not schedule.learning_rate:
            return False
        floor = schedule.end_learning_rate / schedule.learning_rate
        if schedule.compare_with == "best":
            floor = min(floor, 1)
        before, self.scale, self.misses = self.scale, max(self.scale * schedule.factor, floor), 0
        return self.scale != before


class Progress(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    step: int = 0
    good_steps: int = 0
    skipped_steps: int = 0
    bad_steps_in_a_row: int = 0
    loss_scale_overflows: int = 0
    first_loss: float | None = None
    last_loss: float | None = None
    """Like `first_loss`, of a good step."""
    last_stable: Update | None = None
    """The last good step whose loss had not exploded. A loss is taken before its update."""
    best: Best | None = None
    best_loss: float | None = None
    """The validation loss that goes with `best`."""
    evaluations_since_best: int = 0
    """Since the metric itself improved: a tie does not put off early stopping."""
    plateau: PlateauState = PlateauState()
    rollback_target: RestorePoint | None = None
    """None stands for the start."""
    candidate: RestorePoint | None = None
    """The next target, once enough sound steps have followed it."""
    sound_steps: int = 0
    clipping: Clipping = Clipping()
    still_layers: StillLayers = StillLayers()
    overfitting: Overfitting = Overfitting()
    findings: list[Finding] = []

    def record_score(self, evaluation: Evaluation, score: float, loss: float | None) -> bool:
        """Whether it is the best so far. The lower loss breaks a tie; without one, the first."""
        best = self.best.value if self.best else None
        is_better = improves(evaluation.mode, score, best)
        self.evaluations_since_best = 0 if is_better else self.evaluations_since_best + 1
        wins_tie = score == best and loss is not None and improves("min", loss, self.best_loss)
        if is_better or wins_tie:
            self.best = Best(metric=evaluation.metric, value=score, step=self.step)
            self.best_loss = loss if loss is not None and math.isfinite(loss) else None
        return is_better or wins_tie


class Diverged(Exception):
    pass
