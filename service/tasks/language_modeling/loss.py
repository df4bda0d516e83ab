"""The cross-entropy of next tokens, from the logits of a few tokens at a time."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow.python.eager import record

from service.networks.transformer.formulas import Differentiated

MAX_LOGITS_AT_ONCE = 1 << 24
MIN_TOKENS_AT_ONCE = 64


class Vocabulary(NamedTuple):
    """The matrix that turns states into logits."""

    matrix: tf.Tensor
    is_table: bool
    """Whether it is [tokens, width], as the embeddings are, or the other way round."""

    @property
    def size(self) -> int:
        return int(self.matrix.shape[0 if self.is_table else 1])

    def logits(self, states: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.matmul(states, self.matrix, transpose_b=self.is_table), tf.float32)


class Chunks(NamedTuple):
    places: tf.Tensor
    """[chunks, tokens]. Those with a target come first."""
    targets: tf.Tensor
    """Negative where a place only fills its chunk."""
    count: tf.Tensor
    """How many of the chunks have a target."""

    @classmethod
    def of(cls, targets: tf.Tensor, vocabulary: int, is_static: bool) -> "Chunks":
        """Takes the targets of a whole batch, row after row."""
        is_known = targets >= 0
        known = tf.reduce_sum(tf.cast(is_known, tf.int32))
        if is_static:
            places = tf.argsort(tf.cast(~is_known, tf.float32), stable=True)
        else:
            places = tf.cast(tf.where(is_known)[:, 0], tf.int32)
        total = tf.size(targets) if is_static else known
        chunks = -(-total // max(MAX_LOGITS_AT_ONCE // vocabulary, MIN_TOKENS_AT_ONCE))
        size = tf.maximum(-(-total // tf.maximum(chunks, 1)), 1)

        def in_chunks(values: tf.Tensor, filler: int) -> tf.Tensor:
            padded = tf.pad(values, [[0, chunks * size - total]], constant_values=filler)
            return tf.reshape(padded, [chunks, size])

        own = tf.gather(targets, places)
        return cls(in_chunks(places, 0), in_chunks(own, -1), -(-known // size))


def token_losses(states: tf.Tensor, chunks: Chunks, vocabulary: Vocabulary) -> tf.Tensor:
    """Takes [chunks, tokens, width] and gives [chunks, tokens], with 0 where no target is."""

    def add(at: tf.Tensor, losses: tf.Tensor) -> tuple[tf.Tensor]:
        logits, targets = vocabulary.logits(states[at]), chunks.targets[at]
        own, _ = _cross_entropy(logits, targets, 0)
        return (tf.tensor_scatter_nd_update(losses, [[at]], [tf.where(targets >= 0, own, 0.0)]),)

    return _over_chunks(add, chunks, tf.zeros(tf.shape(chunks.targets)))[0]


def loss_sum(
    states: tf.Tensor, chunks: Chunks, vocabulary: Vocabulary, smoothing: float
) -> tf.Tensor:
    """Its gradients are computed on the way, so no logits are kept or computed twice."""
    learns = record.should_record_backprop([vocabulary.matrix])

    @tf.custom_gradient
    def total(states: tf.Tensor, *learning: tf.Tensor) -> Differentiated:
        def add(
            at: tf.Tensor, loss: tf.Tensor, of_states: tf.Tensor, *of_matrix: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            own, is_known = states[at], (chunks.targets[at] >= 0)[:, None]
            losses, slopes = _cross_entropy(vocabulary.logits(own), chunks.targets[at], smoothing)
            slopes = tf.cast(slopes, own.dtype)
            back = tf.matmul(slopes, vocabulary.matrix, transpose_b=not vocabulary.is_table)
            of_states = tf.tensor_scatter_nd_update(
                of_states, [[at]], [tf.where(is_known, tf.cast(back, tf.float32), 0.0)]
            )
            loss += tf.reduce_sum(tf.where(is_known[:, 0], losses, 0.0))
            if not learns:
                return loss, of_states
            own = tf.where(is_known, own, tf.zeros_like(own))
            factors = (slopes, own) if vocabulary.is_table else (own, slopes)
            addend = tf.cast(tf.matmul(*factors, transpose_a=True), tf.float32)
            return loss, of_states, of_matrix[0] + addend

        zeros = (tf.zeros(tf.shape(each)) for each in (states, *learning))
        with record.stop_recording():
            loss, *gradients = _over_chunks(add, chunks, tf.zeros(()), *zeros)
        return loss, lambda upstream: [tf.cast(g * upstream, states.dtype) for g in gradients]

    return total(states, *[vocabulary.matrix] * learns)


def _cross_entropy(
    logits: tf.Tensor, targets: tf.Tensor, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each token's loss, and its gradient by the logits."""
    targets = tf.maximum(targets, 0)
    shifted = logits - tf.reduce_max(logits, 1, keepdims=True)
    chosen = tf.gather(shifted, targets, batch_dims=1)
    if smoothing:
        chosen = (1 - smoothing) * chosen + smoothing * tf.reduce_mean(shifted, 1)
    powers = tf.exp(shifted)
    totals = tf.reduce_sum(powers, 1)
    slopes = powers * (1 / totals)[:, None]
    if smoothing:
        slopes -= smoothing / logits.shape[1]
    cells = tf.stack([tf.range(tf.size(targets)), targets], 1)
    slopes = tf.tensor_scatter_nd_sub(slopes, cells, tf.fill(tf.shape(targets), 1.0 - smoothing))
    return tf.math.log(totals) - chosen, slopes


def _over_chunks(
    add: Callable[..., tuple[tf.Tensor, ...]], chunks: Chunks, *sums: tf.Tensor
) -> list[tf.Tensor]:
    _, *results = tf.while_loop(
        lambda at, *_: at < chunks.count,
        lambda at, *so_far: (at + 1, *add(at, *so_far)),
        (tf.constant(0), *sums),
        parallel_iterations=1,
    )
    return list(results)
