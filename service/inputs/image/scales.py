"""The ranges in which models get their pixels, and which of them a Keras model expects."""

import math
from typing import Any

import keras
import numpy as np

from service.data.framing import PixelScale
from service.inputs.keras_graph import layers_within
from service.inputs.keras_inputs import own_scaling

SCALES = {
    each.name: each
    for each in (
        PixelScale("raw", (0, 0, 0), (1, 1, 1)),
        PixelScale("unit", (0, 0, 0), (255, 255, 255)),
        PixelScale("signed", (127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
        PixelScale("imagenet", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
        PixelScale("caffe", (103.939, 116.779, 123.68), (1, 1, 1), is_bgr=True),
    )
}
_MAX_UNIT_SPREAD = 1
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
# The networks of keras.applications that do not scale their input, each by a layer of its own.
_APPLICATIONS = {
    "conv2_block1_preact_bn": ("ResNetV2", "signed"),
    "conv2_block1_concat": ("DenseNet", "imagenet"),
    "conv2_block1_out": ("ResNet", "caffe"),
    "block14_sepconv2": ("Xception", "signed"),
    "block5_conv3": ("VGG", "caffe"),
    "conv_pw_13": ("MobileNet", "signed"),
    "block_16_project": ("MobileNetV2", "signed"),
    "expanded_conv_10_project": ("MobileNetV3", "signed"),
    "mixed10": ("InceptionV3", "signed"),
    "block35_1_mixed": ("InceptionResNetV2", "signed"),
    "stem_bn1": ("NASNet", "signed"),
}


def scale_for(model: keras.Model) -> tuple[PixelScale, str]:
    """With the reason, for the plan."""
    names = {each.name: each for each in layers_within(model)}
    ranged = (name for name, at in names.items() if np.max(getattr(at, "value_range", 0) or 0) > 1)
    if layer := own_scaling(model) or next(ranged, None):
        if _spread(names.get(layer)) <= _MAX_UNIT_SPREAD:
            return SCALES["unit"], f'from 0 to 1 (unit), since "{layer}" seems to expect them so'
        return SCALES["raw"], f'from 0 to 255 (raw), since "{layer}" seems to expect them so'
    for marker, (network, scale) in _APPLICATIONS.items():
        if marker in names:
            return SCALES[scale], f"as keras.applications prepares them for {network} ({scale})"
    return SCALES["unit"], "from 0 to 1 (unit), since none of its layers scales them"


def _spread(layer: keras.Layer | None) -> float:
    """The difference between two inputs that it brings down to 1."""
    if isinstance(layer, keras.layers.Rescaling):
        return 1 / float(np.max(np.abs(layer.scale)) or 1)
    if isinstance(layer, keras.layers.Normalization | keras.layers.BatchNormalization):
        variance = getattr(layer, "moving_variance", getattr(layer, "variance", None))
        return math.inf if variance is None else float(np.sqrt(np.max(np.asarray(variance))))
    return math.inf


def scaled(pixels: Any, scale: PixelScale, channels: int = 3) -> Any:
    """Takes a tensor, or Keras's symbol for one."""
    values = keras.ops.cast(pixels, "float32")
    values = keras.ops.flip(values, -1) if scale.is_bgr else values
    mean, deviation = (np.array([[[each]]], np.float32) for each in (scale.mean, scale.deviation))
    values = keras.ops.divide(keras.ops.subtract(values, mean), deviation)
    return keras.ops.matmul(values, _LUMA) if channels == 1 else values
