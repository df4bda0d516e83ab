"""Whether a step may be applied."""

import math
from enum import IntEnum

import tensorflow as tf

from service.specs.gradients import Guard, Spike

# The tracker rejects nothing until its averages carry this much weight.
TRACKER_READY = 0.75
TINY = 1e-6


class Verdict(IntEnum):
    GOOD = 0
    LOSS_SCALE_OVERFLOW = 1
    NON_FINITE_LOSS = 2
    NON_FINITE_GRADIENT = 3
    REJECT_NORM = 4
    SPIKE = 5


class SpikeTracker:
    """Moving averages of the norm's logarithm and of its square."""

    def __init__(self, spike: Spike) -> None:
        self._spike = spike
        self.averages = tf.Variable(tf.zeros(3), trainable=False)

    def rejects(self, norm: tf.Tensor, is_finite: tf.Tensor) -> tf.Tensor:
        spike, averages = self._spike, self.averages.read_value()
        first, second, weight = tf.unstack(averages)
        size = tf.math.log(1 + tf.maximum(norm, spike.norm_floor))
        mean = first / tf.maximum(weight, TINY)
        deviation = tf.sqrt(tf.maximum(second / tf.maximum(weight, TINY) - mean**2, TINY))
        cap = tf.maximum(mean + spike.sigmas * deviation, math.log1p(spike.min_threshold))
        capped = tf.minimum(size, cap)
        moved = averages + (1 - spike.decay) * (tf.stack([capped, capped**2, 1.0]) - averages)
        self.averages.assign(tf.where(is_finite, moved, averages))
        return (size > cap) & (weight > TRACKER_READY)


class StepGuard:
    def __init__(self, guard: Guard) -> None:
        self._reject_norm = guard.reject_norm
        self._tracker = SpikeTracker(guard.spike) if guard.spike else None
        self.state = {"guard/spike": self._tracker.averages} if self._tracker else {}

    def restart(self) -> None:
        if self._tracker:
            self._tracker.averages.assign(tf.zeros(3))

    def __call__(self, loss: tf.Tensor, norm: tf.Tensor, is_finite: tf.Tensor) -> tf.Tensor:
        """`is_finite` is about the gradients. Of several reasons, the gravest is given."""
        has_loss = tf.math.is_finite(loss)
        reasons = {}
        if self._tracker:
            reasons[Verdict.SPIKE] = self._tracker.rejects(norm, is_finite & has_loss)
        if self._reject_norm:
            reasons[Verdict.REJECT_NORM] = norm >= self._reject_norm
        reasons[Verdict.NON_FINITE_GRADIENT] = ~is_finite
        reasons[Verdict.NON_FINITE_LOSS] = ~has_loss
        verdict = tf.constant(Verdict.GOOD.value)
        for reason, holds in reasons.items():
            verdict = tf.where(holds, reason.value, verdict)
        return verdict
