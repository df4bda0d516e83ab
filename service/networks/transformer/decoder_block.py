"""A decoder's or a ViT's layer, on a matrix of tokens. Its layers' names become the variables'."""

from functools import partial

import keras
import tensorflow as tf

from service.networks.transformer import formulas
from service.networks.transformer.architecture import Architecture
from service.networks.transformer.dense import Dense
from service.networks.transformer.layers import Dropout, NewInitializer, RmsNorm, new_norm
from service.networks.transformer.layout import Layout


class DecoderBlock(keras.Layer):
    def __init__(
        self, architecture: Architecture, new_initializer: NewInitializer, index: int
    ) -> None:
        super().__init__(name=f"layer_{index}")
        width, inner = architecture.width, architecture.feedforward_width
        rates, self.activation = architecture.dropouts, architecture.activation
        window = architecture.windows[index] if architecture.windows else None
        has_bias = architecture.has_feedforward_bias
        dense = partial(Dense, architecture, new_initializer, use_bias=has_bias)
        self.attention = SelfAttention(architecture, new_initializer, window)
        self.attention_norm = new_norm(architecture, "attention_layer_norm")
        self.attention_dropout = Dropout(rates.after_attention or 0, name="attention_dropout")
        self.feedforward_norm = new_norm(architecture, "feedforward_layer_norm")
        self.gate = dense(width, inner, "feedforward_gate") if architecture.is_gated else None
        self.widen = dense(width, inner, "feedforward_input")
        self.narrow = dense(inner, width, "feedforward_output")
        self.feedforward_dropout = Dropout(rates.after_feedforward or 0, name="feedforward_dropout")
        self.built = True

    def call(self, hidden: tf.Tensor, layout: Layout, training: bool) -> tf.Tensor:
        normed = self.attention_norm(hidden, training=training)
        attended = self.attention(normed, layout=layout, training=training)
        hidden += self.attention_dropout(attended, training=training)
        wide = self._widened(self.feedforward_norm(hidden, training=training), training)
        fed = self.narrow(wide, training=training)
        return hidden + self.feedforward_dropout(fed, training=training)

    def _widened(self, hidden: tf.Tensor, training: bool) -> tf.Tensor:
        wide = self.widen(hidden, training=training)
        if self.gate is None:
            return formulas.activate(self.activation, wide, training)
        gate = self.gate(hidden, training=training)
        if self.activation == "silu":
            return formulas.apply(formulas.swiglu, gate, wide, training=training)
        return formulas.activate(self.activation, gate, training) * wide


class SelfAttention(keras.Layer):
    def __init__(
        self, architecture: Architecture, new_initializer: NewInitializer, window: int | None
    ) -> None:
        super().__init__(name="attention")
        self.heads, self.head_width = architecture.heads, architecture.head_width
        self.key_heads, self.window = architecture.key_heads or self.heads, window
        self.rotates = bool(architecture.rotary)
        width, dense = architecture.width, partial(Dense, architecture, new_initializer)

        def projection(heads: int, name: str) -> Dense:
            return dense(width, heads * self.head_width, name, architecture.has_projection_bias)

        self.to_query = projection(self.heads, "query")
        self.to_key = projection(self.key_heads, "key")
        self.to_value = projection(self.key_heads, "value")
        inner = self.heads * self.head_width
        self.to_output = dense(inner, width, "output", architecture.has_output_bias)
        self.query_norm, self.key_norm = (
            RmsNorm(architecture, name, self.head_width) if architecture.norms_heads else None
            for name in ("query_norm", "key_norm")
        )
        self.dropout = Dropout(architecture.dropouts.attention, name="dropout")
        self.built = True

    def call(self, hidden: tf.Tensor, layout: Layout, training: bool) -> tf.Tensor:
        def by_head(dense: Dense, norm: RmsNorm | None = None, rotates: bool = False) -> tf.Tensor:
            shape = [-1, dense.units // self.head_width, self.head_width]
            heads = tf.reshape(dense(hidden, training=training), shape)
            heads = heads if norm is None else tf.reshape(norm(heads, training=training), shape)
            heads = layout.rotated(heads) if rotates else heads
            return tf.transpose(layout.by_row(heads), [0, 2, 1, 3])

        queries = by_head(self.to_query, self.query_norm, self.rotates)
        keys = by_head(self.to_key, self.key_norm, self.rotates) * self.head_width**-0.5
        keys, values = layout.with_earlier(keys, by_head(self.to_value))
        # The heads of a group are one matrix of queries, so that no key has to be repeated.
        grouped = layout.length * (self.heads // self.key_heads)
        queries = tf.reshape(queries, [layout.rows, self.key_heads, grouped, self.head_width])
        mixed = self._mix(queries, keys, values, layout.penalties[self.window], training)
        mixed = tf.reshape(mixed, [layout.rows, self.heads, layout.length, self.head_width])
        mixed = layout.flat(tf.transpose(mixed, [0, 2, 1, 3]))
        inner = self.heads * self.head_width
        return self.to_output(tf.reshape(mixed, [-1, inner]), training=training)

    def _mix(
        self,
        queries: tf.Tensor,
        keys: tf.Tensor,
        values: tf.Tensor,
        penalty: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        if training and self.dropout.rate:
            shares = formulas.attention_shares(queries, keys, penalty, training=True)
            return self.dropout(shares, training=True) @ values
        return formulas.apply(formulas.attention(penalty), queries, keys, values, training=training)
