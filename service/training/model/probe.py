"""One step on a few rows, before training: does the network fit the data, and what learns?"""

import re
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from service.data.examples import Arrays, Examples
from service.inputs.input import Batch
from service.networks.network import Network
from service.specs.faults import refuse
from service.specs.run import Train
from service.tasks.task import Task
from service.training.model.snapshot import preserved
from service.training.model.weight import Weight

PROBE_ROWS = 2
SAMPLE_BATCHES = 8
MAX_SAMPLE_BATCH_ROWS = 32
# Where an operation was traced, which TensorFlow puts before what went wrong with it.
TRACED_AT = re.compile(
    r"Graph execution error:|Detected at node .*|<stack traces unavailable>|The op is created at:"
    r'|^ *File ".*", line \d+.*(\n {4}(?!File ").*)*',
    re.MULTILINE,
)


def as_tensors(arrays: Arrays) -> Batch:
    return {key: tf.constant(array) for key, array in arrays.items()}


def probe_batch(examples: Examples) -> Batch:
    return as_tensors(examples.take(np.arange(min(PROBE_ROWS, len(examples)))))


def first_outputs(network: Network, batch: Batch) -> Any:
    """Also builds a model that waits for its first input."""
    try:
        return in_float32(network.forward(batch, False))
    except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
        raise refuse("model", f"cannot take the data: {first_cause(error)}") from None


def examined(
    network: Network, outputs: Any, examples: Examples, train: Train, is_legacy: bool
) -> Network:
    """With what rows from all over the training data show. Raises `InvalidSpec`."""
    if is_legacy:
        return replace(network, gives_probabilities=_sum_to_one(outputs))
    if network.examine is None:
        return network
    # No more at once than a step must find memory for.
    size = int(np.clip(train.batch_size // train.microbatches, PROBE_ROWS, MAX_SAMPLE_BATCH_ROWS))
    count = min(size * SAMPLE_BATCHES, len(examples))
    rows = np.arange(count) * len(examples) // count
    parts = np.array_split(rows, max(count // size, 1))
    found = network.examine([as_tensors(examples.take(part)) for part in parts])
    warnings = [*network.warnings, *found.warnings]
    return replace(network, warnings=warnings, gives_probabilities=found.gives_probabilities)


def _sum_to_one(outputs: Any) -> bool:
    """How version 0.1.0 told probabilities from logits, by the first rows."""
    if not tf.is_tensor(outputs) or outputs.shape.rank != 2 or outputs.shape[1] < 2:
        return False
    if not outputs.dtype.is_numeric:
        return False
    rows = outputs.numpy()[np.isfinite(outputs).all(axis=1)]
    return bool(len(rows) and (rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=0.01))


def with_gradient_kinds(
    weights: list[Weight], network: Network, task: Task, batch: Batch
) -> list[Weight]:
    """Marks the variables that no gradient reaches, and those whose gradients are sparse."""
    trained = {weight.name: weight.tensor for weight in weights if weight.differentiated}
    state = [weight.tensor for weight in weights if weight.role == "state"]
    with preserved(state), tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(trained)
        outputs = in_float32(network.for_loss(batch, True))
        loss = task.loss_sum(outputs, batch, True) + own_penalty(network)
    gradients = tape.gradient(loss, trained)
    if all(gradient is None for gradient in gradients.values()):
        raise refuse("model", "no gradient reaches any variable that is trained")
    return [
        replace(weight, role="disconnected")
        if weight.role == "trained" and gradients[weight.name] is None
        else replace(weight, sparse=isinstance(gradients.get(weight.name), tf.IndexedSlices))
        for weight in weights
    ]


def in_float32(outputs: Any) -> Any:
    return tf.nest.map_structure(
        lambda tensor: tf.cast(tensor, tf.float32) if tensor.dtype.is_floating else tensor, outputs
    )


def own_penalty(network: Network) -> tf.Tensor:
    """The regularizers and added losses of the model's layers, after a forward pass."""
    penalties = [tf.reduce_sum(keras.ops.cast(loss, "float32")) for loss in network.root.losses]
    return tf.add_n(penalties) if penalties else tf.zeros(())


def first_cause(error: Exception) -> str:
    """Without TensorFlow's stack, and the arguments that Keras lists for each layer."""
    text = str(error).replace("\x1b[1m", "").replace("\x1b[0m", "").split("Arguments received")[0]
    return " ".join(TRACED_AT.sub("", text).split())[:600]
