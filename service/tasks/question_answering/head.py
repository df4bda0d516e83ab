import tensorflow as tf

from service.networks.network import Head
from service.networks.transformer.architecture import Architecture
from service.networks.transformer.head_weights import HeadLoader
from service.networks.transformer.layers import Projection
from service.networks.transformer.model import TextModel
from service.specs.faults import refuse

PADDING_LOGIT = -1e4
"""Given to padding as an answer's start or end, so that a softmax over the row ignores it."""


class SpanModel(TextModel):
    auto_class = "AutoModelForQuestionAnswering"
    head_module = "qa_outputs"
    peft_task = "QUESTION_ANS"
    export_notes = ("Give the question and its context as a pair. Ignore the logits of padding.",)

    @staticmethod
    def check(architecture: Architecture, family: str) -> None:
        if architecture.rotary:
            raise refuse(
                "task",
                f"question_answering marks an answer in its context, which a {family} model "
                "cannot read ahead in; use an encoder, or language_modeling on prompts and "
                "completions",
            )

    def add_head(self, architecture: Architecture, head: Head) -> None:
        self.head = Projection(architecture.width, 2, architecture.dropouts.before_spans, "head")

    def read_out(self, hidden: tf.Tensor, is_real: tf.Tensor, training: bool) -> tf.Tensor:
        logits = tf.cast(self.head(hidden, training=training), tf.float32)
        return tf.where(is_real[..., None], logits, PADDING_LOGIT)

    def load_head(self, loader: HeadLoader, head: Head) -> list[str]:
        loader.copy_if_stored("head", self.head_module)
        return []
