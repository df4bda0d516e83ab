from typing import Literal

from service.networks.spec import ModelSpec
from service.specs.base import Name


class KerasFile(ModelSpec):
    implementation = "service.networks.keras_file.build:KerasFileBuilder"
    reads = ("numbers", "pixels")
    is_users_own = True
    export_formats = (*ModelSpec.export_formats, "keras")

    type: Literal["keras"]
    file: Name
    """A `.keras` file, weights included."""

    def files(self) -> dict[str, str]:
        return {"model.file": self.file}
