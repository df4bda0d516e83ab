"""A convolution with its batch norm, written for few passes over their arrays."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from service.networks.transformer import formulas

# From here on, oneDNN spends more on rearranging a kernel and its gradient than a product loses.
MIN_CHANNELS_FOR_PRODUCTS = 512


class Unit(keras.Layer):
    def __init__(self, inputs: int, outputs: int, side: int, stride: int, name: str) -> None:
        super().__init__(name=name)
        self.convolution = Convolution([side, side, inputs, outputs], stride)
        self.normalization = FoldedBatchNormalization(outputs)
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        return self.normalization(inputs, convolve=self.convolution.apply, training=training)


class Convolution(keras.Layer):
    def __init__(self, shape: list[int], stride: int) -> None:
        super().__init__(name="convolution")
        self.kernel = self.add_weight(shape, "zeros", name="kernel", autocast=False)
        self.stride, self.built = stride, True

    def apply(self, inputs: tf.Tensor, scale: tf.Tensor | None) -> tf.Tensor:
        """`scale` multiplies each output channel, and is None while the unit learns."""
        kernel = tf.convert_to_tensor(self.kernel)
        kernel = tf.cast(kernel if scale is None else kernel * scale, inputs.dtype)
        is_wide = kernel.shape[2] >= MIN_CHANNELS_FOR_PRODUCTS
        convolve = by_products if scale is None and is_wide and _runs_on_onednn() else convolved
        return convolve(inputs, kernel, self.stride)


class FoldedBatchNormalization(keras.layers.BatchNormalization):
    """With fixed statistics it goes into the kernel, and so makes no pass over the activations."""

    def __init__(self, channels: int) -> None:
        super().__init__(momentum=0.9, epsilon=1e-5, name="normalization")
        self.build((None, None, None, channels))
        self.input_spec = None

    def call(
        self, inputs: tf.Tensor, convolve: Callable[..., tf.Tensor], training: bool
    ) -> tf.Tensor:
        if training:
            return super().call(convolve(inputs, None), training=True)
        scale = self.gamma * tf.math.rsqrt(self.moving_variance + self.epsilon)
        offset = self.beta - self.moving_mean * scale
        return tf.nn.bias_add(convolve(inputs, scale), tf.cast(offset, inputs.dtype))

    def _moments(self, inputs: tf.Tensor, mask: None) -> list[tf.Tensor]:
        rows = tf.reshape(inputs, [-1, inputs.shape[-1]])
        return list(tf.unstack(formulas.apply(moments, rows, training=True)))


def moments(rows: tf.Tensor) -> formulas.Differentiated:
    """Each column's mean, and below it its variance."""
    centred = rows - (mean := tf.reduce_mean(rows, 0))

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        of_mean, of_variance = tf.unstack(upstream / tf.cast(tf.shape(rows)[0], rows.dtype))
        return tf.nn.bias_add(centred * (2 * of_variance), of_mean)

    return tf.stack([mean, tf.reduce_mean(tf.square(centred), 0)]), gradient


def convolved(inputs: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    if stride == 1:
        return tf.nn.conv2d(inputs, kernel, 1, "SAME")
    # PyTorch pads both sides alike, and SAME with a stride does not.
    return tf.nn.conv2d(padded(inputs, kernel.shape[0] // 2), kernel, stride, "VALID")


def by_products(inputs: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    """As `convolved`. A kernel of one pixel is a matrix, and any kernel's gradient is a product."""
    side, _, channels, outputs = kernel.shape
    if side == 1:
        rows = _patches(inputs, 1, stride) @ tf.reshape(kernel, [channels, outputs])
        return tf.reshape(rows, [-1, *(-(-size // stride) for size in inputs.shape[1:3]), outputs])

    def convolve(values: tf.Tensor, kernel: tf.Tensor) -> formulas.Differentiated:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(values)
                again = convolved(values, kernel, stride)
            rows = tf.reshape(upstream, [-1, outputs])
            of_kernel = tf.matmul(_patches(values, side, stride), rows, transpose_a=True)
            return tape.gradient(again, values, upstream), tf.reshape(of_kernel, kernel.shape)

        return convolved(values, kernel, stride), gradient

    return formulas.apply(convolve, inputs, kernel, training=True)


def _runs_on_onednn() -> bool:
    return not (formulas.is_compiled() or tf.config.get_visible_devices("GPU"))


def _patches(values: tf.Tensor, side: int, stride: int) -> tf.Tensor:
    """A row for each place of the kernel, with all that it covers."""
    if side > 1 or stride > 1:
        _, height, width, channels = (values := padded(values, side // 2)).shape
        windows = sliding_window_view(np.arange(height * width).reshape(height, -1), (side, side))
        pixels = tf.reshape(values, [-1, height * width, channels])
        values = tf.gather(pixels, windows[::stride, ::stride].ravel(), axis=1)
    return tf.reshape(values, [-1, side * side * values.shape[-1]])


def padded(values: tf.Tensor, by: int) -> tf.Tensor:
    return tf.pad(values, [[0, 0], [by, by], [by, by], [0, 0]]) if by else values
