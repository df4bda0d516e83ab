"""The outer loop: blocks of steps, with plain Python between them."""

import logging
import time
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from service.devices.usage import Meter
from service.protocol import Histograms, Rewound, Rollback, Train, as_metric
from service.specs.rates import Rates
from service.specs.schedule import Plateau
from service.training.assembly import Assembly
from service.training.bad_steps import BadSteps
from service.training.blocks import BlockRunner
from service.training.cadence import Cadence, Pace
from service.training.checkpoints import Checkpoints
from service.training.evaluation import Evaluator
from service.training.health import Diverged, account, check_ending, confirm_anchor, offer_anchor
from service.training.init import load_initial_state
from service.training.link import Link
from service.training.op.guard import Verdict
from service.training.op.train_op import StepResult
from service.training.plugin import Moment, Plugin
from service.training.reporting import Reporter
from service.training.steering import Steering
from service.training.summaries import Summarizer

logger = logging.getLogger(__name__)


class Loop:
    def __init__(self, order: Train, assembly: Assembly, runner: BlockRunner, link: Link) -> None:
        spec, validation = assembly.spec, assembly.dataset.validation
        self._assembly, self._spec, self._link = assembly, spec, link
        self._restarts, self._rollbacks = order.restarts, list(order.rollbacks)
        self._rates = Rates(spec.schedule, assembly.total_steps)
        self._steering = Steering(order.adjustments, spec.clip, link)
        self._cadence = Cadence(spec, assembly.order.steps_per_epoch, assembly.total_steps)
        self._runner, self._pace = runner, Pace()
        self._evaluator = Evaluator(assembly, validation, runner.replicas) if validation else None
        self._summarizer = Summarizer(assembly, runner)
        self._report = Reporter(assembly, link, Meter(order.devices))
        self._bad_steps = BadSteps(assembly, link)
        self._saved_at = time.monotonic()
        self.progress = load_initial_state(assembly, runner.op.state)
        self.checkpoints = Checkpoints(order, assembly, runner.op.state, link)

    def run(self) -> bool:
        """Trains to the end and returns True, or to a stop. Raises `Diverged`."""
        self._resume()
        try:
            return self._train()
        finally:
            self.checkpoints.close()

    def _train(self) -> bool:
        while not self._is_finished:
            try:
                if self._link.stop_requested:
                    self._save_where_it_stands()
                    return False
                if not self._link.is_permitted:
                    self._save_where_it_stands()
                    self._link.wait_for_permit()
                    continue
                self._close_block(self._run_block())
                self.checkpoints.check()
            except Diverged as divergence:
                self._roll_back(divergence)
        return True

    @property
    def stopped_early(self) -> bool:
        patience = self._spec.evaluation.patience
        return bool(patience and self.progress.evaluations_since_best >= patience)

    @property
    def _is_finished(self) -> bool:
        return self.progress.step >= self._cadence.total_steps or self.stopped_early

    def _resume(self) -> None:
        if self._spec.guard.rollbacks:
            self.checkpoints.save_start(self.progress)
        self.progress = self.checkpoints.restore() or self.progress
        self._runner.share_state()
        if self._restarts:
            self._rewind(f"Resumed from step {self.progress.step}.")

    def _run_block(self) -> StepResult:
        first = self.progress.step + 1
        self._steering.take_up(first)
        count = min(
            self._cadence.steps_to_boundary(self.progress.step),
            self._runner.longest_from(first),
            self._pace.block_steps,
            *self._steering.steps_until_changes(first),
        )
        if first in self._cadence.histograms:
            histograms = self._summarizer.gradient_histograms(first)
            self._link.send(Histograms(step=first, histograms=histograms))
        rates, began = self._rates_for(np.arange(first, first + count)), time.monotonic()
        results = self._runner.run(first, rates, self._steering.clip_at(first))
        seconds = time.monotonic() - began

        count, diverged = account(self.progress, results, self._spec.guard)
        results = StepResult(*(column[:count] for column in results))
        self._pace.observe(count, seconds)
        self._report.steps(first, rates[:count], results)
        self._report.throughput(first, self.progress.step, seconds)
        for place in np.flatnonzero(results.verdict > Verdict.LOSS_SCALE_OVERFLOW).tolist():
            self._bad_steps.add(first + place, StepResult(*(column[place] for column in results)))
        self._bad_steps.flush_if_over(self.progress.step)
        self._report_standing()
        if diverged and self._spec.guard.action == "fail":
            raise Diverged("a step was bad and guard.action is fail")
        if diverged:
            raise Diverged(f"{self.progress.bad_steps_in_a_row} steps in a row were bad")
        return results

    def _rates_for(self, steps: NDArray[np.int64]) -> NDArray[np.float32]:
        """Of one block, within which no adjustment begins."""
        scale = np.ones(len(steps))
        for rollback in self._rollbacks:
            scale[steps > rollback.step] = rollback.learning_rate_scale
        with np.errstate(over="ignore"):
            scale *= self._steering.scale_at(int(steps[0]))
            return (self._rates.at(steps) * scale * self.progress.plateau.scale).astype(np.float32)

    def _close_block(self, results: StepResult) -> None:
        step, cadence, plugin = self.progress.step, self._cadence, self._assembly.plugin
        scores, is_best = dict[str, float](), False
        if self._evaluator and (step in cadence.evaluations or step == cadence.total_steps):
            scores, is_best = self._evaluate(self._evaluator)
        if self._is_finished:
            run = self._bad_steps.latest
            check_ending(self.progress, self._spec.guard, bool(run and run.points_at_weights))
        wants_norms = self._is_finished and self._spec.summaries.variables_every_steps
        if step in cadence.norms or wants_norms:
            self._report.values(step, self._summarizer.norms(results.grad_norms[-1]))
        if step in cadence.histograms:
            histograms = self._summarizer.variable_histograms()
            self._link.send(Histograms(step=step, histograms=histograms))
        recorded = self._call_hook(plugin.on_block_end)
        if step in cadence.epochs:
            epoch = self._report.epoch_of(step)
            self._report.event("epoch", step, f"Epoch {epoch} ended.", epoch=epoch)
            recorded |= self._call_hook(plugin.on_epoch_end)
            if type(plugin).on_epoch_end is not Plugin.on_epoch_end:
                # It may have changed the weights.
                self._runner.share_state()
        self._report.values(step, recorded)
        self._save_if_due(scores, is_best)

    def _evaluate(self, evaluator: Evaluator) -> tuple[dict[str, float], bool]:
        progress, evaluation, schedule = self.progress, self._spec.evaluation, self._spec.schedule
        scores = evaluator.scores()
        score, metrics = scores[evaluation.metric], {f"eval/{k}": v for k, v in scores.items()}
        is_best = progress.record_score(evaluation, score)
        summary = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        message = f"{summary} (the best so far)" if is_best else summary
        self._report.values(progress.step, metrics)
        self._report.event("evaluation", progress.step, message, metrics=metrics, best=is_best)
        is_lowered = isinstance(schedule, Plateau) and progress.plateau.observe(
            schedule, evaluation.mode, score
        )
        if is_lowered and not self._is_finished:
            rate = as_metric(self._rates_for(np.array([progress.step + 1]))[0])
            message = f"{evaluation.metric} has stopped improving; the rate is now {rate:.4g}."
            self._report.event("adjusted", progress.step + 1, message, learning_rate=rate)
        return metrics, is_best

    def _call_hook(self, hook: Callable[[Moment], Mapping[str, float] | None]) -> dict[str, float]:
        step, model = self.progress.step, self._assembly.network.root
        values = hook(Moment(step, self._report.epoch_of(step), self._report.latest, model))
        return {f"plugin/{name}": value for name, value in (values or {}).items()}

    def _save_if_due(self, scores: dict[str, float], is_best: bool) -> None:
        is_scheduled = self.progress.step in self._cadence.checkpoints
        # Only what the step alone decides can be a rollback's target, or a rerun would differ.
        if is_scheduled and self._spec.guard.rollbacks:
            offer_anchor(self.progress)
        every_seconds = self._spec.checkpoint.every_seconds
        is_overdue = every_seconds and time.monotonic() - self._saved_at >= every_seconds
        if is_scheduled or is_best or is_overdue or self._is_finished:
            self._save(scores)

    def _save_where_it_stands(self) -> None:
        if self._report.latest and self.progress.step not in self.checkpoints:
            self._save({})

    def _save(self, scores: dict[str, float]) -> None:
        self._bad_steps.flush()
        self.checkpoints.save(
            self.progress, {"loss": as_metric(self._report.latest["loss"]), **scores}
        )
        self._saved_at = time.monotonic()

    def _roll_back(self, divergence: Diverged) -> None:
        """Raises `Diverged`, with the evidence, when no rollback is left."""
        self._bad_steps.flush()
        self.checkpoints.wait()
        guard, step = self._spec.guard, self.progress.step
        verdict = f"Training diverged at step {step}: {divergence}."
        if len(self._rollbacks) >= guard.rollbacks:
            raise Diverged(" ".join([verdict, *self._evidence()]))
        target = self.progress.rollback_target
        restored = target and self.checkpoints.restore(up_to=target.step)
        self.progress = restored or self.checkpoints.restore_start()
        self._runner.share_state()
        scale = guard.rollback_learning_rate_factor ** (len(self._rollbacks) + 1)
        rollback = Rollback(step=self.progress.step, learning_rate_scale=scale)
        self._rollbacks.append(rollback)
        self._rewind(
            f"{verdict} Rolled back to step {rollback.step}, with the rate scaled by {scale:.4g}.",
            rollback,
        )

    def _evidence(self) -> list[str]:
        progress, run, evidence = self.progress, self._bad_steps.latest, []
        if run:
            evidence.append(run.message)
        if progress.first_loss is not None and progress.last_loss is not None:
            rate = self._report.latest["learning_rate"]
            evidence.append(
                f"Over the good steps the loss went from {progress.first_loss:.4g} to "
                f"{progress.last_loss:.4g}; the rate was {rate:.4g}."
            )
        if overflows := progress.loss_scale_overflows:
            evidence.append(f"{overflows} steps overflowed float16 while the loss scale adapted.")
        if self._rollbacks:
            evidence.append(f"All {len(self._rollbacks)} rollbacks were used.")
        elif progress.good_steps and not (run and run.non_finite_rows):
            evidence.append("Try a lower rate, a warmup, clip.global_norm or guard.rollbacks.")
        return evidence

    def _rewind(self, message: str, rollback: Rollback | None = None) -> None:
        logger.info(message)
        progress = self.progress
        # A target was saved before it was proven, and what it names in its place may be pruned.
        if progress.candidate and progress.step in [each.step for each in self._rollbacks]:
            confirm_anchor(progress)
        self._report.latest.clear()
        self._link.send(
            Rewound(step=progress.step, best=progress.best, message=message, rollback=rollback)
        )
        self._report_standing()

    def _report_standing(self) -> None:
        steps_left = self._cadence.total_steps - self.progress.step
        self._report.standing(self.progress, self._pace.seconds_for(steps_left))
