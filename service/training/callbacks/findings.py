"""Gathering the evidence for findings, and putting them to the user."""

import math
from collections.abc import Iterator

import numpy as np

from service.training.findings.still_layers import Layer
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.model.weight import Weight
from service.training.runner.weight_norms import Norms
from service.training.step.guard import Verdict

# The clip is judged at the end, or after a tenth of the job but within these steps.
CLIP_JUDGED_AFTER = 200, 2000
# Of the schedule's peak. At a lower rate, an update says little about its layer.
MIN_RATE_SHARE = 0.1


class StepTallies(Callback):
    def after_block(self, block: StepBlock) -> None:
        progress, results = self.run.progress, block.results
        losses, clipped = results.loss[results.verdict == Verdict.GOOD], results.clipped > 0
        progress.overfitting.observe_training(losses)
        clip, norms, scales = (
            self.run.steering.clip_at(block.first),
            results.grad_norm,
            results.grad_scale,
        )
        progress.clipping.observe(clip, block.first, len(losses), norms[clipped], scales[clipped])


class Findings(Callback):
    """Judges only at steps that the spec decides, so that a resumed run finds the same."""

    def __init__(self, run: RunState, model: TrainableModel) -> None:
        super().__init__(run)
        self._members: dict[str, list[Weight]] = {}
        for weight in model.weights:
            if weight.role == "trained":
                self._members.setdefault(weight.layer, []).append(weight)
        self._layers = {
            name: Layer(
                run.total_steps + 1 - min(each.first_step for each in weights),
                list(self._rate_fields(weights)),
            )
            for name, weights in self._members.items()
        }
        self._steps_for_clip = int(np.clip(run.total_steps // 10, *CLIP_JUDGED_AFTER))
        self._telling_rate = MIN_RATE_SHARE * run.rates.at(run.rates.outline()).max()

    def after_block(self, block: StepBlock) -> None:
        run, progress = self.run, self.run.progress
        if not (block.scores or block.gradient_norms or run.is_finished):
            return
        if block.scores:
            progress.overfitting.observe_validation(run.step, block.scores["eval/loss"])
        if block.norms and block.gradient_norms and block.results.verdict[-1] == Verdict.GOOD:
            self._observe_layers(
                block.norms, block.gradient_norms, float(block.results.grad_norm[-1])
            )
        length = "train.steps" if run.spec.train.steps else "train.epochs"
        found = [
            progress.clipping.finding(0 if run.is_finished else self._steps_for_clip),
            progress.still_layers.finding(self._layers, run.is_finished),
            # A job that stops early has dealt with it.
            None
            if run.stopped_early
            else progress.overfitting.finding(progress.first_loss or 0, progress.best, length),
        ]
        if (findings := [each for each in found if each]) != progress.findings:
            progress.findings = findings
            run.report_progress()

    def _observe_layers(self, norms: Norms, gradients: dict[str, float], total: float) -> None:
        run = self.run
        is_telling = run.rates.at(run.step) * run.progress.plateau.scale >= self._telling_rate
        for layer, weights in self._members.items():
            if names := [each.name for each in weights if each.first_step <= run.step]:
                size, update, gradient = (
                    math.hypot(*(part[name] for name in names)) for part in (*norms, gradients)
                )
                ratio = update / (size or 1)
                known = ratio if is_telling and math.isfinite(ratio) else None
                run.progress.still_layers.observe(layer, known, gradient, total)

    def _rate_fields(self, weights: list[Weight]) -> Iterator[str]:
        spec, fastest = self.run.spec, max(weights, key=lambda each: each.learning_rate_scale)
        of_group = 1 if fastest.group is None else spec.groups[fastest.group].learning_rate_scale
        if of_group < 1:
            yield f"groups[{fastest.group}].learning_rate_scale"
        if fastest.learning_rate_scale < of_group:
            yield "optimizer.layer_decay"
        if fastest.learning_rate_scale >= 1:
            yield (
                "schedule.values" if spec.schedule.type == "piecewise" else "schedule.learning_rate"
            )
