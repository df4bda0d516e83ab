"""Answering `evaluation.prompts`, so that a reader sees what training does to the model's words."""

from collections import deque

from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.step.average import MovingAverage

MAX_CHARACTERS_IN_MESSAGE = 200


class Samples(Callback):
    def __init__(
        self, run: RunState, model: TrainableModel, average: MovingAverage, is_at_start: bool
    ) -> None:
        super().__init__(run, intervals=[run.steps_between_evaluations])
        self._generator = model.task.new_generator(model.network, model.input)
        self._requests = model.task.sample_requests()
        self._average, self._is_at_start = average, is_at_start

    def on_start(self) -> None:
        if self._is_at_start:
            self._answer()

    def after_block(self, block: StepBlock) -> None:
        if self.is_due(self.run.step) or self.run.step == self.run.total_steps:
            self._answer()

    def _answer(self) -> None:
        run = self.run
        with self._average.in_place_of_the_weights():
            for index, request in enumerate(self._requests):
                (answer,) = deque(self._generator.start(request), maxlen=1)
                # PostgreSQL stores no NUL.
                text = answer.text.replace("\0", "\N{REPLACEMENT CHARACTER}")
                run.report.event(
                    "sample",
                    run.step,
                    f"Prompt {index + 1}: {' '.join(text.split())[:MAX_CHARACTERS_IN_MESSAGE]}",
                    index=index,
                    prompt=run.spec.evaluation.prompts[index],
                    text=text,
                    finish_reason=answer.finish_reason,
                )
