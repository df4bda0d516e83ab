"""The tensors in a Hugging Face folder's safetensors files, read one at a time."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from service.data.examples import Floats
from service.networks.transformer.family import Place
from service.specs.faults import refuse
from service.storage.disk import sha256_of

SINGLE_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"


class WeightFiles:
    """Tensors by their transformers name, without the base model's prefix."""

    def __init__(self, folder: Path, prefixes: Sequence[str]) -> None:
        self._files: dict[str, tuple[Any, str]] = {}
        self._paths = [folder / name for name in _file_names(folder)]
        for name in (path.name for path in self._paths):
            try:
                file: Any = safe_open(folder / name, framework="numpy")
            except (OSError, SafetensorError) as error:
                reason = error if (folder / name).exists() else "it is missing"
                raise refuse("model.name", f"cannot read the model's {name}: {reason}") from None
            stored_keys = file.keys()
            self._files |= {_plain_key(key, prefixes): (file, key) for key in stored_keys}

    def __contains__(self, key: str) -> bool:
        return key in self._files

    def sha256(self) -> str:
        return hashlib.sha256("".join(map(sha256_of, self._paths)).encode()).hexdigest()

    def shape(self, key: str) -> tuple[int, ...]:
        file, stored_key = self._locate(key)
        return tuple(file.get_slice(stored_key).get_shape())

    def read(self, key: str, shape: tuple[int, ...]) -> Floats:
        if self.shape(key) != shape:
            raise refuse(
                "model.name",
                f"the model's {key} has the shape {list(self.shape(key))}, "
                f"but its config.json implies {list(shape)}",
            )
        file, stored_key = self._locate(key)
        dtype = file.get_slice(stored_key).get_dtype()
        if dtype not in ("F64", "F32", "F16", "BF16"):
            raise refuse("model.name", f"the model is quantised: its {key} is {dtype}")
        return np.asarray(file.get_tensor(stored_key), np.float32)

    def read_at(self, place: Place, shape: tuple[int, ...]) -> Floats:
        whole = (*shape[:-1], shape[-1] * place.parts)
        values = place.to_ours(self.read(place.key, whole[::-1] if place.is_transposed else whole))
        return np.split(values, place.parts, axis=-1)[place.part]

    def _locate(self, key: str) -> tuple[Any, str]:
        if key not in self._files:
            raise refuse("model.name", f"the model's weights lack {key}")
        return self._files[key]


def _file_names(folder: Path) -> list[str]:
    if (folder / SINGLE_FILE).exists():
        return [SINGLE_FILE]
    if not (folder / SHARD_INDEX).exists():
        raise refuse(
            "model.name",
            f"the model has no {SINGLE_FILE}; other formats, such as pytorch_model.bin, are "
            "not read. Convert it with transformers' save_pretrained",
        )
    try:
        shards = json.loads((folder / SHARD_INDEX).read_bytes())["weight_map"].values()
        # Only the name counts, so that an index cannot point outside its folder.
        return sorted({Path(shard).name for shard in shards})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise refuse("model.name", f"the model's {SHARD_INDEX} lists no files") from None


def _plain_key(key: str, prefixes: Sequence[str]) -> str:
    for prefix in prefixes:
        key = key.removeprefix(prefix)
    return key.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
