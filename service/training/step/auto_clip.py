"""A limit on the global norm that follows from the norms so far: ZClip (Kumar et al., 2025)."""

import tensorflow as tf

WARMUP_STEPS = 25
DECAY = 0.97
MAX_Z_SCORE = 2.5
EPSILON = 1e-6
STATE_KEY = "clip/auto"


class AutoClip:
    def __init__(self) -> None:
        self.statistics = tf.Variable(tf.zeros(3), trainable=False)
        """The norms' mean and variance, and their count up to the end of the warmup."""
        self.state = {STATE_KEY: self.statistics}

    def limit(self, norm: tf.Tensor) -> tf.Tensor:
        """The norm itself, unless it is a spike. The larger a spike, the nearer to the mean."""
        mean, variance, count = tf.unstack(self.statistics)
        deviation = tf.sqrt(variance)
        z_score = (norm - mean) / (deviation + EPSILON)
        is_spike = (count >= WARMUP_STEPS) & (z_score > MAX_Z_SCORE)
        return tf.where(is_spike, mean + MAX_Z_SCORE**2 * deviation / z_score, norm)

    def observe(self, limit: tf.Tensor) -> None:
        """Takes what `limit` gave, so that a spike does not raise the statistics."""
        mean, variance, count = tf.unstack(self.statistics)
        is_warm = count >= WARMUP_STEPS
        share = tf.where(is_warm, 1 - DECAY, 1 / (count + 1))
        new_mean = mean + share * (limit - mean)
        # In the warmup this is Welford's update, which gives the plain variance.
        square = (limit - new_mean) * (limit - tf.where(is_warm, new_mean, mean))
        new_variance = variance + share * (square - variance)
        self.statistics.assign(
            tf.stack([new_mean, new_variance, tf.minimum(count + 1, WARMUP_STEPS)])
        )

    @property
    def has_begun(self) -> bool:
        return bool(self.statistics.numpy().any())

    def restart(self) -> None:
        self.statistics.assign(tf.zeros(3))
