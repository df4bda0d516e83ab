"""An estimate of the most memory that training takes on each device."""

import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np

from service.data.examples import Arrays, Dataset
from service.job_spec.spec import JobSpec
from service.networks.network import FLOAT32_BYTES
from service.protocol import Memory, MemorySaving
from service.training.memory.activations import Activations
from service.training.model.trainable import TrainableModel
from service.training.model.weight import Weight
from service.training.step.average import averaged
from service.training.step.floats import float32_shape
from service.training.step.optimizer import state_sizes

logger = logging.getLogger(__name__)


def optimizer_values(spec: JobSpec, weights: Sequence[Weight]) -> int:
    """Of its slots, and of the average."""
    averages = (math.prod(float32_shape(each.tensor)) for each in averaged(spec.average, weights))
    return sum(state_sizes(weights).values()) + sum(averages)


def estimate_memory(
    spec: JobSpec, model: TrainableModel, dataset: Dataset
) -> tuple[Memory | None, list[MemorySaving]]:
    """For the spec, and for each setting that would take less."""
    try:
        activations = Activations(spec.train, model, _longest_row(model, dataset))
    except Exception:
        # A user's model may raise anything, and may train although it refuses this batch size.
        logger.exception("The step could not be traced, so its memory is unknown")
        return None, []
    train, replicas = spec.train, spec.resources.replicas
    rows = min(train.batch_size, len(dataset.train)) if dataset.is_whole else train.batch_size
    weights = sum(each.row.parameters * each.tensor.dtype.size for each in model.weights)
    state = FLOAT32_BYTES * optimizer_values(spec, model.weights)
    gradients = FLOAT32_BYTES * sum(
        math.prod(float32_shape(each.tensor)) for each in model.weights if each.differentiated
    )

    def memory(microbatches: int, recompute: bool) -> Memory:
        parts = {
            "weights": weights,
            "optimizer_state": state,
            # A sum over microbatches or replicas stands beside its addend.
            "gradients": gradients * (2 if microbatches * replicas > 1 else 1),
            "activations": activations.peak_bytes(-(-rows // (microbatches * replicas)), recompute),
        }
        return Memory(**parts, total=sum(parts.values()))

    asked = memory(train.microbatches, train.recompute)
    savings = (
        MemorySaving(microbatches=count, recompute=recompute, total=memory(count, recompute).total)
        for recompute in sorted({train.recompute, True})
        for count in _doublings(train.microbatches, -(-rows // replicas))
    )
    return asked, [each for each in savings if each.total < asked.total]


def _doublings(first: int, last: int) -> Iterator[int]:
    yield first
    while first < last:
        first = min(2 * first, last)
        yield first


def _longest_row(model: TrainableModel, dataset: Dataset) -> Arrays:
    lengths = dataset.train.lengths
    row = dataset.train.take(np.array([0 if lengths is None else lengths.argmax()]))
    if not dataset.is_whole:
        for key in model.fillers:
            row[key] = np.resize(row[key], (1, model.input.max_length, *row[key].shape[2:]))
    return row
