"""The parts around a transformer's blocks. The layers' names become the variables' names."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from service.networks.transformer import formulas
from service.networks.transformer.architecture import Architecture

NewInitializer = Callable[[], keras.Initializer]
"""A Keras initializer repeats its values, so each variable needs its own."""


class LayerNorm(keras.layers.LayerNormalization):
    def __init__(self, architecture: Architecture, name: str) -> None:
        super().__init__(epsilon=architecture.epsilon, name=name)
        self.build((None, None, architecture.width))

    def call(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        rows = tf.reshape(hidden, [-1, hidden.shape[-1]])
        inputs = (tf.cast(each, tf.float32) for each in (rows, self.gamma, self.beta))
        normed = formulas.apply(formulas.layer_norm(self.epsilon), *inputs, training=training)
        return tf.reshape(tf.cast(normed, self.compute_dtype), tf.shape(hidden))


class RmsNorm(keras.Layer):
    def __init__(self, architecture: Architecture, name: str, width: int | None = None) -> None:
        super().__init__(name=name)
        self.epsilon = architecture.epsilon
        shape = [width or architecture.width]
        self.gamma = self.add_weight(shape, "ones", name="gamma", autocast=False)
        self.built = True

    def call(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        rows = tf.reshape(hidden, [-1, self.gamma.shape[0]])
        inputs = (tf.cast(each, tf.float32) for each in (rows, self.gamma))
        normed = formulas.apply(formulas.rms_norm(self.epsilon), *inputs, training=training)
        return tf.reshape(tf.cast(normed, self.compute_dtype), tf.shape(hidden))


def new_norm(architecture: Architecture, name: str) -> keras.Layer:
    return (RmsNorm if architecture.has_rms_norms else LayerNorm)(architecture, name)


class Dropout(keras.layers.Dropout):
    """Multiplies by its mask. Keras selects, which takes three more passes for the gradient."""

    def call(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        if not (training and self.rate):
            return hidden
        seed = tf.cast(self.seed_generator.next(), tf.int32)
        return hidden * (tf.cast(self._is_kept(hidden, seed), hidden.dtype) * (1 / (1 - self.rate)))

    def _is_kept(self, hidden: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        if formulas.is_compiled():
            return tf.random.stateless_uniform(tf.shape(hidden), seed) >= self.rate
        # 16 bits for each value take half the time of a float.
        count = tf.size(hidden)
        words = tf.random.stateless_uniform([(count + 3) // 4], seed, None, None, tf.int64)
        draws = tf.reshape(tf.bitcast(words, tf.int16), [-1])[:count]
        return tf.reshape(draws >= int(self.rate * 2**16) - 2**15, tf.shape(hidden))


class Table(keras.layers.Embedding):
    """Under mixed precision, casts the rows that are looked up and not the whole table."""

    def __init__(
        self, architecture: Architecture, rows: int, initializer: keras.Initializer, name: str
    ) -> None:
        super().__init__(rows, architecture.width, embeddings_initializer=initializer, name=name)
        self._matrix_type = architecture.matrix_type
        self.build()

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        return super().add_weight(*args, **kwargs | {"autocast": False, "dtype": self._matrix_type})


class Embeddings(keras.Layer):
    def __init__(self, architecture: Architecture, new_initializer: NewInitializer) -> None:
        super().__init__(name="embeddings")
        self.padding_position = architecture.padding_position

        def table(rows: int, name: str) -> Table | None:
            return Table(architecture, rows, new_initializer(), name) if rows else None

        self.tokens = Table(architecture, architecture.vocabulary, new_initializer(), "token")
        self.positions = table(0 if architecture.rotary else architecture.positions, "position")
        self.segments = table(architecture.segments, "segment")
        self.norm = None if architecture.norm_first else LayerNorm(architecture, "layer_norm")
        self.dropout = Dropout(architecture.dropouts.embeddings or 0, name="dropout")
        self.built = True

    def call(
        self,
        token_ids: tf.Tensor,
        training: bool,
        segment_ids: tf.Tensor | None = None,
        position_ids: tf.Tensor | None = None,
    ) -> tf.Tensor:
        hidden = self.tokens(token_ids)
        if self.positions is not None:
            ids = self._position_ids(token_ids) if position_ids is None else position_ids
            hidden += self.positions(ids)
        if self.segments is not None:
            # RoBERTa has a single segment, whatever its tokenizer says of a pair.
            hidden += self.segments(tf.minimum(segment_ids, self.segments.input_dim - 1))
        if self.norm is not None:
            hidden = self.norm(hidden, training=training)
        return self.dropout(hidden, training=training)

    def _position_ids(self, token_ids: tf.Tensor) -> tf.Tensor:
        if self.padding_position is None:
            return tf.range(tf.shape(token_ids)[1])[None]
        counted = tf.cast(tf.not_equal(token_ids, self.padding_position), tf.int32)
        return tf.cumsum(counted, axis=1) * counted + self.padding_position


class Projection(keras.Layer):
    """Dropout, then a dense layer: the form of every pooler and head."""

    def __init__(
        self, width: int, outputs: int, dropout: float | None, name: str, **dense: Any
    ) -> None:
        super().__init__(name=name)
        self.dropout = keras.layers.Dropout(dropout or 0.0, name="dropout")
        self.dense = keras.layers.Dense(
            outputs, kernel_initializer=small_normal(), name="dense", **dense
        )
        self.dense.build((None, width))
        self.built = True

    def call(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        return self.dense(self.dropout(hidden, training=training))


def small_normal() -> keras.Initializer:
    """How GPT-2 starts its weights, and transformers a new head."""
    return keras.initializers.RandomNormal(stddev=0.02)
