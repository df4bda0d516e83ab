"""The norm of each variable after a step, and of its update in that step."""

import math
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import tensorflow as tf

from service.training.model.trainable import TrainableModel
from service.training.step.floats import float32_shape, norms, to_float32

# An update is measured on evenly spaced values, as a copy of all weights may not fit the device.
MIN_SAMPLE = 2**16
MAX_STRIDE = 64


class Norms(NamedTuple):
    weights: dict[str, float]
    updates: dict[str, float]


def stride_for(size: int) -> int:
    """It has no factor in common with an axis, so that it misses no column of a matrix."""
    least = min(max(size // MIN_SAMPLE, 1), MAX_STRIDE)
    return next(each for each in count(least) if math.gcd(each, size or 1) == 1)


class WeightNorms:
    """`sample` before the step, and `measure` after it. Both are traced."""

    def __init__(self, model: TrainableModel) -> None:
        self._learnt = {
            w.name: w.tensor for w in model.weights if w.role != "state" and not w.is_base
        }
        sizes = {
            w.name: math.prod(float32_shape(w.tensor)) for w in model.weights if w.differentiated
        }
        self._strides = {name: stride_for(size) for name, size in sizes.items()}
        self._lengths = [-(-sizes[name] // stride) for name, stride in self._strides.items()]
        self.sample_size = sum(self._lengths)

    def sample(self) -> tf.Tensor:
        # Joined, as holding on to what was read would make the update copy each whole variable.
        return tf.concat(list(self._samples().values()), 0)

    def measure(self, before: tf.Tensor) -> tf.Tensor:
        pairs = zip(self._samples().items(), tf.split(before, self._lengths), strict=True)
        updates = norms({name: now - then for (name, now), then in pairs})
        weights = norms({name: to_float32(each) for name, each in self._learnt.items()})
        return tf.concat([weights, updates * [by**0.5 for by in self._strides.values()]], 0)

    def by_name(self, measured: tf.Tensor) -> Norms:
        values = iter(measured.numpy().tolist())
        return Norms(
            *({name: next(values) for name in part} for part in (self._learnt, self._strides))
        )

    @cached_property
    def calls(self) -> tuple[Any, Any]:
        """`sample` and `measure` as calls of their own."""
        sample, measure = (tf.function(f, autograph=False) for f in (self.sample, self.measure))
        return sample.get_concrete_function(), measure.get_concrete_function(
            tf.TensorSpec([self.sample_size])
        )

    def _samples(self) -> dict[str, tf.Tensor]:
        flat = (
            (n, tf.reshape(to_float32(self._learnt[n]), [-1]), by)
            for n, by in self._strides.items()
        )
        return {name: values if by == 1 else values[::by] for name, values, by in flat}
