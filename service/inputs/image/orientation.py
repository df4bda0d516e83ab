"""Turning a picture as its EXIF data says, in operations that a SavedModel can hold."""

import tensorflow as tf

_EXIF_BYTES = 1 << 16
_ORIENTATION_TAG = 0x112
_ENTRY_BYTES = 12
JPEG_MARKER = b"Exif\0\0"


def after(content: tf.Tensor, marker: bytes) -> tf.Tensor:
    """Empty if the marker is not there."""
    return tf.strings.reduce_join(tf.strings.split(content, marker, maxsplit=1)[1:])


def upright(pixels: tf.Tensor, exif: tf.Tensor) -> tf.Tensor:
    """`exif` begins with a TIFF header, if the picture has one."""
    found = tf.cond(tf.strings.length(exif) > 0, lambda: _orientation(exif), lambda: 1)

    def is_among(*values: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(found, values))

    turned = tf.cond(is_among(5, 6, 7, 8), lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    axes = tf.where([is_among(3, 4, 7, 8), is_among(2, 3, 6, 7)])[:, 0]
    return tf.cond(tf.size(axes) > 0, lambda: tf.reverse(turned, axes), lambda: turned)


def _orientation(exif: tf.Tensor) -> tf.Tensor:
    octets = tf.cast(tf.io.decode_raw(exif, tf.uint8, fixed_length=_EXIF_BYTES), tf.int32)
    octets = tf.reshape(octets, [-1])
    is_little = tf.equal(octets[0], ord("I"))

    def short_at(place: tf.Tensor | int) -> tf.Tensor:
        place = tf.minimum(place, _EXIF_BYTES - 2)
        first, second = tf.gather(octets, place), tf.gather(octets, place + 1)
        return tf.where(is_little, second * 256 + first, first * 256 + second)

    directory = short_at(tf.where(is_little, 4, 6))
    entries = directory + 2 + _ENTRY_BYTES * tf.range(short_at(directory))
    is_it = tf.equal(short_at(entries), _ORIENTATION_TAG) & tf.equal(short_at(2), 42)
    return tf.reduce_max(tf.where(is_it, short_at(entries + 8), 1))
