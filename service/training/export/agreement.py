"""Checking a fresh load of an export against the trained network."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.data.examples import Arrays
from service.inputs.input import Sample, Signature
from service.training.model.probe import as_tensors, in_float32
from service.training.model.trainable import TrainableModel
from service.training.progress import Diverged

TOLERANCE = 1e-3


class Disagreement(Exception):
    pass


def check_agreement(
    folder: Path, signatures: dict[str, Signature], model: TrainableModel, sample: Sample
) -> None:
    loaded = tf.saved_model.load(str(folder))
    if (outputs := trained_outputs(model, sample)) is None:
        return
    expected = _numbers_answered(model, outputs)
    for name, signature in signatures.items():
        if signature.columns:
            given = {
                key: _as_input(sample.cells[column], signature.inputs[key].dtype)
                for key, column in signature.columns.items()
            }
        else:
            given = _prepared(signature, sample.batch)
        served = loaded.signatures[name](**given)
        for output, values in expected.items():
            compare(f"{output} of {name}", served[output].numpy(), values)


def trained_outputs(model: TrainableModel, sample: Sample) -> Any:
    """None if the model rejects rows that need not be valid."""
    try:
        outputs = in_float32(model.network.forward(as_tensors(sample.batch), False))
    except tf.errors.InvalidArgumentError:
        if sample.is_valid:
            raise
        return None
    answered = _numbers_answered(model, outputs).values()
    if sample.is_valid and not any(np.isfinite(values).any() for values in answered):
        raise Diverged("Training diverged: the trained model gives no finite output for any row.")
    return outputs


def in_target_units(model: TrainableModel, outputs: Any) -> Any:
    if model.task.head.units is None:
        return outputs
    (values,) = model.task.answer(outputs).values()
    return tf.reshape(values, outputs.shape)


def _numbers_answered(model: TrainableModel, outputs: Any) -> dict[str, NDArray[Any]]:
    # The label follows from the probabilities, and a near tie may round either way.
    answers = model.task.answer(outputs)
    return {name: each.numpy() for name, each in answers.items() if each.dtype != tf.string}


def _as_input(cells: list[Any], dtype: tf.DType) -> tf.Tensor:
    if dtype == tf.string:
        cells = [cell if isinstance(cell, str | bytes) else _iso_date(cell) for cell in cells]
    return tf.constant(cells, dtype)


def _iso_date(seconds: float) -> str:
    return "" if math.isnan(seconds) else str(np.datetime64(round(seconds * 1e6), "us"))


def _prepared(signature: Signature, batch: Arrays) -> dict[str, tf.Tensor]:
    given = {}
    for name, spec in signature.inputs.items():
        array = batch[signature.keys.get(name, name)]
        if array.ndim != spec.shape.rank:
            array = array[..., None] if array.ndim < spec.shape.rank else array[..., 0]
        given[name] = tf.cast(tf.constant(array), spec.dtype)
    return given


def agree(served: NDArray[Any], expected: NDArray[Any]) -> bool:
    if expected.dtype.kind == "O":
        return np.array_equal(served, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return served.shape == expected.shape and np.allclose(
        served, expected, rtol=TOLERANCE, atol=TOLERANCE * scale, equal_nan=True
    )


def compare(what: str, served: NDArray[Any], expected: NDArray[Any]) -> None:
    if not agree(served, expected):
        raise Disagreement(f"the export's {what} differs from the trained model's")
