"""A checkpoint on disk: two safetensors files, and a manifest with their hashes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import keras
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from safetensors import safe_open
from safetensors.numpy import save_file

from service.protocol import WEIGHTS_FILE
from service.specs.faults import listing
from service.storage.disk import flush_to_disk, sha256_of
from service.training.networks.network import walk_layers
from service.training.progress import Progress
from service.training.setting import Setting

STATE_FILE = "state.safetensors"
MANIFEST_FILE = "manifest.json"

Variables = Mapping[str, tf.Variable]
Values = dict[str, NDArray[Any]]


class DamagedCheckpoint(Exception):
    pass


class Manifest(BaseModel):
    format: Literal[1] = 1
    progress: Progress
    setting: Setting
    sha256: dict[str, str]


def write_checkpoint(
    folder: Path, weights: Values, state: Values, progress: Progress, setting: Setting
) -> int:
    """Returns its size once it is safely on disk."""
    folder.mkdir(parents=True)
    hashes = {}
    for name, values in ((WEIGHTS_FILE, weights), (STATE_FILE, state)):
        save_file(values, folder / name)
        hashes[name] = sha256_of(folder / name)
    manifest = Manifest(progress=progress, setting=setting, sha256=hashes)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2))
    files = list(folder.iterdir())
    flush_to_disk(*files, folder, folder.parent)
    return sum(file.stat().st_size for file in files)


def verify_checkpoint(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
        for name in (WEIGHTS_FILE, STATE_FILE):
            if sha256_of(folder / name) != manifest.sha256.get(name):
                raise DamagedCheckpoint(f"{name} does not match its hash")
    except FileNotFoundError as error:
        raise DamagedCheckpoint(f"{Path(error.filename).name} is missing") from None
    except ValidationError:
        raise DamagedCheckpoint(f"{MANIFEST_FILE} is unreadable") from None
    return manifest


def stored_shapes(path: Path) -> dict[str, list[int]]:
    with safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def mismatches(path: Path, variables: Variables) -> Iterator[str]:
    shapes = stored_shapes(path)
    if missing := [name for name in variables if name not in shapes]:
        yield f"it lacks {listing(missing)}"
    if reshaped := [
        f"{name} has shape {shapes[name]} there and {list(variable.shape)} here"
        for name, variable in variables.items()
        if name in shapes and shapes[name] != list(variable.shape)
    ]:
        yield listing(reshaped)


def load_weights(path: Path, variables: Variables, root: keras.Layer) -> None:
    load_variables(path, variables)
    refresh_copies(root)


def refresh_copies(root: keras.Layer) -> None:
    for _, layer in walk_layers(root):
        # It computes with a copy of its statistics.
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def load_variables(path: Path, variables: Variables) -> None:
    with safe_open(path, "numpy") as file:
        for name, variable in variables.items():
            variable.assign(tf.cast(file.get_tensor(name), variable.dtype))
