"""LoRA's adapters under PEFT's names, and in its layout: A is [rank, in] and B is [out, rank]."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from service.networks.builder import BaseWeights, Translation
from service.networks.network import Head, Network
from service.networks.transformer.dense import Dense
from service.networks.transformer.family import Naming, Place
from service.networks.transformer.lora import dense_layers
from service.networks.transformer.pretrained import variables_of
from service.networks.transformer.saving import (
    HEAD_BIAS,
    HEAD_KERNEL,
    Values,
    head_values,
    outside_keys,
    outside_tensors,
)
from service.networks.transformer.spec import Lora
from service.networks.transformer.tokenizer_files import write_json
from service.specs.faults import listing, refuse

WEIGHTS_FILE = "adapter_model.safetensors"
_PREFIX = "base_model.model."
_A, _B = ".lora_A.weight", ".lora_B.weight"


class Adapted(NamedTuple):
    prefix: str
    """Of its variables' names."""
    layer: Dense
    place: Place

    @property
    def outputs(self) -> slice:
        """Its share of a module that joins several layers."""
        return slice(self.place.part * self.layer.units, (self.place.part + 1) * self.layer.units)


def save_adapters(
    folder: Path,
    network: Network,
    head: Head,
    family: Naming,
    lora: Lora,
    base: BaseWeights,
) -> dict[str, Any]:
    """Returns entries for the manifest. Raises `InvalidSpec` for what PEFT cannot do."""
    root, modules = network.root, _by_module(network, family)
    notes = list(root.export_notes)
    values = head_values(network, head, notes) if root.new_layers else {}
    outside = outside_tensors(values, family, root)
    tensors = {_PREFIX + key: each for key, each in outside.items()}
    for module, parts in modules.items():
        tensors |= _joined(_PREFIX + module, parts, lora.rank)
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})
    joined = {re.escape(module): len(parts) for module, parts in modules.items() if len(parts) > 1}
    config = {
        "peft_type": "LORA",
        "task_type": root.peft_task,
        "base_model_name_or_path": base.name.removeprefix("file://"),
        "revision": base.revision,
        "inference_mode": True,
        "r": lora.rank,
        "lora_alpha": lora.alpha,
        "lora_dropout": lora.dropout,
        "bias": "none",
        "fan_in_fan_out": not family.transposes_kernels,
        "target_modules": _targets(network, family, list(modules)),
        "rank_pattern": {pattern: count * lora.rank for pattern, count in joined.items()},
        "alpha_pattern": {pattern: count * lora.alpha for pattern, count in joined.items()},
        "modules_to_save": sorted({_outer_module(key, family) for key in outside}) or None,
    }
    write_json(folder / "adapter_config.json", config)
    options: dict[str, Any] = {"revision": base.revision} if base.revision else {}
    if head.problem_type:
        options |= {"num_labels": head.outputs, "ignore_mismatched_sizes": True}
    if base.type != "float32":
        notes.append(f"The adapters learned on a base whose matrices were kept in {base.type}.")
    return {"base": config["base_model_name_or_path"], "base_options": options, "notes": notes}


def read_adapters(
    path: Path, network: Network, head: Head, family: Naming, lora: Lora | None
) -> Translation | None:
    """None unless PEFT wrote the file. An adapter that it lacks stays without effect."""
    with safe_open(path, "numpy") as file:
        keys = file.keys()
        if not any(key.startswith(_PREFIX) and ".lora_" in key for key in keys):
            return None
        stored = {key: file.get_tensor(key) for key in keys}
    if lora is None:
        raise refuse("init.file", "holds LoRA's adapters, so the job needs model.lora")
    values: Values = {}
    for module, parts in _by_module(network, family).items():
        if {_PREFIX + module + _A, _PREFIX + module + _B} <= stored.keys():
            a, b = (np.asarray(stored.pop(_PREFIX + module + end), np.float32) for end in (_A, _B))
            values |= _split(module, a, b, parts, lora.rank)
        else:
            for prefix, layer, _ in parts:
                values[f"{prefix}lora_a"] = layer.lora_a.numpy()
                values[f"{prefix}lora_b"] = layer.lora_b.numpy()
    if others := [key for key in stored if ".lora_" in key]:
        problem = f"has {listing(others)}, for which model.lora makes no adapter"
        raise refuse("init.file", f"{problem}; check model.lora.match")
    warning = (
        f"init.file holds PEFT's adapters, but not their lora_alpha. This job takes {lora.alpha:g} "
        "from model.lora.alpha, which should be the same as in their adapter_config.json."
    )
    warnings, outside = [warning], _take_outside(stored, network, head, family)
    if HEAD_KERNEL in outside and head.labels:
        warnings.append(
            "init.file holds a head, but not its labels. This job takes them to be "
            f"{listing(head.labels)}, in that order."
        )
    return Translation(values | outside | stored, warnings)


def _take_outside(stored: Values, network: Network, head: Head, family: Naming) -> Values:
    """Takes the pooler and the head out of `stored`. Such a head gives the target's own units."""
    root = network.root
    names = [name for name in variables_of(network) if name.partition("/")[0] in root.new_layers]
    values = {
        name: np.asarray(stored.pop(_PREFIX + key), np.float32).T
        for name, key in outside_keys(names, family, root).items()
        if _PREFIX + key in stored
    }
    if not (head.units and HEAD_KERNEL in values):
        return values
    kernel, bias = values.pop(HEAD_KERNEL), values.pop(HEAD_BIAS, None)
    scale, offset = head.units.scale.ravel(), head.units.offset.ravel()
    # Any other head cannot be standardised, and so counts as missing.
    if bias is not None and bias.shape == scale.shape:
        values[HEAD_KERNEL] = np.asarray(kernel / scale, np.float32)
        values[HEAD_BIAS] = np.asarray((bias - offset) / scale, np.float32)
    return values


def _by_module(network: Network, family: Naming) -> dict[str, list[Adapted]]:
    modules = defaultdict(list)
    for name, layer in dense_layers(network).items():
        if layer.adapter_scale:
            adapted = Adapted(name.removesuffix("kernel"), layer, family.place(name))
            modules[family.prefixes[0] + adapted.place.module].append(adapted)
    return modules


def _joined(key: str, parts: list[Adapted], rank: int) -> Values:
    """GPT-2's queries, keys and values are one module, whose adapter has a rank for each."""
    a = np.concatenate([each.layer.lora_a.numpy().T for each in parts])
    b = np.zeros((parts[0].place.parts * parts[0].layer.units, len(a)), np.float32)
    for at, each in enumerate(parts):
        b[each.outputs, at * rank : (at + 1) * rank] = each.layer.lora_b.numpy().T
    return {key + _A: np.ascontiguousarray(a), key + _B: b}


def _split(module: str, a: Any, b: Any, parts: list[Adapted], rank: int) -> Values:
    values, rest = {}, b.copy()
    for at, each in enumerate(parts):
        own = slice(at * rank, (at + 1) * rank) if len(a) == rank * len(parts) else slice(None)
        values[f"{each.prefix}lora_a"] = a[own].T
        values[f"{each.prefix}lora_b"] = b[each.outputs, own].T
        rest[each.outputs, own] = 0
    if len(a) not in (rank, rank * len(parts)) or rest.any():
        problem = f"has an adapter of rank {len(a)} for {module}, which does not fit"
        raise refuse("init.file", f"{problem} model.lora.rank ({rank}) and model.lora.match")
    return values


def _targets(network: Network, family: Naming, modules: list[str]) -> list[str]:
    """By the last word of their names, as most tools expect, if that means the same."""
    words = {module.rpartition(".")[2] for module in modules}
    every = [family.prefixes[0] + family.place(name).module for name in dense_layers(network)]
    meant = {each for each in (*every, family.pooler or "") if each.rpartition(".")[2] in words}
    return sorted(words) if meant == set(modules) else modules


def _outer_module(key: str, family: Naming) -> str:
    return key.removeprefix(family.prefixes[0]).partition(".")[0]
