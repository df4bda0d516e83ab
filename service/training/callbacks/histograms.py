"""Histograms of the variables and their gradients."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from service.protocol import Histogram, Histograms
from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.runner.blocks import BlockRunner
from service.training.step.floats import from_float32

BUCKETS = 30


def histogram(name: str, kind: Literal["variable", "gradient"], values: NDArray[Any]) -> Histogram:
    values = (np.abs(values) if np.iscomplexobj(values) else values).astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    edges = np.linspace(low, high, BUCKETS + 1 if low < high else 2)
    return Histogram(
        name=name,
        kind=kind,
        edges=edges.tolist(),
        counts=np.histogram(finite, edges)[0].tolist(),
        non_finite=values.size - finite.size,
        sum=finite.sum(),
        sum_squares=finite @ finite,
    )


class VariableHistograms(Callback):
    def __init__(self, run: RunState, model: TrainableModel, runner: BlockRunner) -> None:
        super().__init__(run, intervals=[run.spec.summaries.histograms_every_steps])
        self._model, self._runner = model, runner

    def boundaries(self, step: int) -> list[int]:
        # A step's gradients are computed once more before it, so it is a block of its own.
        return super().boundaries(step) + [due - 1 for due in super().boundaries(step + 1)]

    def before_block(self, first: int) -> None:
        if not self.is_due(first):
            return
        gradients, histograms = self._runner.gradients(first), []
        for weight in self._runner.op.weights:
            values = gradients[weight.name]
            if weight.tensor.dtype.is_complex:
                values = from_float32(values, weight.tensor.dtype)
            values = values.numpy()
            if weight.sparse:
                values = values[values.reshape(len(values), -1).any(axis=1)]
            histograms.append(histogram(weight.name, "gradient", values))
        self.run.link.send(Histograms(step=first, histograms=histograms))

    def after_block(self, block: StepBlock) -> None:
        if self.is_due(step := self.run.step):
            tensors = self._model.tensors.items()
            histograms = [histogram(name, "variable", each.numpy()) for name, each in tensors]
            self.run.link.send(Histograms(step=step, histograms=histograms))
