"""The vision transformer. The layers' names become the variables' names."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt

from service.data.examples import Floats
from service.networks.network import Head
from service.networks.transformer.architecture import Architecture, Config, Dropouts, validated
from service.networks.transformer.decoder_block import DecoderBlock
from service.networks.transformer.family import Naming, Place
from service.networks.transformer.layers import Dropout, LayerNorm
from service.networks.transformer.layout import Layout
from service.networks.transformer.size import check_size
from service.networks.transformer.spec import Pretrained
from service.networks.transformer.weight_files import WeightFiles
from service.networks.vision.model import VisionModel, read_settings
from service.specs.faults import refuse

_POSITIONS = "embeddings.position_embeddings"
# PyTorch's, where Pillow and TensorFlow have -0.5.
_CUBIC = -0.75
_INTERPOLATED = (
    "The pictures have another size than the base's, so call the model with "
    "`interpolate_pos_encoding=True`."
)
# Ours, the name in a file, and the name in the classes of transformers 5.27.
_IN_BLOCKS = (
    ("attention/query", "attention.attention.query", "attention.q_proj"),
    ("attention/key", "attention.attention.key", "attention.k_proj"),
    ("attention/value", "attention.attention.value", "attention.v_proj"),
    ("attention/output", "attention.output.dense", "attention.o_proj"),
    ("attention_layer_norm", "layernorm_before", "layernorm_before"),
    ("feedforward_layer_norm", "layernorm_after", "layernorm_after"),
    ("feedforward_input", "intermediate.dense", "mlp.fc1"),
    ("feedforward_output", "output.dense", "mlp.fc2"),
)
NAMING = Naming(
    class_name="ViT",
    prefixes=("vit.",),
    modules={
        "embeddings/patch": "embeddings.patch_embeddings.projection",
        "embeddings/class_token": "embeddings.cls_token",
        "embeddings/position": _POSITIONS,
        "ln_f": "layernorm",
        **{ours: f"encoder.layer.{{}}.{theirs}" for ours, theirs, _ in _IN_BLOCKS},
    },
    classifier="classifier",
)


class _Settings(BaseModel):
    num_channels: Literal[3] = 3
    image_size: PositiveInt = 224
    patch_size: Annotated[int, Field(ge=1, le=256)] = 16
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    head_dim: int | None = None
    intermediate_size: int = 3072
    hidden_act: Any = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0
    attention_probs_dropout_prob: float = 0
    qkv_bias: bool = True


class VisionTransformer(VisionModel):
    processor = "ViTImageProcessor"
    settings = _Settings
    naming = NAMING
    adapter_naming = replace(
        NAMING, modules={ours: f"layers.{{}}.{theirs}" for ours, _, theirs in _IN_BLOCKS}
    )

    def __init__(self, config: Config, spec: Pretrained, size: int, head: Head) -> None:
        super().__init__(config, spec, size, head)
        settings = read_settings(_Settings, config)
        if size % (patch := settings.patch_size):
            raise refuse("data.image_size", f"should be a multiple of the patches' side, {patch}")
        self._side, self._own_side, self._size = size // patch, settings.image_size // patch, size
        self.export_notes = (_INTERPOLATED,) * (self._side != self._own_side)
        self.architecture = architecture = _architecture(settings, spec, self._side**2 + 1)
        check_size(architecture, "model.name", has_adapters=bool(spec.lora))
        self.embeddings = Patches(architecture, patch)
        zeros = keras.initializers.Zeros
        self.blocks = [DecoderBlock(architecture, zeros, at) for at in range(architecture.layers)]
        self.final_norm = LayerNorm(architecture, "ln_f")
        self.add_head(architecture.width, None, head)

    def features(self, pixels: tf.Tensor, training: bool) -> tf.Tensor:
        tokens = self.embeddings(pixels, training=training)
        places = tf.ones_like(tokens[..., 0], tf.int32)
        layout = Layout(self.architecture, places, places > 0)
        hidden = layout.flat(tokens)
        for block in self.blocks:
            hidden = block(hidden, layout=layout, training=training)
        return self.final_norm(layout.by_row(hidden)[:, 0], training=training)

    def read_at(self, files: WeightFiles, place: Place, shape: tuple[int, ...]) -> Floats:
        if place.key != _POSITIONS or self._side == self._own_side:
            return files.read_at(place, shape)
        own, width = self._own_side, shape[-1]
        (table,) = files.read_at(place, (1, own**2 + 1, width))
        shares, grid = _bicubic_shares(own, self._side), table[1:].reshape(own, own, width)
        resized = np.einsum("ay,bx,yxw->abw", shares, shares, grid, optimize=True)
        return np.concatenate([table[:1], resized.reshape(-1, width)], dtype=np.float32)[None]

    def changed_settings(self) -> Config:
        return {"image_size": self._size}


class Patches(keras.Layer):
    def __init__(self, architecture: Architecture, side: int) -> None:
        super().__init__(name="embeddings")
        self.width = width = architecture.width
        self.patches = keras.layers.Conv2D(width, side, side, name="patch")
        self.patches.build((None, None, None, 3))
        self.class_token = _Learnt([1, 1, width], "class_token")
        self.positions = _Learnt([1, architecture.positions, width], "position")
        self.dropout = Dropout(architecture.dropouts.embeddings or 0, name="dropout")
        self.built = True

    def call(self, pixels: tf.Tensor, training: bool) -> tf.Tensor:
        rows, count = tf.shape(pixels)[0], self.positions.values.shape[1] - 1
        patches = tf.reshape(self.patches(pixels), [rows, count, self.width])
        first = tf.tile(tf.cast(self.class_token.values, patches.dtype), [rows, 1, 1])
        tokens = tf.concat([first, patches], 1) + tf.cast(self.positions.values, patches.dtype)
        return self.dropout(tokens, training=training)


class _Learnt(keras.Layer):
    def __init__(self, shape: list[int], name: str) -> None:
        super().__init__(name=name)
        self.values = self.add_weight(shape, "zeros", name="values", autocast=False)
        self.built = True


def _architecture(settings: _Settings, spec: Pretrained, positions: int) -> Architecture:
    rate = settings.hidden_dropout_prob
    read = Architecture(
        vocabulary=3 * settings.patch_size**2,
        positions=positions,
        layers=settings.num_hidden_layers,
        width=settings.hidden_size,
        heads=settings.num_attention_heads,
        head_size=settings.head_dim,
        feedforward_width=settings.intermediate_size,
        activation=settings.hidden_act,
        epsilon=settings.layer_norm_eps,
        dropouts=Dropouts(rate, settings.attention_probs_dropout_prob, rate, rate).overridden(
            spec.dropout, spec.attention_dropout
        ),
        norm_first=True,
        has_projection_bias=settings.qkv_bias,
        matrix_type=spec.lora.base_type if spec.lora else "float32",
    )
    return validated(read)


def _bicubic_shares(old: int, new: int) -> NDArray[np.float64]:
    """[new, old]: how much of each old place a new one takes, as in PyTorch's `interpolate`."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    far = np.abs(taps - centres)
    near = ((_CUBIC + 2) * far - (_CUBIC + 3)) * far**2 + 1
    weights = np.where(far <= 1, near, _CUBIC * (far - 1) * (far - 2) ** 2)
    return np.asarray((weights[..., None] * np.eye(old)[taps.clip(0, old - 1).astype(int)]).sum(1))
