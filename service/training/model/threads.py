"""How many threads TensorFlow gets, and whether a job leaves the other cores to other jobs."""

import os
from contextlib import suppress

import numpy as np
import tensorflow as tf

from service.data.examples import Dataset
from service.data.order import BatchOrder
from service.job_spec.spec import JobSpec
from service.networks.builder import Builder
from service.protocol import Train
from service.training.model.build import input_of

# Below this many multiplications in a forward pass, waking a thread takes longer than its share.
MAX_PRODUCTS_FOR_ONE_THREAD = 2_000_000
# Within these, a job on one thread is over in seconds.
MAX_SHORT_STEPS = 10_000
MAX_SHORT_ROWS = 100_000


def use_one_thread_if_faster(spec: JobSpec, builder: Builder, dataset: Dataset) -> bool:
    """Has no effect after the process's first TensorFlow operation."""
    width = sum(array.size for array in dataset.train.take(np.arange(1)).values())
    products = builder.products(width + input_of(dataset).one_hot_width) * spec.train.batch_size
    if products <= MAX_PRODUCTS_FOR_ONE_THREAD and spec.resources.replicas == 1:
        with suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(1)
            _let_threads_finish_their_turn()
            return True
    return False


def is_short(command: Train, dataset: Dataset, order: BatchOrder) -> bool:
    """Of an attempt on one thread."""
    last = command.pause_at or command.inputs.spec.train.total_steps(order.steps_per_epoch)
    steps = last - max((each.step for each in command.checkpoints), default=0)
    rows = sum(len(each) for each in (dataset.train, dataset.validation, dataset.test) if each)
    return command.devices[0].kind == "cpu" and steps <= MAX_SHORT_STEPS and rows <= MAX_SHORT_ROWS


def _let_threads_finish_their_turn() -> None:
    """XLA's thread takes over a whole block, unless it runs at once when woken.

    On a busy host it does, and then hands back after every step. Later threads inherit the policy.
    """
    if hasattr(os, "SCHED_BATCH"):
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
