"""The format `saved_model`: a TensorFlow graph that takes raw values."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from service.inputs.input import Sample, Signature
from service.networks.network import walk_layers
from service.tasks.task import Tensors
from service.training.export.agreement import Disagreement, check_agreement
from service.training.export.bundle import Manifest
from service.training.model.overrides import Overrides
from service.training.model.probe import in_float32
from service.training.model.trainable import TrainableModel
from service.training.step.randomness import seed_states


def write(contents: Path, model: TrainableModel, sample: Sample, manifest: Manifest) -> Manifest:
    with _without_cudnn(model.network.root):
        signatures = model.signatures()
        functions = {name: _trace(model, each) for name, each in signatures.items()}
        saved = contents / "saved_model" / "1"
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(_holder(model, signatures), str(saved), functions, options)
        check_agreement(saved, signatures, model, sample)
    added = model.input.add_to_export(contents, model.builder.files_to_store)
    if not model.input.added_files_agree(contents, sample):
        raise Disagreement("the export's files prepare rows in another way than training did")
    return manifest | {
        "signatures": {name: _describe(signatures[name], functions[name]) for name in functions},
        "tensorflow": tf.__version__,
        "requires": [],
        **added,
    }


def _without_cudnn(root: keras.Layer) -> Overrides:
    """In sight of a GPU, a recurrent layer would be traced with operations that only GPUs have."""
    layers = (layer for _, layer in walk_layers(root) if hasattr(layer, "use_cudnn"))
    return Overrides((layer, "use_cudnn", False) for layer in layers)


def _trace(model: TrainableModel, signature: Signature) -> Any:
    def serve(**given: tf.Tensor) -> Tensors:
        outputs = model.network.forward(signature.to_batch(given), False)
        return model.task.answer(in_float32(outputs))

    specs = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in signature.inputs.items()}
    return tf.function(serve, autograph=False).get_concrete_function(**specs)


def _holder(model: TrainableModel, signatures: dict[str, Signature]) -> tf.Module:
    """Holds what the signatures use and no Keras object, so that loading needs no Keras."""
    root, holder = model.network.root, tf.Module()
    holder.weights = [*(each.tensor for each in model.weights), *seed_states(root)]
    holder.tables = [
        layer.lookup_table for _, layer in walk_layers(root) if hasattr(layer, "lookup_table")
    ]
    holder.resources = [each.resources for each in signatures.values() if each.resources]
    return holder


def _describe(signature: Signature, function: Any) -> dict[str, Any]:
    def shape_of(tensor: Any) -> dict[str, Any]:
        shape = tensor.shape.as_list() if tensor.shape.rank is not None else None
        return {"dtype": tensor.dtype.name, "shape": shape}

    inputs = {name: shape_of(spec) for name, spec in signature.inputs.items()}
    for name, column in signature.columns.items():
        inputs[name]["column"] = column
    outputs = {name: shape_of(tensor) for name, tensor in function.structured_outputs.items()}
    return {"inputs": inputs, "outputs": outputs}
