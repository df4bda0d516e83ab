"""Scoring a trial at the rungs of its sweep."""

import math
from collections.abc import Sequence

from service.protocol import RungScored
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.snapshot import preserved
from service.training.runner.blocks import BlockRunner
from service.training.runner.evaluator import Evaluator


class Rungs(Callback):
    """It leaves no trace in the run, which must go on as the same spec would alone."""

    def __init__(
        self, run: RunState, evaluator: Evaluator, runner: BlockRunner, steps: Sequence[int]
    ) -> None:
        super().__init__(run)
        self._evaluator, self._op, self._steps = evaluator, runner.op, list(steps)

    def boundaries(self, step: int) -> list[int]:
        return self._steps[:1]

    def on_start(self) -> None:
        """A run may begin at a rung whose score was not stored."""
        self._score(is_evaluated=False)

    def after_block(self, block: StepBlock) -> None:
        self._score(is_evaluated=bool(block.scores))

    def _score(self, is_evaluated: bool) -> None:
        run, evaluation = self.run, self.run.spec.evaluation
        if not self._steps or run.step < self._steps[0] or run.is_finished:
            return
        progress = run.progress.model_copy()
        if not is_evaluated:
            with (
                preserved(self._op.differentiate.statistics),
                self._op.average.in_place_of_the_weights(),
            ):
                scores = self._evaluator.scores()
            progress.record_score(
                evaluation, scores.get(evaluation.metric, math.nan), scores["loss"]
            )
        score = progress.best.value if progress.best else None
        while self._steps and self._steps[0] <= run.step:
            run.link.send(RungScored(step=self._steps.pop(0), score=score, loss=progress.best_loss))
