import tensorflow as tf

from service.optimizers.lion.spec import Lion
from service.optimizers.rule import Rule, Slot, Slots, Update, moving_average


class LionRule(Rule):
    spec: Lion

    def slots(self, shape: list[int]) -> dict[str, Slot]:
        return {"lion_momentum": Slot(shape)}

    def move(self, weight: tf.Variable, gradient: tf.Tensor, slots: Slots, at: Update) -> None:
        beta1, momentum = self.spec.beta1, slots["lion_momentum"]
        weight.assign_sub(at.rate * tf.sign(beta1 * momentum + (1 - beta1) * gradient))
        moving_average(momentum, gradient, self.spec.beta2)
