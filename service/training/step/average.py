"""A moving average of the weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import tensorflow as tf

from service.specs.gradients import Average
from service.training.model.weight import Weight
from service.training.step.floats import from_float32, to_float32


def averaged(average: Average | None, weights: Sequence[Weight]) -> list[Weight]:
    """Any other is its own average. A batch norm's statistics must suit the averaged weights."""
    return [
        each for each in weights if average and (each.differentiated or each.is_batch_statistic)
    ]


class MovingAverage:
    """Without a spec, it holds nothing."""

    def __init__(self, spec: Average | None) -> None:
        self._spec = spec
        self._has_begun = tf.Variable(0.0, trainable=False)
        self._weights: Sequence[Weight] = ()
        self._working_copies: dict[str, tf.Variable] = {}
        self.values: dict[str, tf.Variable] = {}
        """By name, each of its variable's own type."""

    def use(self, weights: Sequence[Weight]) -> None:
        """One that has thawed starts as it is, which is what it has always been."""
        self._weights, values, copies = averaged(self._spec, weights), {}, {}
        for name, tensor in ((each.name, each.tensor) for each in self._weights):
            is_new = name not in self.values
            values[name] = _variable(tensor.read_value()) if is_new else self.values[name]
            if tensor.dtype != tf.float32:
                copies[name] = (
                    _variable(to_float32(tensor)) if is_new else self._working_copies[name]
                )
        self.values, self._working_copies = values, copies

    @property
    def state(self) -> dict[str, tf.Variable]:
        """Beside `values`."""
        copies = {f"average/float32/{name}": each for name, each in self._working_copies.items()}
        return {"average/has_begun": self._has_begun, **copies} if self._spec else {}

    def update(self) -> None:
        assert self._spec
        keep = self._spec.decay * self._has_begun
        self._has_begun.assign(1.0)
        for weight in self._weights:
            value, latest = self.values[weight.name], to_float32(weight.tensor)
            average = self._working_copies.get(weight.name, value)
            # In this form, a weight that does not move stays its own average to the last bit.
            average.assign(latest + keep * (average - latest))
            if average is not value:
                value.assign(from_float32(average, value.dtype))

    @contextmanager
    def in_place_of_the_weights(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for weight in self._weights:
            held = weight.tensor.read_value()
            weight.tensor.assign(self.values[weight.name].read_value())
            self.values[weight.name].assign(held)


def _variable(start: tf.Tensor) -> tf.Variable:
    return tf.Variable(start, trainable=False)
