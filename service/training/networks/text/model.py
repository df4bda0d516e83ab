"""A transformer with the head that its task needs."""

from abc import ABC, abstractmethod

import keras
import tensorflow as tf

from service.data.examples import PADDING_MASK, SEGMENT_IDS, TOKEN_IDS
from service.training.networks.network import Batch
from service.training.networks.text.architecture import Architecture
from service.training.networks.text.block import Block
from service.training.networks.text.layers import (
    Embeddings,
    LayerNorm,
    NewInitializer,
    Projection,
)

PADDING_LOGIT = -1e4
"""Given to padding as an answer's start or end, so that a softmax over the row ignores it."""


class TextModel(keras.Layer, ABC):
    """The body that all tasks share. A subclass turns its hidden states into outputs."""

    def __init__(self, architecture: Architecture, new_initializer: NewInitializer) -> None:
        super().__init__(name="text")
        self.is_decoder = architecture.is_decoder
        self.embeddings = Embeddings(architecture, new_initializer)
        self.blocks = [
            Block(architecture, new_initializer, f"layer_{index}")
            for index in range(architecture.layers)
        ]
        self.final_norm = LayerNorm(architecture, "ln_f") if self.is_decoder else None
        self.built = True

    def forward(self, batch: Batch, training: bool) -> tf.Tensor:
        """Outputs are float32 under every precision."""
        return self(batch[TOKEN_IDS], batch[PADDING_MASK], batch[SEGMENT_IDS], training=training)

    def call(
        self, token_ids: tf.Tensor, padding: tf.Tensor, segment_ids: tf.Tensor, training: bool
    ) -> tf.Tensor:
        is_real = tf.cast(padding, tf.bool)
        visible = is_real[:, None, :]
        if self.is_decoder:
            places = tf.range(tf.shape(token_ids)[1])
            visible &= places[:, None] >= places[None, :]
        hidden = self.embeddings(token_ids, segment_ids, training=training)
        for block in self.blocks:
            hidden = block(hidden, attention_mask=visible, training=training)
        if self.final_norm is not None:
            hidden = self.final_norm(hidden, training=training)
        return self.read_out(hidden, is_real, training)

    @abstractmethod
    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor: ...


class RowModel(TextModel):
    """Classification and regression: from an encoder's first token, or a decoder's last."""

    def __init__(
        self, architecture: Architecture, new_initializer: NewInitializer, outputs: int
    ) -> None:
        super().__init__(architecture, new_initializer)
        width, dropouts = architecture.width, architecture.dropouts
        self.pooler = None
        if activation := architecture.pooler_activation:
            self.pooler = Projection(
                width, width, dropouts.before_pooler, "pooler", activation=activation
            )
            self.blocks[-1].first_token_only = True
        self.head = Projection(width, outputs, dropouts.before_classifier, "head")

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        if self.pooler is not None:
            # Unlike an index, a slice also takes an empty batch, whose length is 0.
            row = self.pooler(tf.reduce_sum(hidden[:, :1], axis=1), training=training)
        else:
            length = tf.shape(hidden)[1]
            last = tf.reduce_max(tf.where(is_real, tf.range(length), 0), axis=1)
            row = tf.reduce_sum(hidden * tf.one_hot(last, length, dtype=hidden.dtype)[..., None], 1)
        return tf.cast(self.head(row, training=training), tf.float32)


class SpanModel(TextModel):
    def __init__(self, architecture: Architecture, new_initializer: NewInitializer) -> None:
        super().__init__(architecture, new_initializer)
        self.head = Projection(architecture.width, 2, architecture.dropouts.before_spans, "head")

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        logits = tf.cast(self.head(hidden, training=training), tf.float32)
        return tf.where(is_real[..., None], logits, PADDING_LOGIT)


class LanguageModel(TextModel):
    def __init__(self, architecture: Architecture, new_initializer: NewInitializer) -> None:
        super().__init__(architecture, new_initializer)
        self.head = None
        if not architecture.tied:
            self.head = Projection(
                architecture.width, architecture.vocabulary, None, "head", use_bias=False
            )

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        if self.head is not None:
            return tf.cast(self.head(hidden, training=training), tf.float32)
        table = tf.cast(self.embeddings.tokens.embeddings, hidden.dtype)
        vocabulary, width = table.shape
        logits = tf.matmul(tf.reshape(hidden, [-1, width]), table, transpose_b=True)
        shape = tf.shape(hidden)
        return tf.reshape(tf.cast(logits, tf.float32), [shape[0], shape[1], vocabulary])
