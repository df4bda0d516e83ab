"""Gradient clipping: the clips of a spec, in their order."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from service.optimizers.rule import norm
from service.specs.gradients import Clip
from service.training.step.adaptive_clip import clip_units
from service.training.step.auto_clip import AutoClip
from service.training.step.floats import Gradients, norms

# Norms that were summed in another order may differ by this share.
ROUNDING = 1e-6


class Form(NamedTuple):
    """Which clips there are. Each form needs a trace of its own."""

    first_global_norm: bool
    value: bool
    adaptive: bool
    auto: bool
    norm: bool
    global_norm: bool


class Clipped(NamedTuple):
    gradients: Gradients
    norm: tf.Tensor
    """The global norm after clipping."""
    has_changed: tf.Tensor
    auto_limit: tf.Tensor | None = None


class Clipper:
    """The limits are variables, so that they can change without a new trace."""

    def __init__(self, clip: Clip, weights: Mapping[str, tf.Variable]) -> None:
        self._limits, self._weights = tf.Variable(tf.zeros(5), trainable=False), weights
        self.auto = AutoClip()
        self._clip: Clip | None = None
        self.use(clip)

    def use(self, clip: Clip) -> None:
        if clip != self._clip:
            self._clip = clip
            self.form = Form(*(field in clip.limits for field in Form._fields))
            low, high = clip.value_range or (0, 0)
            limits = clip.first_global_norm, low, high, clip.adaptive, clip.norm or clip.global_norm
            self._limits.assign([float(limit or 0) for limit in limits])

    def __call__(self, gradients: Gradients, sizes: tf.Tensor) -> Clipped:
        """Takes the gradients' norms too. It changes nothing until `learn`."""
        before, auto_limit = norm(sizes), None
        if not any(self.form):
            return Clipped(gradients, before, tf.constant(False))
        first_limit, low, high, ratio, limit = tf.unstack(self._limits)
        if self.form.first_global_norm:
            gradients, sizes = _limited(gradients, sizes, before, first_limit)
        if self.form.value:
            gradients = {name: tf.clip_by_value(g, low, high) for name, g in gradients.items()}
        if self.form.adaptive:
            gradients = {
                name: clip_units(g, self._weights[name], ratio) for name, g in gradients.items()
            }
        if self.form.value or self.form.adaptive:
            sizes = norms(gradients)
        if self.form.auto:
            auto_limit = self.auto.limit(measured := norm(sizes))
            factor = tf.where(auto_limit < measured, auto_limit / measured, 1.0)
            gradients, sizes = _scaled(gradients, sizes, factor)
        if self.form.norm or self.form.global_norm:
            measured = norm(sizes) if self.form.global_norm else sizes
            gradients, sizes = _limited(gradients, sizes, measured, limit)
        after = norm(sizes)
        return Clipped(gradients, after, tf.abs(after - before) > ROUNDING * before, auto_limit)

    def learn(self, clipped: Clipped) -> None:
        """From a step that was applied."""
        if clipped.auto_limit is not None:
            self.auto.observe(clipped.auto_limit)


def _limited(
    gradients: Gradients, sizes: tf.Tensor, measured: tf.Tensor, limit: tf.Tensor
) -> tuple[Gradients, tf.Tensor]:
    """`measured` is one norm for all, or one for each gradient."""
    return _scaled(gradients, sizes, limit / tf.maximum(measured, limit))


def _scaled(
    gradients: Gradients, sizes: tf.Tensor, factors: tf.Tensor
) -> tuple[Gradients, tf.Tensor]:
    each = tf.unstack(factors) if factors.shape.rank else [factors] * len(gradients)
    scaled = {name: g * f for (name, g), f in zip(gradients.items(), each, strict=True)}
    return scaled, sizes * factors
