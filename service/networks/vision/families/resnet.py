"""ResNet. The layers' names become the variables' names."""

from dataclasses import replace
from functools import reduce
from typing import Annotated, Literal

import keras
import tensorflow as tf
from pydantic import BaseModel, Field

from service.networks.network import Head
from service.networks.transformer import formulas
from service.networks.transformer.architecture import Config, bad_config
from service.networks.transformer.family import Naming
from service.networks.transformer.spec import Pretrained
from service.networks.vision.convolution import Unit, padded
from service.networks.vision.model import VisionModel, read_settings
from service.specs.faults import NO_EFFECT, refuse

_BOTTLENECK = 4
_UNITS = {
    "embeddings": "embedder.embedder",
    "shortcut": "encoder.{}.shortcut",
    **{f"unit_{place}": f"encoder.{{}}.layer.{place}" for place in range(3)},
}
NAMING = Naming(
    class_name="ResNet",
    prefixes=("resnet.",),
    modules={
        f"{ours}/{part}": f"{theirs}.{part}"
        for ours, theirs in _UNITS.items()
        for part in ("convolution", "normalization")
    },
    classifier="classifier.1",
    counters={"running_var": "num_batches_tracked"},
)

Width = Annotated[int, Field(ge=_BOTTLENECK, le=8192)]


class _Settings(BaseModel):
    num_channels: Literal[3] = 3
    embedding_size: Width = 64
    hidden_sizes: Annotated[list[Width], Field(min_length=1, max_length=8)] = [256, 512, 1024, 2048]
    depths: list[Annotated[int, Field(ge=1, le=100)]] = [3, 4, 6, 3]
    layer_type: Literal["basic", "bottleneck"] = "bottleneck"
    hidden_act: Literal["relu"] = "relu"
    downsample_in_first_stage: bool = False
    downsample_in_bottleneck: bool = False


class ResNet(VisionModel):
    processor = "ConvNextImageProcessor"
    settings = _Settings

    def __init__(self, config: Config, spec: Pretrained, size: int, head: Head) -> None:
        super().__init__(config, spec, size, head)
        settings = read_settings(_Settings, config)
        if len(settings.depths) != len(settings.hidden_sizes):
            raise bad_config("should have as many depths as hidden_sizes")
        if spec.attention_dropout is not None:
            raise refuse("model.attention_dropout", f"{NO_EFFECT}: a ResNet has no attention")
        width, blocks, names = settings.embedding_size, list[Block](), []
        self.stem = Unit(3, width, 7, 2, "embeddings")
        for stage, outputs in enumerate(settings.hidden_sizes):
            for place in range(settings.depths[stage]):
                halves = place == 0 and (stage > 0 or settings.downsample_in_first_stage)
                blocks.append(Block(settings, width, outputs, 1 + halves, f"layer_{len(blocks)}"))
                names.append(f"stages.{stage}.layers.{place}")
                width = outputs
        self.blocks, self.naming = blocks, replace(NAMING, blocks=tuple(names))
        self.add_head(width, spec.dropout, head)

    def features(self, pixels: tf.Tensor, training: bool) -> tf.Tensor:
        hidden = tf.nn.relu(self.stem(pixels, training=training))
        # After the ReLU, padding with zeros changes no maximum.
        hidden = formulas.apply(_max_pool, padded(hidden, 1), training=training)
        for block in self.blocks:
            hidden = block(hidden, training=training)
        return tf.reduce_mean(tf.cast(hidden, tf.float32), [1, 2])


class Block(keras.Layer):
    def __init__(self, settings: _Settings, inputs: int, outputs: int, stride: int, name: str):
        super().__init__(name=name)
        shapes = [(inputs, outputs, 3, stride), (outputs, outputs, 3, 1)]
        if settings.layer_type == "bottleneck":
            inner = outputs // _BOTTLENECK
            first, second = (stride, 1) if settings.downsample_in_bottleneck else (1, stride)
            shapes = [(inputs, inner, 1, first), (inner, inner, 3, second), (inner, outputs, 1, 1)]
        self.units = [Unit(*shape, f"unit_{place}") for place, shape in enumerate(shapes)]
        changes_shape = inputs != outputs or stride != 1
        self.shortcut = Unit(inputs, outputs, 1, stride, "shortcut") if changes_shape else None
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        hidden = inputs
        for unit in self.units[:-1]:
            hidden = tf.nn.relu(unit(hidden, training=training))
        kept = inputs if self.shortcut is None else self.shortcut(inputs, training=training)
        return tf.nn.relu(self.units[-1](hidden, training=training) + kept)


def _max_pool(values: tf.Tensor) -> formulas.Differentiated:
    """TensorFlow's own gradient has no deterministic form under XLA."""

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        spans = [slice(start, start - 2 or None, 2) for start in range(3)]
        with tf.GradientTape() as tape:
            tape.watch(values)
            largest = reduce(tf.maximum, (values[:, y, x] for y in spans for x in spans))
        return tape.gradient(largest, values, upstream)

    return tf.nn.max_pool2d(values, 3, 2, "VALID"), gradient
