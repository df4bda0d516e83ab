"""Where a run stands. The loop and its callbacks share it."""

import numpy as np
from numpy.typing import NDArray

from service.data.order import BatchOrder
from service.protocol import ProgressReport, Train
from service.specs.rates import Rates
from service.training.link import Link
from service.training.loop.pace import Pace
from service.training.loop.reporting import Reporter
from service.training.loop.steering import Steering
from service.training.progress import Progress


class RunState:
    def __init__(self, command: Train, order: BatchOrder, progress: Progress, link: Link) -> None:
        self.spec, self.order, self.progress = command.inputs.spec, order, progress
        self.total_steps = self.spec.train.total_steps(order.steps_per_epoch)
        self.steps_between_evaluations = self.spec.evaluation.every_steps or order.steps_per_epoch
        self.pause_at = command.pause_at or self.total_steps
        self.breaks_ties = not command.inputs.is_legacy
        self.link, self.report = link, Reporter(link)
        self.pace, self.rollbacks = Pace(command.block_seconds), list(command.rollbacks)
        self.steering = Steering(command.adjustments, self.spec.clip, link)
        self.rates = Rates(self.spec.schedule, self.total_steps)

    @property
    def step(self) -> int:
        return self.progress.step

    @property
    def epoch(self) -> int:
        return self.order.epoch_of(self.step)

    @property
    def stopped_early(self) -> bool:
        patience = self.spec.evaluation.patience
        return bool(patience and self.progress.evaluations_since_best >= patience)

    @property
    def is_finished(self) -> bool:
        return self.progress.step >= self.total_steps or self.stopped_early

    @property
    def must_stop(self) -> bool:
        return self.link.stop_requested or self.progress.step >= self.pause_at

    def rates_for(self, steps: NDArray[np.int64]) -> NDArray[np.float32]:
        """Of one block, within which no adjustment begins."""
        scale = np.ones(len(steps))
        for rollback in self.rollbacks:
            scale[steps > rollback.step] = rollback.learning_rate_scale
        with np.errstate(over="ignore"):
            scale *= self.steering.scale_at(int(steps[0]))
            return (self.rates.at(steps) * scale * self.progress.plateau.scale).astype(np.float32)

    def report_progress(self) -> None:
        progress = self.progress
        report = ProgressReport(
            step=self.step,
            epoch=self.epoch,
            skipped_steps=progress.skipped_steps,
            eta_seconds=self.pace.seconds_for(self.total_steps - self.step),
            clipped_share=progress.clipping.share,
            findings=progress.findings,
        )
        self.link.send(report)
