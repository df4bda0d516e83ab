"""Clipping each unit's gradient against its weights, as optax's `adaptive_grad_clip` does."""

import tensorflow as tf

from service.training.step.floats import to_float32

# Or a weight that starts at zero could never leave it.
MIN_WEIGHT_NORM = 1e-3
MIN_GRADIENT_NORM = 1e-6


def clip_units(gradient: tf.Tensor, weight: tf.Variable, ratio: tf.Tensor) -> tf.Tensor:
    axes = _axes_within_a_unit(list(weight.shape)) + [-1] * weight.dtype.is_complex

    def unit_norms(values: tf.Tensor) -> tf.Tensor:
        return tf.sqrt(tf.reduce_sum(tf.square(values), axes, keepdims=True))

    size = unit_norms(gradient)
    limit = ratio * tf.maximum(unit_norms(to_float32(weight)), MIN_WEIGHT_NORM)
    return gradient * tf.where(size < limit, 1.0, limit / tf.maximum(size, MIN_GRADIENT_NORM))


def _axes_within_a_unit(shape: list[int]) -> list[int]:
    """A vector is one unit. Three axes are taken for attention's, and more for a convolution's."""
    if sum(size != 1 for size in shape) <= 1:
        return list(range(len(shape)))
    return [0] if len(shape) <= 3 else list(range(len(shape) - 1))
