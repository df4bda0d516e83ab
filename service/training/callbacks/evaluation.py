"""Scoring the validation rows, and what follows from the score."""

import math
from dataclasses import dataclass

import numpy as np

from service.protocol import InitialScores, JobInputs, as_metric
from service.specs.schedule import Plateau
from service.training.checkpoints.init import steps_before_average
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.runner.evaluator import Evaluator
from service.training.step.average import MovingAverage


def first_step_of_patience(inputs: JobInputs, model: TrainableModel, total_steps: int) -> int:
    """A score may well stand still until the last thaw, and until the average has settled."""
    average, thaws = inputs.spec.average, (n for n in model.thaw_steps if n <= total_steps)
    settled = steps_before_average(inputs) + average.steps_to_settle if average else 0
    return max([settled, *thaws])


class Validation(Callback):
    def __init__(
        self, run: RunState, evaluator: Evaluator, average: MovingAverage, patience_from: int
    ) -> None:
        super().__init__(run, intervals=[run.steps_between_evaluations])
        self._evaluator, self._average, self._patience_from = evaluator, average, patience_from

    def after_block(self, block: StepBlock) -> None:
        run, evaluation = self.run, self.run.spec.evaluation
        if not (self.is_due(run.step) or run.step == run.total_steps):
            return
        with self._average.in_place_of_the_weights():
            scores = self._evaluator.scores()
        # Rows that all have one label give no roc_auc.
        scores.setdefault(evaluation.metric, math.nan)
        block.scores = {f"eval/{name}": score for name, score in scores.items()}
        loss = scores["loss"] if run.breaks_ties else None
        block.is_best = run.progress.record_score(evaluation, scores[evaluation.metric], loss)
        if run.step < self._patience_from:
            run.progress.evaluations_since_best = 0
        summary = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        message = f"{summary} (the best so far)" if block.is_best else summary
        run.report.values(run.step, block.scores)
        run.report.event("evaluation", run.step, message, metrics=block.scores, best=block.is_best)


@dataclass
class ReduceOnPlateau(Callback):
    patience_from: int

    def after_block(self, block: StepBlock) -> None:
        run, evaluation, schedule = self.run, self.run.spec.evaluation, self.run.spec.schedule
        if not (block.scores and isinstance(schedule, Plateau)) or run.step < self.patience_from:
            return
        score = block.scores[f"eval/{evaluation.metric}"]
        if run.progress.plateau.observe(schedule, evaluation.mode, score) and not run.is_finished:
            rate = as_metric(run.rates_for(np.array([run.step + 1]))[0])
            message = f"{evaluation.metric} has stopped improving; the rate is now {rate:.4g}."
            run.report.event("adjusted", run.step + 1, message, learning_rate=rate)


@dataclass
class InitialValidation(Callback):
    """Shows what the weights that the job starts from are worth on this job's rows."""

    evaluator: Evaluator
    average: MovingAverage

    def on_start(self) -> None:
        with self.average.in_place_of_the_weights():
            metrics = {f"eval/{name}": score for name, score in self.evaluator.scores().items()}
        self.run.link.send(InitialScores(step=self.run.step, metrics=metrics))
