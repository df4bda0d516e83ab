"""Checks that a model or weights file is whole, without loading it."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from service.data.files import InvalidData, Source
from service.data.formats.base import Format, Sample
from service.data.formats.batches import check_size, quoted
from service.data.formats.streams import is_gzip
from service.data.formats.zips import open_archive
from trainop.picture_folders import is_picture

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".npz", ".npy", ".joblib")


class KerasModel(Format):
    contents = "a Keras model"
    suffixes = (".keras",)

    def recognises(self, sample: Sample) -> bool:
        names = sample.members or []
        # An archive of pictures may have a config too.
        is_other = "model.weights.h5" not in names and any(map(is_picture, names))
        return "config.json" in names and not is_other

    def check(self, source: Source) -> None:
        _refuse_gzip(source.path)
        with open_archive(source.path) as archive:
            names = archive.namelist()
            for name in names:
                if name.lower().endswith(_PICKLE_SUFFIXES):
                    raise InvalidData(
                        f"holds {quoted(name)}, which may be a pickle and is never loaded; "
                        'save the model with model.save("model.keras")'
                    )
            if "model.weights.h5" not in names:
                raise InvalidData('holds no weights; save the model with model.save("model.keras")')
            check_size(archive.getinfo("config.json").file_size, "config.json")
            try:
                config = json.loads(archive.read("config.json"))
            except json.JSONDecodeError as error:
                raise InvalidData(f"config.json, line {error.lineno}: {error.msg}") from None
            if not isinstance(config, dict) or "class_name" not in config:
                raise InvalidData("config.json does not describe a Keras model")
            if damaged := archive.testzip():
                raise InvalidData(f"is damaged or cut short: {quoted(damaged)} fails its checksum")


class Safetensors(Format):
    contents = "model weights"
    suffixes = (".safetensors",)

    def recognises(self, sample: Sample) -> bool:
        return sample.head[4:9] == b"\0\0\0\0{"

    def check(self, source: Source) -> None:
        _refuse_gzip(source.path)
        with source.path.open("rb") as file:
            check_size(int.from_bytes(file.read(8), "little"), "its header")
        try:
            with safe_open(source.path, framework="numpy") as weights:
                if not weights.keys():
                    raise InvalidData("holds no tensors")
        except SafetensorError as error:
            raise InvalidData(f"is a damaged safetensors file: {error}") from None


def _refuse_gzip(path: Path) -> None:
    if is_gzip(path):
        raise InvalidData("is a model inside gzip; unpack it first")
