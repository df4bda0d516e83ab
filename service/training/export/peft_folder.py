"""The format `peft`: LoRA's adapters alone, which PEFT loads onto their base."""

from pathlib import Path

import numpy as np

from service.inputs.input import Sample
from service.networks.network import is_adapter
from service.tasks import TASKS
from service.training.export.agreement import Disagreement, trained_outputs
from service.training.export.bundle import Manifest
from service.training.export.card import write_card
from service.training.model.trainable import TrainableModel

_FRONT_MATTER = "---\nlibrary_name: peft\n---\n\n"
_USAGE = """import json

from peft import PeftModel
from transformers import {auto_class}, {preprocessor_class}

manifest = json.load(open("manifest.json"))
{preprocessor} = {preprocessor_class}.from_pretrained(".")
base = {auto_class}.from_pretrained(manifest["base"], dtype="float32", **manifest["base_options"])
model = PeftModel.from_pretrained(base, ".")"""
_STOPPING = (
    "PEFT generates with the base's settings. Give `generate` the `eos_token_id` of this folder's "
    "generation_config.json, so that it stops where training taught it to."
)


def write(contents: Path, model: TrainableModel, sample: Sample, manifest: Manifest) -> Manifest:
    builder, network = model.builder, model.network
    # It raises for a model that has diverged.
    trained_outputs(model, sample)
    manifest = manifest | builder.save_adapters(contents, network, model.input, model.task.head)
    (path,) = contents.glob("*.safetensors")
    loaded = builder.translate(path, network, model.task.head)
    assert loaded
    for name, tensor in model.tensors.items():
        if is_adapter(name) and not np.array_equal(loaded.values[name], tensor):
            raise Disagreement(f"the export's {name} differs from the trained model's")
    manifest["notes"] += [_STOPPING] if TASKS[model.task.head.task].generates else []
    usage = _USAGE.format_map(manifest | model.input.transformers_call()._asdict())
    write_card(contents, manifest, usage, _FRONT_MATTER)
    return manifest
