"""The shape of an update rule. `docs/training.md` has each one's formulas."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import NamedTuple

import tensorflow as tf

from service.optimizers.spec import OptimizerSpec

Slots = dict[str, tf.Variable]


class Slot(NamedTuple):
    shape: list[int]
    start: float = 0


class Update(NamedTuple):
    rate: tf.Tensor
    number: tf.Tensor
    """Counts the updates that were applied to the variable, this one included."""
    decay: float
    adapted: bool


class Rule(ABC):
    def __init__(self, spec: OptimizerSpec) -> None:
        self.spec = spec

    @abstractmethod
    def slots(self, shape: list[int]) -> dict[str, Slot]: ...

    @abstractmethod
    def move(self, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, at: Update) -> None: ...

    def decay(self, weight: tf.Variable, at: Update) -> None:
        """Comes just before `move`."""
        weight.assign_sub(at.rate * at.decay * weight)


def assigned(variable: tf.Variable, value: tf.Tensor) -> tf.Tensor:
    # `assign` gives a variable, but on a TPU a tensor.
    return tf.convert_to_tensor(variable.assign(value))


def moving_average(average: tf.Variable, value: tf.Tensor, keep: tf.Tensor | float) -> tf.Tensor:
    return assigned(average, keep * average + (1 - keep) * value)


def rule_for(spec: OptimizerSpec) -> Rule:
    rule: Rule = resolve_name(spec.implementation)(spec)
    return rule


def norm(tensor: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(2 * tf.nn.l2_loss(tensor))
