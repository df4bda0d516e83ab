"""A transformer's body, and its usual head."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import keras
import tensorflow as tf

from service.data.tokenizer import PADDING_MASK, SEGMENT_IDS, TOKEN_IDS
from service.inputs.input import Batch
from service.networks.network import Head
from service.networks.transformer.architecture import Architecture
from service.networks.transformer.decoder_block import DecoderBlock
from service.networks.transformer.encoder_block import EncoderBlock
from service.networks.transformer.head_weights import HeadLoader
from service.networks.transformer.layers import Embeddings, NewInitializer, Projection, new_norm
from service.networks.transformer.layout import Layout, packed_if_possible


class TextModel(keras.Layer, ABC):
    """The body that all tasks share. A subclass turns its hidden states into outputs."""

    auto_class: ClassVar[str]
    """The class of transformers that loads its export."""
    head_module: ClassVar[str | None] = None
    """What that class calls the head, if it is not the family's classifier."""
    export_notes: ClassVar[tuple[str, ...]] = ()
    """For the export's model card."""
    peft_task: ClassVar[str]
    """What PEFT calls its task."""
    new_layers: ClassVar[tuple[str, ...]] = ("pooler", "head")
    """Those that learn beside LoRA's adapters."""
    generates: ClassVar[bool] = False
    scored: Callable[[Batch, bool], tf.Tensor] | None = None
    """As in `Network`."""

    def __init__(
        self, architecture: Architecture, new_initializer: NewInitializer, head: Head
    ) -> None:
        super().__init__(name="text")
        self.architecture, self.is_causal = architecture, architecture.is_causal
        self.embeddings = Embeddings(architecture, new_initializer)
        self.blocks = [
            DecoderBlock(architecture, new_initializer, index)
            if self.is_causal
            else EncoderBlock(architecture, new_initializer, f"layer_{index}")
            for index in range(architecture.layers)
        ]
        self.final_norm = new_norm(architecture, "ln_f") if architecture.norm_first else None
        self.add_head(architecture, head)
        self.built = True

    @staticmethod
    def check(architecture: Architecture, family: str) -> None:
        """Raises `InvalidSpec` if a pretrained body cannot serve this head."""

    def forward(self, batch: Batch, training: bool) -> tf.Tensor:
        """Outputs are float32 under every precision."""
        return self(batch[TOKEN_IDS], batch[PADDING_MASK], batch[SEGMENT_IDS], training=training)

    def call(
        self, token_ids: tf.Tensor, padding: tf.Tensor, segment_ids: tf.Tensor, training: bool
    ) -> tf.Tensor:
        is_real = tf.cast(padding, tf.bool)
        if self.is_causal:
            lay_out = packed_if_possible if training else Layout
            layout = lay_out(self.architecture, token_ids, is_real)
            return self.read_out(layout.by_row(self.decode(layout, training)), is_real, training)
        hidden = self.embeddings(token_ids, segment_ids=segment_ids, training=training)
        for block in self.blocks:
            hidden = block(hidden, attention_mask=is_real[:, None, :], training=training)
        return self.read_out(hidden, is_real, training)

    def decode(self, layout: Layout, training: bool) -> tf.Tensor:
        """A decoder's last states, as [tokens, width]."""
        assert self.final_norm is not None
        hidden = self.embeddings(layout.token_ids, position_ids=layout.positions, training=training)
        for block in self.blocks:
            hidden = block(hidden, layout=layout, training=training)
        return self.final_norm(hidden, training=training)

    @abstractmethod
    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor: ...

    @abstractmethod
    def add_head(self, architecture: Architecture, head: Head) -> None: ...

    @abstractmethod
    def load_head(self, loader: HeadLoader, head: Head) -> list[str]:
        """Takes over what fits of a pretrained model's head, and returns warnings."""


class RowModel(TextModel):
    """One result for each row, from an encoder's first token, or a decoder's last."""

    auto_class = "AutoModelForSequenceClassification"
    peft_task = "SEQ_CLS"

    def add_head(self, architecture: Architecture, head: Head) -> None:
        assert head.outputs
        width, dropouts = architecture.width, architecture.dropouts
        self.pooler = None
        if activation := architecture.pooler_activation:
            self.pooler = Projection(
                width, width, dropouts.before_pooler, "pooler", activation=activation
            )
            self.blocks[-1].first_token_only = True
        self.head = Projection(
            width,
            head.outputs,
            dropouts.before_classifier,
            "head",
            use_bias=architecture.has_classifier_bias,
            bias_initializer=head.bias_initializer,
        )

    def load_head(self, loader: HeadLoader, head: Head) -> list[str]:
        return loader.load_classifier(head)

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        if self.pooler is not None:
            # Unlike an index, a slice also takes an empty batch, whose length is 0.
            row = self.pooler(tf.reduce_sum(hidden[:, :1], axis=1), training=training)
        else:
            length = tf.shape(hidden)[1]
            last = tf.reduce_max(tf.where(is_real, tf.range(length), 0), axis=1)
            row = tf.reduce_sum(hidden * tf.one_hot(last, length, dtype=hidden.dtype)[..., None], 1)
        return tf.cast(self.head(row, training=training), tf.float32)
