"""Writing a network as a folder from which transformers computes the same outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors.numpy import save_file
from tokenizers import AddedToken

from service.data.examples import Floats
from service.data.generation_settings import GENERATION_FILE
from service.data.tokenizer import TextTokenizer
from service.inputs.text.input import TextInput
from service.networks.network import Head, Network, Units
from service.networks.transformer.architecture import Config
from service.networks.transformer.families import family_of
from service.networks.transformer.family import Naming
from service.networks.transformer.lora import dense_layers
from service.networks.transformer.model import RowModel, TextModel
from service.networks.transformer.pretrained import CONFIG_FILE, OUTSIDE, is_of_body, variables_of
from service.networks.transformer.tokenizer_files import save_tokenizer, write_json
from service.networks.transformer.weight_files import SHARD_INDEX, SINGLE_FILE
from service.specs.faults import refuse

NEW_PAD_TOKEN = "<|trainop_pad|>"
MAX_SHARD_BYTES = 2**31
_SHARD = "model-{:05}.safetensors"
HEAD_KERNEL, HEAD_BIAS = "head/dense/kernel", "head/dense/bias"
# Settings that were about the original's files, head or code.
_STALE = {
    *("_name_or_path", "auto_map", "tokenizer_class", "transformers_weights"),
    *("quantization_config", "sinusoidal_pos_embds", "task_specific_params", "finetuning_task"),
    *("id2label", "label2id", "num_labels", "_num_labels", "problem_type"),
    *("sentence_transformers", "sbert_ce_default_activation_function"),
}

Values = dict[str, Floats]


def save_pretrained(
    folder: Path, network: Network, given: TextInput, head: Head, original: Config
) -> dict[str, Any]:
    """Returns entries for the manifest. Raises `InvalidSpec` for what transformers cannot do."""
    root: TextModel = network.root
    family, tokenizer, notes = family_of(original), given.tokenizer, list(root.export_notes)
    config = family.without_nulls(original)
    variables = variables_of(network)
    values = head_values(network, head, notes)
    if isinstance(root, RowModel) and not family.classifier_has_bias and HEAD_BIAS in values:
        norm = {name: variables[name].numpy() for name in ("ln_f/gamma", "ln_f/beta")}
        values = _without_head_bias(values | norm)
        notes.append(
            "This class has no bias in its head, so the bias and the last layer norm's weights "
            "are folded into the head. The logits are the same; the last hidden states are not."
        )
    if isinstance(root, RowModel) and root.is_causal:
        notes.append(f"For an empty text, give the token id {tokenizer.end_id} alone.")
        # transformers finds a row's end by the padding's id, so no text may end in that id.
        if tokenizer.pad_id == tokenizer.end_id and not tokenizer.is_bytes:
            tokenizer = _with_new_pad_token(tokenizer)
            table = variables["embeddings/token/embeddings"].numpy()
            more = max(tokenizer.pad_id + 1 - len(table), 0)
            values["embeddings/token/embeddings"] = np.pad(table, [(0, more), (0, 0)])
            config["vocab_size"] = len(table) + more
            notes.append(f"The padding token `{NEW_PAD_TOKEN}` was added to the vocabulary.")
    if root.is_causal:
        config["pad_token_id"] = tokenizer.pad_id
    save_model(folder, network, head, family, config, values, notes)
    return save_text_files(folder, root, tokenizer, given, notes)


def save_model(
    folder: Path,
    network: Network,
    head: Head,
    family: Naming,
    config: Config,
    changed: Values,
    notes: list[str],
) -> None:
    """Its config and its weights. `changed` has the head's values. Adds to `notes`."""
    config = {key: value for key, value in config.items() if key not in _STALE}
    config |= _head_settings(head) | {
        "architectures": [family.class_for(network.root.auto_class)],
        "dtype": "float32",
        "torch_dtype": "float32",
    }
    write_json(folder / CONFIG_FILE, config)
    outside = outside_tensors(changed, family, network.root)
    _save_shards(folder, chain(_tensors(network, changed, family), outside.items()))
    if network.base:
        notes.append("LoRA's adapters are merged into the weights, in float32.")


def save_text_files(
    folder: Path, root: TextModel, tokenizer: TextTokenizer, given: TextInput, notes: list[str]
) -> dict[str, Any]:
    """Returns entries for the manifest."""
    # GPT-2 would add segment ids to its tokens, and the others have no row for a second segment.
    save_tokenizer(folder, tokenizer, given.max_length, root.architecture.segments > 1)
    if root.generates:
        stops = {"eos_token_id": tokenizer.stop_ids, "pad_token_id": tokenizer.pad_id}
        write_json(folder / GENERATION_FILE, stops)
    return {
        "auto_class": root.auto_class,
        "preprocessor_class": "AutoTokenizer",
        "text_columns": given.preprocessing.columns,
        "max_length": given.max_length,
        "notes": notes,
    }


def head_values(network: Network, head: Head, notes: list[str]) -> Values:
    """Of the pooler and the head. Adds to `notes`."""
    variables = variables_of(network).items()
    values = {name: each.numpy() for name, each in variables if name.startswith(OUTSIDE)}
    if head.units:
        values |= _in_units(values, head.units)
        notes.append("The logits are the predicted values, in the target's own units.")
    return values


def _in_units(values: Values, units: Units) -> Values:
    if HEAD_BIAS not in values:
        raise refuse(
            "format",
            "this family's class in transformers has no bias in its head, so it cannot give "
            "values in the target's own units. Export as saved_model",
        )
    if not units.fits_float32:
        raise refuse(
            "format",
            f"transformers computes in float32, which cannot tell apart targets near "
            f"{units.offset.flat[0]:.10g} that differ by about {units.scale.flat[0]:.3g}. Export "
            "as saved_model, or train on the target less a constant",
        )
    scale, offset = units.scale.ravel(), units.offset.ravel()
    return {
        HEAD_KERNEL: np.asarray(values[HEAD_KERNEL] * scale, np.float32),
        HEAD_BIAS: np.asarray(values[HEAD_BIAS] * scale + offset, np.float32),
    }


def _without_head_bias(values: Values) -> Values:
    """A normed row z sums to 0. So from z + 1, a kernel's column sums act as the bias alone."""
    names = ("ln_f/gamma", "ln_f/beta", HEAD_KERNEL, HEAD_BIAS)
    gamma, beta, kernel, bias = (values[name].astype(np.float64) for name in names)
    scaled = gamma[:, None] * kernel
    folded = scaled - scaled.mean(axis=0) + (beta @ kernel + bias) / len(gamma)
    kept = {name: each for name, each in values.items() if name not in names}
    return kept | dict(zip(names, (np.ones_like(gamma), np.ones_like(beta), folded), strict=False))


def _with_new_pad_token(tokenizer: TextTokenizer) -> TextTokenizer:
    backend = deepcopy(tokenizer.backend)
    backend.add_special_tokens([AddedToken(NEW_PAD_TOKEN, special=True)])
    return replace(tokenizer, backend=backend, pad_id=backend.token_to_id(NEW_PAD_TOKEN))


def _head_settings(head: Head) -> Config:
    if not (head.problem_type and head.outputs):
        return {}
    numbered = [f"value_{place}" for place in range(head.outputs)]
    labels = head.labels or (numbered if head.outputs > 1 else ["value"])
    return {
        "problem_type": head.problem_type,
        "id2label": dict(enumerate(labels)),
        "label2id": {label: place for place, label in enumerate(labels)},
    }


def outside_tensors(values: Values, family: Naming, root: keras.Layer) -> Values:
    """The pooler's and the head's, by transformers' names and in its layout."""
    keys = outside_keys(values, family, root)
    return {key: _side_by_side([values[name].T]) for name, key in keys.items()}


def outside_keys(names: Iterable[str], family: Naming, root: keras.Layer) -> dict[str, str]:
    """What transformers calls those of these variables that are the pooler's or the head's."""
    modules = {"head": root.head_module or family.classifier, "pooler": family.pooler}
    return {
        name: f"{module}.{'bias' if name.endswith('bias') else 'weight'}"
        for name in names
        if (module := modules.get(name.partition("/")[0]))
    }


def _tensors(network: Network, changed: Values, family: Naming) -> Iterator[tuple[str, Floats]]:
    """The body's, one at a time, as a large model may not fit in memory twice."""
    variables, layers = variables_of(network), dense_layers(network)
    parts: dict[str, list[str]] = defaultdict(list)
    for name in variables:
        if is_of_body(name):
            parts[family.place(name).key].append(name)

    def value(name: str) -> Floats:
        tensor = layers[name].merged_kernel() if name in layers else variables[name].value
        array = changed[name] if name in changed else tensor.numpy()
        return family.place(name).to_theirs(array)

    for key, names in parts.items():
        names.sort(key=lambda name: family.place(name).part)
        yield (key := family.prefixes[0] + key), _side_by_side(list(map(value, names)))
        module, _, ending = key.rpartition(".")
        if counter := family.counters.get(ending):
            yield f"{module}.{counter}", np.zeros((), np.int64)


def _side_by_side(parts: Sequence[Floats]) -> Floats:
    # safetensors writes an array's memory as it lies, whatever its strides.
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
    return np.ascontiguousarray(whole, np.float32)


def _save_shards(folder: Path, tensors: Iterable[tuple[str, Floats]]) -> None:
    files: dict[str, str] = {}
    shard: Values = {}

    def save(name: str) -> None:
        save_file(shard, folder / name, metadata={"format": "pt"})
        files.update(dict.fromkeys(shard, name))
        shard.clear()

    number, size, total = 1, 0, 0
    for key, array in tensors:
        if shard and size + array.nbytes > MAX_SHARD_BYTES:
            save(_SHARD.format(number))
            number, size = number + 1, 0
        shard[key], size, total = array, size + array.nbytes, total + array.nbytes
    save(_SHARD.format(number) if files else SINGLE_FILE)
    if number > 1:
        write_json(folder / SHARD_INDEX, {"metadata": {"total_size": total}, "weight_map": files})
