"""Giving each core of a small CPU its own shard of a batch.

Threads that share every operation of an encoder wait for each other hundreds of times a step.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import tensorflow as tf

from service.data.examples import Examples
from service.devices.cpu import usable_cores
from service.inputs.input import Batch
from service.networks.builder import Builder
from service.protocol import Train
from service.tasks.task import row_count
from service.training.model.trainable import TrainableModel

# Each shard is traced, and has a copy of the gradients.
MAX_SHARDS = 4
# With less than these, that costs more than the waiting.
MIN_TOKENS_IN_SHARD = 64
MIN_WIDTH = 256


def use_shards_if_faster(command: Train, builder: Builder, rows: Examples) -> int:
    """How many to use. It is 1 after the process's first TensorFlow operation."""
    spec, cores = command.inputs.spec, usable_cores()
    is_plain = not (spec.train.recompute or spec.train.compile is True)
    is_one_cpu = spec.resources.replicas == 1 and command.devices[0].kind == "cpu"
    if not (is_plain and is_one_cpu and 1 < cores <= MAX_SHARDS) or rows.lengths is None:
        return 1
    rows_each = min(spec.train.batch_size, len(rows)) // (spec.train.microbatches * cores)
    is_enough = rows_each * rows.lengths.mean() >= MIN_TOKENS_IN_SHARD
    if is_enough and builder.encoder_width() >= MIN_WIDTH:
        with suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(cores)
            return cores
    return 1


def sharded(model: TrainableModel, shards: int) -> TrainableModel:
    """For training and evaluation. An export still takes a batch whole."""
    if shards == 1:
        return model

    def scored(batch: Batch, training: bool) -> tf.Tensor:
        cuts = [row_count(batch) * place // shards for place in range(shards + 1)]
        parts = ({key: batch[key][start:end] for key in batch} for start, end in pairwise(cuts))
        return tf.concat([model.network.for_loss(part, training) for part in parts], 0)

    return replace(model, network=replace(model.network, scored=scored))
