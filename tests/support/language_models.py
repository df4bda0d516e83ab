"""A language model's numbers, to set beside those of transformers."""

import numpy as np
import pyarrow as pa
import tensorflow as tf

from service import protocol
from service.data.examples import TARGET
from service.data.tokenizer import PADDING_MASK, TOKEN_IDS
from service.inputs.text.codec import TextEncoder
from service.specs.generation import GenerationRequest
from service.training import loading
from service.training.export.agreement import in_target_units
from service.training.model.probe import as_tensors

NEW_TOKENS = 12


def model_of(trainer, job):
    """Before training, with its dataset."""
    return loading.build_from_files(protocol.Plan(inputs=trainer.inputs(job)), lambda _: None)[:2]


def as_in_a_job(function, batch):
    """Traced for any length, which is when the tokens are packed."""
    signature = {key: tf.TensorSpec([None, None], tf.int32) for key in batch}
    return tf.function(function, [signature], autograph=False)(batch)


def token_losses(model, batch):
    return as_in_a_job(lambda rows: model.network.for_loss(rows, False), batch).numpy()


def generated(generator, **request):
    *_, last = generator.start(GenerationRequest(**request))
    return last


def differences(model, examples, chats, theirs):
    """`theirs` has each chat's `ids`, `losses` and `greedy` answer, and perhaps some `logits`."""
    batch = examples.take(np.arange(len(chats)))
    losses, logits = token_losses(model, batch), model.network.forward(as_tensors(batch), False)
    generator = model.task.new_generator(model.network, model.input)
    found = {"other ids": 0, "loss": 0, "logits": 0, "other greedy texts": 0}
    for row, (messages, expected) in enumerate(zip(chats, theirs, strict=True)):
        ids = batch[TOKEN_IDS][row][batch[PADDING_MASK][row] > 0].tolist()
        found["other ids"] += ids != expected["ids"][: len(ids)]
        trained = np.flatnonzero(batch[TARGET][row] >= 0)
        apart = np.abs(losses[row, trained] - np.array(expected["losses"])[trained])
        found["loss"] = max(found["loss"], apart.max())
        if "logits" in expected:
            some = np.array(expected["logits"])[: len(ids)]
            apart = np.abs(logits.numpy()[row, : len(ids), : some.shape[1]] - some)
            found["logits"] = max(found["logits"], apart.max())
        answer = generated(generator, messages=messages[:-1], max_tokens=NEW_TOKENS)
        found["other greedy texts"] += answer.token_ids != expected["greedy"]
    return found


def logits_of(model, texts):
    encoder = TextEncoder(model.input.tokenizer, model.input.max_length, is_pair=False)
    batch = encoder.padder.batch(*encoder([pa.array(texts)])[:2])
    return in_target_units(model, model.network.forward(as_tensors(batch), False)).numpy()
