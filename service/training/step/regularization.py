"""L1 and L2 penalties."""

from collections.abc import Sequence

import tensorflow as tf

from service.specs.gradients import Regularization
from service.training.model.weight import Weight
from service.training.step.floats import Gradients, to_float32


def regularize(
    gradients: Gradients, weights: Sequence[Weight], strengths: Regularization
) -> tuple[Gradients, tf.Tensor]:
    """The gradients with those of the penalty added, and the penalty."""
    regularized, penalty = dict(gradients), tf.zeros(())
    for weight in weights if strengths.l1 or strengths.l2 else ():
        values = to_float32(weight.tensor)
        if strengths.l2:
            regularized[weight.name] += strengths.l2 * values
            penalty += strengths.l2 * tf.nn.l2_loss(values)
        if strengths.l1:
            regularized[weight.name] += strengths.l1 * tf.sign(values)
            penalty += strengths.l1 * tf.reduce_sum(tf.abs(values))
    return regularized, penalty
