"""One layer of an encoder. The layers' names become the variables' names."""

from functools import partial

import keras
import tensorflow as tf

from service.networks.transformer import formulas
from service.networks.transformer.architecture import Architecture
from service.networks.transformer.dense import Dense
from service.networks.transformer.layers import Dropout, LayerNorm, NewInitializer


class EncoderBlock(keras.Layer):
    def __init__(
        self, architecture: Architecture, new_initializer: NewInitializer, name: str
    ) -> None:
        super().__init__(name=name)
        width, inner, rates = (
            architecture.width,
            architecture.feedforward_width,
            architecture.dropouts,
        )
        self.activation = architecture.activation
        self.attention = Attention(architecture, new_initializer)
        self.attention_norm = LayerNorm(architecture, "attention_layer_norm")
        self.attention_dropout = Dropout(rates.after_attention or 0, name="attention_dropout")
        self.feedforward_norm = LayerNorm(architecture, "feedforward_layer_norm")
        self.widen = Dense(architecture, new_initializer, width, inner, "feedforward_input")
        self.narrow = Dense(architecture, new_initializer, inner, width, "feedforward_output")
        self.feedforward_dropout = Dropout(rates.after_feedforward or 0, name="feedforward_dropout")
        self.first_token_only = False
        """Set on an encoder's last block when the head reads nothing else."""
        self.built = True

    def call(self, hidden: tf.Tensor, attention_mask: tf.Tensor, training: bool) -> tf.Tensor:
        asking = hidden[:, :1] if self.first_token_only else hidden
        attended = asking + self._attend(asking, hidden, attention_mask, training)
        hidden = self.attention_norm(attended, training=training)
        return self.feedforward_norm(hidden + self._feed(hidden, training), training=training)

    def _attend(
        self, query: tf.Tensor, value: tf.Tensor, mask: tf.Tensor, training: bool
    ) -> tf.Tensor:
        attended = self.attention(query, value, attention_mask=mask, training=training)
        return self.attention_dropout(attended, training=training)

    def _feed(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        wide = self.widen(tf.reshape(hidden, [-1, hidden.shape[-1]]), training=training)
        wide = formulas.activate(self.activation, wide, training)
        fed = self.feedforward_dropout(self.narrow(wide, training=training), training=training)
        return tf.reshape(fed, tf.shape(hidden))


class Attention(keras.Layer):
    """Multi-head attention by matrix products, with kernels of two axes as in the originals.

    Keras's own uses einsum, which in bfloat16 is many times slower on a CPU without that type.
    """

    def __init__(self, architecture: Architecture, new_initializer: NewInitializer) -> None:
        super().__init__(name="attention")
        self.heads, self.width = architecture.heads, architecture.width
        dense = partial(Dense, architecture, new_initializer, self.width, self.width)
        self.to_query, self.to_key, self.to_value = dense("query"), dense("key"), dense("value")
        self.to_output = dense("output")
        self.dropout = Dropout(architecture.dropouts.attention, name="dropout")
        self.built = True

    def call(
        self, query: tf.Tensor, value: tf.Tensor, attention_mask: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """The mask says what each query may see: [rows, queries or 1, keys]."""
        by_head = partial(self._by_head, training=training)
        queries = by_head(self.to_query, query) * (self.width // self.heads) ** -0.5
        scores = tf.matmul(queries, by_head(self.to_key, value), transpose_b=True)
        # In float32 the penalty cannot overflow, so even a row of padding alone stays finite.
        penalty = tf.where(tf.cast(attention_mask[:, None], tf.bool), 0.0, -1e9)
        shares = formulas.apply(formulas.softmax(penalty), scores, training=training)
        shares = self.dropout(shares, training=training)
        mixed = tf.transpose(tf.matmul(shares, by_head(self.to_value, value)), [0, 2, 1, 3])
        shape = tf.shape(query)
        output = self.to_output(tf.reshape(mixed, [-1, self.width]), training=training)
        return tf.reshape(output, [shape[0], shape[1], self.width])

    def _by_head(self, dense: keras.Layer, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        shape = tf.shape(hidden)
        projected = dense(tf.reshape(hidden, [-1, self.width]), training=training)
        split = tf.reshape(projected, [shape[0], shape[1], self.heads, self.width // self.heads])
        return tf.transpose(split, [0, 2, 1, 3])
