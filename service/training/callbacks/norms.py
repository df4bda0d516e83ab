"""The norm of each variable, of its gradient and of its update."""

import math
from functools import cached_property
from itertools import accumulate, count
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.training.loop.callback import Callback, StepBlock
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.runner.blocks import BlockRunner
from service.training.step.floats import float32_shape, norms, to_float32

# An update is measured on evenly spaced values, as a copy of all weights may not fit the device.
MIN_SAMPLE = 2**16
MAX_STRIDE = 64


def stride_for(shape: list[int]) -> int:
    """It has no factor in common with an axis, so that it misses no column of a matrix."""
    size = math.prod(shape)
    least = min(max(size // MIN_SAMPLE, 1), MAX_STRIDE)
    return next(each for each in count(least) if each == 1 or math.gcd(each, size) == 1)


class VariableNorms(Callback):
    def __init__(self, run: RunState, model: TrainableModel, runner: BlockRunner) -> None:
        super().__init__(run, intervals=[run.spec.summaries.variables_every_steps])
        self._learnt = {each.name: each.tensor for each in model.weights if each.role != "state"}
        self._op, self._before = runner.op, (0, np.zeros(0, np.float32))
        shapes = {w.name: float32_shape(w.tensor) for w in model.weights if w.differentiated}
        self._strides = {name: stride_for(shape) for name, shape in shapes.items()}
        sizes = [-(-math.prod(shapes[name]) // stride) for name, stride in self._strides.items()]
        ends = list(accumulate(sizes, initial=len(self._learnt)))
        self._places = dict(zip(shapes, map(slice, ends, ends[1:]), strict=True))

    def boundaries(self, step: int) -> list[int]:
        # The weights are read before a step too, so it is a block of its own.
        if not any(self.intervals):
            return []
        ends = [*super().boundaries(step), self.run.total_steps]
        return [end - 1 if end - 1 > step else end for end in ends]

    def before_block(self, first: int) -> None:
        if self.is_due(first) or (first == self.run.total_steps and any(self.intervals)):
            self._before = first, self._read().numpy()

    def after_block(self, block: StepBlock) -> None:
        if not (self.is_due(self.run.step) or (self.run.is_finished and any(self.intervals))):
            return
        after, names = self._read().numpy(), [weight.name for weight in self._op.weights]
        sizes = dict(zip(self._learnt, after[: len(self._learnt)].tolist(), strict=True))
        gradients = zip(names, block.results.grad_norms[-1].tolist(), strict=True)
        block.summary = {
            "var_norm": float(np.linalg.norm(list(sizes.values()))),
            **{f"var_norm/{name}": size for name, size in sizes.items()},
            **{f"grad_norm/{name}": size for name, size in gradients},
        }
        # That a run stops early is known only after its last step.
        if self._before[0] == block.first == self.run.step:
            updates = self._updates(after, names)
            block.summary |= {f"update_ratio/{n}": updates[n] / (sizes[n] or 1) for n in names}
        self.run.report.values(self.run.step, block.summary)

    def _updates(self, after: NDArray[np.float32], names: list[str]) -> dict[str, float]:
        with np.errstate(all="ignore"):
            squares = np.square(after - self._before[1], dtype=np.float64)
        return {n: math.sqrt(self._strides[n] * squares[self._places[n]].sum()) for n in names}

    @cached_property
    def _read(self) -> Any:
        """Gives the norms, followed by each variable's sample."""

        def read() -> tf.Tensor:
            values = {name: to_float32(each) for name, each in self._learnt.items()}
            flat = ((tf.reshape(values[name], [-1]), by) for name, by in self._strides.items())
            return tf.concat([norms(values), *(v if by == 1 else v[::by] for v, by in flat)], 0)

        return tf.function(read, autograph=False).get_concrete_function()
