"""Going back to a checkpoint: to resume, or because the run has diverged."""

import logging
from dataclasses import dataclass

from service.protocol import Rewound, Rollback
from service.training.callbacks.bad_steps import BadSteps
from service.training.checkpoints.manager import CheckpointManager
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.health import check_ending, confirm_restore_point, has_exploded
from service.training.progress import Diverged
from service.training.runner.blocks import BlockRunner

logger = logging.getLogger(__name__)


class BadStepLimit(Callback):
    def after_block(self, block: StepBlock) -> None:
        if block.reached_bad_step_limit and self.run.spec.guard.action == "fail":
            raise Diverged("a step was bad and guard.action is fail")
        if block.reached_bad_step_limit:
            raise Diverged(f"{self.run.progress.bad_steps_in_a_row} steps in a row were bad")


@dataclass
class Recovery(Callback):
    checkpoints: CheckpointManager
    runner: BlockRunner
    bad_steps: BadSteps
    restarts: bool

    def after_block(self, block: StepBlock) -> None:
        if self.run.is_finished:
            is_suspect = bool(self.bad_steps.latest and self.bad_steps.latest.points_at_weights)
            check_ending(self.run.progress, self.run.spec.guard, is_suspect)

    def on_start(self) -> None:
        if self.run.spec.guard.rollbacks:
            self.checkpoints.save_start(self.run.progress)
        self.run.progress = self.checkpoints.restore() or self.run.progress
        self.runner.share_state()
        if self.restarts:
            self._rewind(f"Resumed from step {self.run.step}.")

    def on_divergence(self, divergence: Diverged) -> None:
        """Raises `Diverged`, with the evidence, when no rollback is left."""
        self.bad_steps.flush()
        self.checkpoints.saver.wait()
        guard, step = self.run.spec.guard, self.run.step
        verdict = f"Training diverged at step {step}: {divergence}."
        if len(self.run.rollbacks) >= guard.rollbacks:
            raise Diverged(" ".join([verdict, *self._evidence()]))
        target = self.run.progress.rollback_target
        restored = target and self.checkpoints.restore(up_to=target.step)
        self.run.progress = restored or self.checkpoints.restore_start()
        self.runner.share_state()
        scale = guard.rollback_learning_rate_factor ** (len(self.run.rollbacks) + 1)
        rollback = Rollback(step=self.run.step, learning_rate_scale=scale)
        self.run.rollbacks.append(rollback)
        self._rewind(
            f"{verdict} Rolled back to step {rollback.step}, with the rate scaled by {scale:.4g}.",
            rollback,
        )

    def _evidence(self) -> list[str]:
        progress, streak, evidence = self.run.progress, self.bad_steps.latest, []
        if streak:
            evidence.append(streak.message)
        first, last = progress.first_loss, progress.last_loss
        if first is not None and last is not None:
            evidence.append(f"Over the good steps the loss went from {first:.4g} to {last:.4g}.")
            if stable := progress.last_stable:
                took_off = has_exploded(last, first) or (streak and streak.points_at_weights)
                when = "It took off after step" if took_off else "The last of them was step"
                rate = stable.learning_rate
                evidence.append(f"{when} {stable.step}, where the rate was {rate:.4g}.")
        if overflows := progress.loss_scale_overflows:
            evidence.append(f"{overflows} steps overflowed float16 while the loss scale adapted.")
        if self.run.rollbacks:
            evidence.append(f"All {len(self.run.rollbacks)} rollbacks were used.")
        elif progress.good_steps and not (streak and streak.non_finite_rows):
            evidence.append(self._advice())
        return evidence

    def _advice(self) -> str:
        """Leaves out what the job has already, or could not have."""
        spec, clip = self.run.spec, self.run.steering.clip_at(self.run.step)
        warmup = spec.schedule.warmup
        is_open = {
            "a lower rate": True,
            "a warmup": spec.schedule.type != "one_cycle"
            and not (warmup and (warmup.steps or warmup.ratio)),
            "clip.global_norm": not (clip.global_norm or clip.first_global_norm or clip.norm),
            "guard.rollbacks": spec.guard.action != "fail",
        }
        *others, last = (remedy for remedy in is_open if is_open[remedy])
        return f"Try {', '.join(others)} or {last}." if others else f"Try {last}."

    def _rewind(self, message: str, rollback: Rollback | None = None) -> None:
        logger.info(message)
        progress = self.run.progress
        # A target was saved before it was proven, and what it names in its place may be pruned.
        if progress.candidate and progress.step in [each.step for each in self.run.rollbacks]:
            confirm_restore_point(progress)
        self.run.report.latest.clear()
        self.run.link.send(
            Rewound(step=progress.step, best=progress.best, message=message, rollback=rollback)
        )
        self.run.report_progress()
