"""What every network for pictures has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

import keras
import tensorflow as tf
from pydantic import BaseModel, ValidationError

from service.data.examples import Floats
from service.networks.network import Head
from service.networks.transformer.architecture import Config
from service.networks.transformer.family import Naming, Place
from service.networks.transformer.head_weights import HeadLoader
from service.networks.transformer.layers import Projection
from service.networks.transformer.spec import Pretrained
from service.networks.transformer.weight_files import WeightFiles
from service.specs.faults import refuse

Settings = TypeVar("Settings", bound=BaseModel)


class VisionModel(keras.Layer, ABC):
    """From scaled pixels to one result for each picture. Raises `InvalidSpec`."""

    auto_class = "AutoModelForImageClassification"
    head_module = None
    peft_task = None
    new_layers = ("head",)
    export_notes: tuple[str, ...] = ()
    processor: ClassVar[str]
    """How the name of its processor's class begins, where its files do not say."""
    settings: ClassVar[type[BaseModel]]
    """What it reads of its config."""
    naming: Naming
    adapter_naming: Naming | None = None
    """The names that PEFT sees, if the family can have adapters."""
    blocks: Sequence[keras.Layer]
    head: Projection

    def __init__(self, config: Config, spec: Pretrained, size: int, head: Head) -> None:
        super().__init__(name="vision")

    @abstractmethod
    def features(self, pixels: tf.Tensor, training: bool) -> tf.Tensor: ...

    def call(self, pixels: tf.Tensor, training: bool) -> tf.Tensor:
        return tf.cast(self.head(self.features(pixels, training), training=training), tf.float32)

    def add_head(self, width: int, dropout: float | None, head: Head) -> None:
        assert head.outputs
        bias = head.bias_initializer
        self.head = Projection(width, head.outputs, dropout, "head", bias_initializer=bias)
        self.built = True

    def load_head(self, loader: HeadLoader, head: Head) -> list[str]:
        return loader.load_classifier(head)

    def read_at(self, files: WeightFiles, place: Place, shape: tuple[int, ...]) -> Floats:
        return files.read_at(place, shape)

    def changed_settings(self) -> Config:
        """For the config of an export."""
        return {}


def read_settings(
    kind: type[Settings], written: dict[str, Any], file: str = "config.json"
) -> Settings:
    """A setting that is null has its default."""
    try:
        return kind.model_validate({key: each for key, each in written.items() if each is not None})
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        problem = f"sets {key} to {str(written.get(str(key)))[:200]}, which is not supported"
        raise refuse("model.name", f"the model's {file} {problem}") from None
