"""Applying each variable's update rule, and holding the rules' state."""

import math
from collections.abc import Sequence

import tensorflow as tf

from service.optimizers.rule import Slot, Slots, Update, rule_for
from service.training.model.weight import Weight
from service.training.step.floats import Gradients, float32_shape, from_float32, to_float32

# A variable of another type is updated through a copy in this slot.
WORKING_COPY = "float32"
# Of one that has thawed: how many updates it has missed.
MISSED_UPDATES = "missed_updates"


def _slots_of(weight: Weight) -> dict[str, Slot]:
    return (
        rule_for(weight.optimizer).slots(float32_shape(weight.tensor)) if weight.optimizer else {}
    )


def state_sizes(weights: Sequence[Weight]) -> dict[str, int]:
    """By each slot's name in a checkpoint."""
    return {
        slot_key(name, weight.name): math.prod(slot.shape)
        for weight in weights
        for name, slot in _slots_of(weight).items()
    }


def slot_key(slot: str, name: str) -> str:
    return f"optimizer/{slot}/{name}"


class Optimizer:
    def __init__(self) -> None:
        # Skipped steps do not count, or they would upset the bias corrections.
        self._updates = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._weights: Sequence[Weight] = ()
        self._slots: dict[str, Slots] = {}

    def use(self, weights: Sequence[Weight]) -> None:
        """One that is new, or has another role than before, gets fresh state."""
        roles, slots = {each.name: each.role for each in self._weights}, self._slots
        self._weights = weights
        self._slots = {
            each.name: slots[each.name] if roles.get(each.name) == each.role else self._create(each)
            for each in weights
        }

    @property
    def state(self) -> dict[str, tf.Variable]:
        return {"optimizer/updates": self._updates} | {
            slot_key(slot, name): variable
            for name, slots in self._slots.items()
            for slot, variable in slots.items()
        }

    def apply(self, gradients: Gradients, rate: tf.Tensor) -> None:
        updates = self._updates.assign_add(1)
        number = tf.cast(updates, tf.float32)
        for weight in self._weights:
            assert weight.optimizer
            rule, slots, scale = (
                rule_for(weight.optimizer),
                self._slots[weight.name],
                weight.learning_rate_scale,
            )
            values, missed = slots.get(WORKING_COPY, weight.tensor), slots.get(MISSED_UPDATES)
            update = Update(
                rate if scale == 1 else rate * scale,
                number if missed is None else tf.cast(updates - missed, tf.float32),
                weight.optimizer.weight_decay.rate if weight.decayed else 0,
                weight.adapted,
            )
            if weight.decayed:
                rule.decay(values, update)
            rule.move(values, gradients[weight.name], slots, update)
            if constraint := weight.variable.constraint:
                values.assign(constraint(values.read_value()))
            if values is not weight.tensor:
                weight.tensor.assign(from_float32(values, weight.tensor.dtype))

    def _create(self, weight: Weight) -> Slots:
        slots = _slots_of(weight)
        starts = {name: tf.fill(slot.shape, float(slot.start)) for name, slot in slots.items()}
        if weight.tensor.dtype != tf.float32:
            starts[WORKING_COPY] = to_float32(weight.tensor)
        if weight.has_thawed:
            starts[MISSED_UPDATES] = self._updates.read_value()
        return {name: tf.Variable(start, trainable=False) for name, start in starts.items()}
