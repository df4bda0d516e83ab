"""The format `transformers`: a folder that `from_pretrained` loads."""

from pathlib import Path

import tensorflow as tf

from service.inputs.input import Sample
from service.training.export.agreement import compare, in_target_units, trained_outputs
from service.training.export.bundle import Manifest
from service.training.export.card import write_card
from service.training.model.build import HOST
from service.training.model.probe import as_tensors
from service.training.model.trainable import TrainableModel

_FRONT_MATTER = "---\nlibrary_name: transformers\n---\n\n"
_USAGE = """from transformers import {auto_class}, {preprocessor_class}

{preprocessor} = {preprocessor_class}.from_pretrained(".")
model = {auto_class}.from_pretrained(".")
outputs = model(**{preprocessor}({arguments}, return_tensors="pt"))"""
_UNCHECKED = "The worker had no memory to load this folder again and compare it with the model."


def write(contents: Path, model: TrainableModel, sample: Sample, manifest: Manifest) -> Manifest:
    builder, head = model.builder, model.task.head
    expected = in_target_units(model, trained_outputs(model, sample))
    manifest = manifest | builder.save_pretrained(contents, model.network, model.input, head)
    with tf.device(HOST):
        loaded = builder.load_pretrained(contents, model.input, head)
    if loaded:
        compare("output", loaded.forward(as_tensors(sample.batch), False).numpy(), expected.numpy())
    else:
        manifest["notes"].append(_UNCHECKED)

    call = model.input.transformers_call()
    manifest["notes"] = [call.note, *manifest["notes"]]
    usage = _USAGE.format_map(manifest | call._asdict())
    write_card(contents, manifest, usage, _FRONT_MATTER)
    return manifest
