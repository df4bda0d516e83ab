import keras
import numpy as np
import tensorflow as tf

from service.data.tokenizer import TOKEN_IDS
from service.inputs.input import Batch
from service.networks.network import Head
from service.networks.transformer.architecture import Architecture, bad_config
from service.networks.transformer.dense import Dense
from service.networks.transformer.head_weights import HeadLoader
from service.networks.transformer.layout import has_static_shapes, packed_if_possible
from service.networks.transformer.model import TextModel
from service.specs.faults import refuse
from service.tasks.language_modeling.loss import Chunks, Vocabulary, loss_sum, token_losses
from service.tasks.task import real_targets


class LanguageModel(TextModel):
    auto_class = "AutoModelForCausalLM"
    head_module = "lm_head"
    peft_task = "CAUSAL_LM"
    new_layers = ()
    generates = True

    @staticmethod
    def check(architecture: Architecture, family: str) -> None:
        if not architecture.is_causal:
            raise refuse(
                "task",
                f"language_modeling predicts the next token, which a {family} model "
                "can already see; use a decoder such as Llama or GPT-2, or model.type transformer",
            )

    def add_head(self, architecture: Architecture, head: Head) -> None:
        self.head = None if architecture.tied else UntiedHead(architecture)
        self._smoothing = head.label_smoothing

    def vocabulary(self, dtype: tf.DType) -> Vocabulary:
        is_table = self.head is None
        matrix = self.embeddings.tokens.embeddings if self.head is None else self.head.dense.kernel
        return Vocabulary(tf.cast(tf.convert_to_tensor(matrix), dtype), is_table)

    def forward(self, batch: Batch, training: bool) -> tf.Tensor:
        """Like its export, it has no mask: padding ends a row, so no real token sees it."""
        ids = batch[TOKEN_IDS]
        return self(ids, tf.ones_like(ids), tf.zeros_like(ids), training=training)

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        vocabulary, shape = self.vocabulary(hidden.dtype), tf.shape(hidden)
        logits = vocabulary.logits(tf.reshape(hidden, [-1, self.architecture.width]))
        return tf.reshape(logits, [shape[0], shape[1], vocabulary.size])

    def scored(self, batch: Batch, training: bool) -> tf.Tensor:
        """In training the sum of the losses, and else the loss at each place."""
        token_ids, targets = batch[TOKEN_IDS], real_targets(batch)
        is_needed = tf.cumsum(tf.cast(targets >= 0, tf.int32), axis=1, reverse=True) > 0
        # So that a replica whose rows only fill it up still has a token.
        is_needed |= tf.equal(tf.range(tf.shape(targets)[1]), 0)
        layout = packed_if_possible(self.architecture, token_ids, is_needed)
        hidden = self.decode(layout, training)
        vocabulary = self.vocabulary(hidden.dtype)
        chunks = Chunks.of(tf.reshape(targets, [-1]), vocabulary.size, has_static_shapes(token_ids))
        states = layout.at(hidden, chunks.places)
        if training:
            return loss_sum(states, chunks, vocabulary, self._smoothing)
        losses = token_losses(states, chunks, vocabulary)
        by_place = tf.math.unsorted_segment_sum(losses, chunks.places, tf.size(targets))
        return tf.reshape(by_place, tf.shape(targets))

    def load_head(self, loader: HeadLoader, head: Head) -> list[str]:
        key, table = f"{self.head_module}.weight", self.embeddings.tokens.embeddings
        if self.head is not None:
            loader.copy("head", self.head_module)
        elif key in loader.files:
            own = loader.files.read(key, tuple(table.shape)).astype(table.dtype, copy=False)
            if not np.array_equal(own, table.numpy()):
                raise bad_config(f"sets tie_word_embeddings, but {key} is not the embeddings")
        return []


class UntiedHead(keras.Layer):
    """Only holds its kernel, which the loss multiplies by a few tokens at a time."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(name="head")
        size = architecture.width, architecture.vocabulary
        self.dense = Dense(architecture, keras.initializers.Zeros, *size, "dense", use_bias=False)
        self.built = True
