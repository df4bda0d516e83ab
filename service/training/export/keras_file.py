"""The format `keras`: a .keras file that takes and gives values in the units of the user's file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from service.inputs.input import KerasInputs, OwnModelInput, Sample
from service.networks.network import Units, walk_layers
from service.specs.faults import refuse
from service.training.export.agreement import Disagreement, agree, in_target_units, trained_outputs
from service.training.export.bundle import Manifest
from service.training.export.card import write_card
from service.training.model.probe import first_cause
from service.training.model.trainable import TrainableModel
from service.training.step.precision import computing_in

FILE = "model.keras"
_USAGE = (
    f'import keras\n\nmodel = keras.saving.load_model("{FILE}")\nmodel.predict_on_batch(inputs)'
)
# What a classifier may do to the outputs that we train on, and what it then gives.
_ENDINGS: list[tuple[Callable[[tf.Tensor], tf.Tensor], str]] = [
    (tf.nn.softmax, "probabilities"),
    (tf.nn.sigmoid, "probabilities"),
    (tf.math.log, "log-probabilities"),
]


def write(contents: Path, model: TrainableModel, sample: Sample, manifest: Manifest) -> Manifest:
    given, head, is_own = model.input, model.task.head, model.builder.spec.is_users_own
    assert isinstance(given, OwnModelInput)
    outputs = trained_outputs(model, sample)
    # A plugin then names and fills its layers as it did for training.
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(model.task.options.train.seed)
    core = model.builder.keras_model(model.network, given, head)
    inputs = given.keras_inputs(model.network.root if is_own else None)
    try:
        with computing_in("float32", core):
            whole = _surrounded(core, inputs, head.units)
            whole.save(contents / FILE)
        loaded = keras.saving.load_model(contents / FILE, safe_mode=True)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise refuse(
            "format",
            f"Keras cannot save the model and load it again: {first_cause(error).rstrip('.')}. "
            "Export it as saved_model",
        ) from None
    _check_weights(loaded, whole)
    gives, notes = _check_outputs(loaded, inputs.of_sample(sample), outputs, model, sample)

    if any(each.dtype == "float64" for each in keras.tree.flatten(inputs.tensors)):
        notes.append(
            "Do not call `model.predict` or `model.fit` with arrays: Keras rounds them to float32, "
            "and an input needs float64. Use `model.predict_on_batch` or a `tf.data.Dataset`."
        )
    if whole is not core:
        notes.append(
            "The trained network is one layer of this model, between the preprocessing and the "
            "target's units. On its own, `model.get_layer(network_layer)` needs both done for it."
        )
    if modules := _modules_needed(core):
        notes.append("Import the modules in `requires` first: they define some of its layers.")
    manifest = manifest | {
        "inputs": inputs.described,
        "outputs": gives,
        "network_layer": None if whole is core else core.name,
        "keras": keras.__version__,
        "requires": modules,
        "notes": [*inputs.notes, *notes, "The model is not compiled."],
    }
    write_card(contents, manifest, _USAGE)
    return manifest


def _surrounded(core: keras.Model, inputs: KerasInputs, units: Units | None) -> keras.Model:
    """The model itself, if nothing has to be done before or after it."""
    if inputs.prepare is None and units is None:
        return core
    values = inputs.tensors
    # Each step is a model of its own, where its operations' names cannot clash with a column's.
    if inputs.prepare:
        values = _as_layer(inputs.prepare, values, "trainop-preprocessing")
    values = core(values)
    if units:
        values = _as_layer(lambda each: _in_units(each, units), values, "trainop-units")
    return keras.Model(inputs.tensors, values, name="trainop-export")


def _as_layer(function: Callable[[Any], Any], values: Any, name: str) -> Any:
    flat = keras.tree.flatten(values)
    inner = [keras.Input(batch_shape=each.shape, dtype=each.dtype) for each in flat]
    results = function(keras.tree.pack_sequence_as(values, inner))
    if len(flat) == 1:
        return keras.Model(inner[0], results, name=name)(flat[0])
    return keras.Model(inner, results, name=name)(flat)


def _in_units(outputs: Any, units: Units) -> Any:
    (values,), dtype = keras.tree.flatten(outputs), "float32" if units.fits_float32 else "float64"
    shape = values.shape[1:] if None not in values.shape[1:] else units.scale.shape
    scale, offset = (each.reshape(shape).astype(dtype)[None] for each in units)
    values = keras.ops.add(keras.ops.multiply(keras.ops.cast(values, dtype), scale), offset)
    return keras.tree.pack_sequence_as(outputs, [values])


def _check_weights(loaded: keras.Model, saved: keras.Model) -> None:
    ours, theirs = saved.get_weights(), loaded.get_weights()
    if len(ours) != len(theirs) or any(
        first.tobytes() != second.tobytes() for first, second in zip(ours, theirs, strict=True)
    ):
        raise Disagreement("the export's weights differ from the trained model's")


def _check_outputs(
    loaded: keras.Model, rows: Any, outputs: Any, model: TrainableModel, sample: Sample
) -> tuple[str, list[str]]:
    """What the loaded model is seen to give, and notes on it."""
    if outputs is None or not _all_agree(trained_outputs(model, sample), outputs):
        note = (
            "Only its weights were compared with the trained model's, which rejects made-up rows "
            "or answers them at random. It ends as the original does."
        )
        return "as the original model", [note]
    served, head = loaded(rows, training=False), model.task.head
    if not head.wants_logits:
        if _all_agree(served, in_target_units(model, outputs)):
            return "values", ["It gives values in the target's own units."]
    else:
        as_they_are = tf.identity, "probabilities" if head.reads_probabilities else "logits"
        for ending, gives in (as_they_are, *_ENDINGS):
            if _all_agree(served, ending(outputs)):
                return gives, _class_notes(gives, served, model.task.answer(outputs))
    raise Disagreement("the export's output differs from the trained model's")


def _class_notes(gives: str, served: Any, answer: dict[str, tf.Tensor]) -> list[str]:
    ours = answer["probabilities"].numpy()
    theirs = np.reshape(keras.tree.flatten(served)[0], (len(ours), -1))
    count = theirs.shape[1]
    which = "in the order of" if count == ours.shape[1] else "of the second of"
    notes = [f"It gives {gives}, {which} `labels`."]
    if gives == "probabilities" and not agree(theirs, ours[:, -count:]):
        notes.append(
            "They need not sum to 1, unlike those of Trainop's predictions and SavedModel. The "
            "likeliest label is the same."
        )
    return notes


def _all_agree(served: Any, expected: Any) -> bool:
    first, second = (keras.tree.flatten(each) for each in (served, expected))
    return len(first) == len(second) and all(
        agree(np.asarray(one), np.asarray(other)) for one, other in zip(first, second, strict=True)
    )


def _modules_needed(core: keras.Model) -> list[str]:
    modules = {type(layer).__module__ for _, layer in walk_layers(core)}
    return sorted(each for each in modules if each.partition(".")[0] != "keras")
