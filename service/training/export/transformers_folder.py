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
_USAGE = """from transformers import {auto_class}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(".")
model = {auto_class}.from_pretrained(".")
outputs = model(**tokenizer({texts}, padding=True, truncation=True, return_tensors="pt"))"""
_TRUNCATION = "With `truncation=True`, the tokenizer cuts a row at the length that training used."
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

    manifest["notes"] = [_TRUNCATION, *manifest["notes"]]
    texts = '["A text"]' + ', ["Its pair"]' * (len(manifest["text_columns"]) == 2)
    usage = _USAGE.format(auto_class=manifest["auto_class"], texts=texts)
    write_card(contents, manifest, usage, _FRONT_MATTER)
    return manifest
