import io
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import h5py
import keras

from service.data.framing import Framing, Processor
from service.inputs.input import OwnModelInput
from service.inputs.keras_inputs import declared_inputs
from service.networks.builder import Builder
from service.networks.keras_file.loading import (
    FIELD,
    WEIGHTS_ENTRY,
    is_in_file,
    load_checked,
    load_keras_file,
    read_compiled,
)
from service.networks.network import Head, Network
from service.networks.own_model.compiled import Compiled
from service.networks.own_model.copying import with_weights_of
from service.networks.own_model.wrap import wrap_model
from service.specs.faults import refuse

STORED_FILE = "model.keras"


class KerasFileBuilder(Builder):
    def build(self, given: OwnModelInput, head: Head) -> Network:
        return wrap_model(*self._load(), given, head, self.origin.is_legacy)

    def keras_model(self, trained: Network, given: OwnModelInput, head: Head) -> keras.Model:
        return with_weights_of(trained, self._load()[0], given)

    def find_processor(self, size: int | None) -> Processor:
        shapes = [tensor.shape[1:] for tensor in declared_inputs(self._load()[0])]
        if len(shapes) != 1 or len(shapes[0]) != 3 or None in shapes[0][:2]:
            return super().find_processor(size)
        height, width, _ = shapes[0]
        if size and (height, width) != (size, size):
            raise refuse("data.image_size", f"the model takes only {width} by {height} pixels")
        return Processor(Framing(height, width))

    def _load(self) -> tuple[keras.Model, Compiled]:
        if stored := self.origin.stored:
            file = io.BytesIO(stored[STORED_FILE])
            return load_checked(file), read_compiled(file)
        source = self.origin.files[FIELD][0]
        return load_keras_file(source), read_compiled(source.path)

    def files_to_store(self) -> Mapping[str, bytes]:
        packed = io.BytesIO()
        with (
            zipfile.ZipFile(self.origin.files[FIELD][0].path) as original,
            zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as copy,
        ):
            for name in original.namelist():
                with original.open(name) as entry:
                    content = _without_matrices(entry) if name == WEIGHTS_ENTRY else entry.read()
                copy.writestr(name, content)
        return {STORED_FILE: packed.getvalue()}


def _without_matrices(weights: IO[bytes]) -> bytes:
    """They keep their shapes, and take no room. A vector may be no variable, as IDF weights are."""
    packed = io.BytesIO()
    with h5py.File(weights) as original, h5py.File(packed, "w") as copy:

        def add(name: str, item: Any) -> None:
            if isinstance(item, h5py.Group):
                added = copy.require_group(name)
            else:
                values = item[()] if item.ndim < 2 and is_in_file(item) else None
                added = copy.create_dataset(name, item.shape, item.dtype, values)
            added.attrs.update(item.attrs)

        original.visititems(add)
    return packed.getvalue()
