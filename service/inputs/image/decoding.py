"""From an encoded picture to its pixels. Training, predictions and exports run this one graph."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.data.formats.pictures import header_fault
from service.data.framing import Framing
from service.devices.cpu import usable_cores
from service.inputs.image.orientation import JPEG_MARKER, after, upright

Pixels = NDArray[np.uint8]
_MAX_THREADS = 8
_JPEG_HEADER_BYTES = 1 << 18


class Decoder:
    def __init__(self, framing: Framing) -> None:
        self._framing = framing

    def __call__(self, contents: Sequence[bytes | None]) -> list[Pixels | str]:
        """For each, its pixels or what is wrong with it."""
        with ThreadPoolExecutor(min(usable_cores(), _MAX_THREADS)) as pool:
            return list(pool.map(partial(_decoded, self._function), contents))

    @cached_property
    def _function(self) -> Any:
        function = tf.function(partial(decode, self._framing), autograph=False)
        return function.get_concrete_function(tf.TensorSpec([], tf.string))


def decode(framing: Framing, content: tf.Tensor) -> tf.Tensor:
    """To uint8, as [height, width, 3]."""
    with tf.device("CPU:0"):
        start = tf.strings.substr(content, 0, 2)
        kind = tf.where(start == b"\xff\xd8", 0, tf.where(start == b"\x89P", 1, 2))
        pixels = tf.switch_case(kind, [partial(each, content) for each in (_jpeg, _png, _other)])
        pixels = tf.ensure_shape(pixels, [None, None, 3])
        size = [framing.height, framing.width]
        fits = tf.reduce_all(tf.equal(tf.shape(pixels)[:2], size))
        pixels = tf.cond(fits, lambda: pixels, lambda: _resized(pixels, framing))
        return tf.ensure_shape(pixels, [*size, 3])


def _decoded(function: Any, content: bytes | None) -> Pixels | str:
    if fault := header_fault(content):
        return fault
    try:
        with tf.device("CPU:0"):
            return np.asarray(function(tf.constant(content)))
    except tf.errors.InvalidArgumentError:
        return "is damaged"


def _jpeg(content: tf.Tensor) -> tf.Tensor:
    pixels = tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE")
    return upright(pixels, after(tf.strings.substr(content, 0, _JPEG_HEADER_BYTES), JPEG_MARKER))


def _png(content: tf.Tensor) -> tf.Tensor:
    # Asked for four channels, TensorFlow makes a picture of under 8 bits nearly transparent.
    return upright(_as_rgb(tf.io.decode_png(content)), after(content, b"eXIf"))


def _other(content: tf.Tensor) -> tf.Tensor:
    """Of an animation, the first frame."""
    pixels = tf.raw_ops.DecodeImage(contents=content, expand_animations=False)
    colours = _as_rgb(tf.reshape(pixels, tf.shape(pixels)[-3:]))
    # In WebP, the chunk's size comes first, and then perhaps JPEG's marker.
    exif = tf.strings.substr(after(content, b"EXIF") + b"    ", 4, -1)
    is_marked = tf.strings.substr(exif, 0, len(JPEG_MARKER)) == JPEG_MARKER
    return upright(colours, tf.where(is_marked, after(exif, JPEG_MARKER), exif))


def _as_rgb(pixels: tf.Tensor) -> tf.Tensor:
    """What is transparent is laid on white."""

    def blended() -> tf.Tensor:
        ink, alpha = (
            tf.cast(255 - pixels[..., :-1], tf.uint16),
            tf.cast(pixels[..., -1:], tf.uint16),
        )
        return tf.cast(255 - (ink * alpha + 127) // 255, tf.uint8)

    opaque = tf.cond(tf.shape(pixels)[2] % 2 == 0, blended, lambda: pixels)
    return tf.cond(tf.shape(opaque)[2] == 1, lambda: tf.tile(opaque, [1, 1, 3]), lambda: opaque)


def _resized(pixels: tf.Tensor, framing: Framing) -> tf.Tensor:
    """As Pillow does: across, and then down, rounding after each. Only what is kept is computed."""
    own = tf.shape(pixels)[:2]
    whole = size = tf.constant([framing.height, framing.width])
    if framing.short_side:
        whole = own * framing.short_side // tf.reduce_min(own)
    scale, shift = tf.cast(whole / own, tf.float32), -tf.cast((whole - size) // 2, tf.float32)
    for axis in (1, 0):
        # The operation is several times as fast at shrinking the first axis.
        turned = tf.transpose(pixels, [1, 0, 2])
        resized = tf.raw_ops.ScaleAndTranslate(
            images=turned[None],
            size=[size[axis], tf.shape(turned)[1]],
            scale=[scale[axis], 1.0],
            translation=[shift[axis], 0.0],
            kernel_type=framing.kernel,
        )
        pixels = tf.saturate_cast(resized[0] + 0.5, tf.uint8)
    return pixels
