"""A checkpoint on disk: its variables, its model's definition, and a manifest of hashes."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import tensorflow as tf
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from safetensors import safe_open
from safetensors.numpy import save_file

from service.networks.builder import BASE_FILE, BaseWeights
from service.networks.network import refresh_copies
from service.protocol import AVERAGED_FILE, WEIGHTS_FILE
from service.specs.faults import listing, refuse
from service.storage.disk import flush_to_disk, sha256_of
from service.training.checkpoints.summary import DataSummary
from service.training.model.trainable import TrainableModel
from service.training.progress import Progress

STATE_FILE = "state.safetensors"
TENSOR_FILES = (WEIGHTS_FILE, STATE_FILE, AVERAGED_FILE)
MANIFEST_FILE = "manifest.json"

Variables = Mapping[str, tf.Variable]
Values = dict[str, NDArray[Any]]


class DamagedCheckpoint(Exception):
    pass


class Manifest(BaseModel):
    format: Literal[1, 2] = 2
    """Format 1 has no definition."""
    progress: Progress
    data: DataSummary = Field(validation_alias=AliasChoices("data", "setting"))
    sha256: dict[str, str]


def write_checkpoint(
    folder: Path,
    tensors: Mapping[str, Values],
    definition: Mapping[str, bytes],
    progress: Progress,
    data: DataSummary,
) -> int:
    """`tensors` are by file. Returns its size once it is safely on disk."""
    folder.mkdir(parents=True)
    hashes = {}
    for name, values in tensors.items():
        save_file(values, folder / name)
        hashes[name] = sha256_of(folder / name)
    for name, content in definition.items():
        (folder / name).write_bytes(content)
        hashes[name] = sha256_of(folder / name)
    manifest = Manifest(progress=progress, data=data, sha256=hashes)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2))
    files = list(folder.iterdir())
    flush_to_disk(*files, folder, folder.parent)
    return sum(file.stat().st_size for file in files)


def read_manifest(folder: Path) -> Manifest:
    return Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())


def verify_checkpoint(folder: Path) -> Manifest:
    try:
        manifest = read_manifest(folder)
        for name in dict.fromkeys([WEIGHTS_FILE, STATE_FILE, *manifest.sha256]):
            if sha256_of(folder / name) != manifest.sha256.get(name):
                raise DamagedCheckpoint(f"{name} does not match its hash")
    except FileNotFoundError as error:
        raise DamagedCheckpoint(f"{Path(error.filename).name} is missing") from None
    except ValidationError:
        raise DamagedCheckpoint(f"{MANIFEST_FILE} is unreadable") from None
    return manifest


def read_definition(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    """Empty in format 1."""
    names = (name for name in manifest.sha256 if name not in TENSOR_FILES)
    return {name: (folder / name).read_bytes() for name in names}


def stored_shapes(path: Path) -> dict[str, list[int]]:
    with safe_open(path, "numpy") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def mismatches(
    path: Path, variables: Variables, grown: Callable[[list[int], list[int]], list[int]]
) -> Iterator[str]:
    shapes = stored_shapes(path)
    if missing := [name for name in variables if name not in shapes]:
        yield f"it lacks {listing(missing)}"
    if reshaped := [
        f"{name} has shape {shapes[name]} there and {list(variable.shape)} here"
        for name, variable in variables.items()
        if name in shapes and grown(shapes[name], list(variable.shape)) != list(variable.shape)
    ]:
        yield listing(reshaped)


def weights_file(folder: Path, averaged: bool = True) -> Path:
    """Where a job keeps an average, that is the model that it has scored and that answers."""
    has_average = averaged and (folder / AVERAGED_FILE).exists()
    return folder / (AVERAGED_FILE if has_average else WEIGHTS_FILE)


def stored_base(folder: Path) -> BaseWeights | None:
    path = folder / BASE_FILE
    return BaseWeights.model_validate_json(path.read_bytes()) if path.exists() else None


def other_base(folder: Path, model: TrainableModel) -> str | None:
    """Adapters would load onto any base of their shape, and give wrong answers."""
    stored, own = stored_base(folder), model.builder.base
    if stored and own and stored.sha256 != own.sha256:
        at = f" at revision {stored.revision}" if stored.revision else " as it then was"
        return f"the checkpoint's adapters belong to the weights of {stored.name}{at}"
    return None


def load_weights(folder: Path, model: TrainableModel, averaged: bool = True) -> None:
    path = weights_file(folder, averaged)
    if problem := other_base(folder, model):
        raise refuse("model.name", f"is no longer the one that was trained on: {problem}")
    if differing := stored_shapes(path).keys() ^ model.tensors.keys():
        problem = (
            f"is no longer the one that was saved; they differ in {listing(sorted(differing))}"
        )
        raise refuse("model", problem)
    load_variables(path, model.tensors)
    refresh_copies(model.network.root)


def load_variables(
    path: Path,
    variables: Variables,
    grow: Callable[[str, NDArray[Any], tf.Variable], NDArray[Any]] | None = None,
) -> None:
    with safe_open(path, "numpy") as file:
        for name, variable in variables.items():
            values = file.get_tensor(name)
            if grow and values.shape != variable.shape:
                values = grow(name, values, variable)
            variable.assign(tf.cast(values, variable.dtype))
