"""Steps of a transformer, written to make few passes over their arrays.

Without XLA each operation is a pass. Automatic differentiation takes about twice as many.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

Differentiated = tuple[tf.Tensor, Callable[[tf.Tensor], Any]]
Formula = Callable[..., Differentiated]
"""Gives its result, and the function from that result's gradient to those of its inputs."""

_ACTIVATIONS = {
    # oneDNN computes this one within the product before it, where no gradient needs that product.
    "gelu": tf.nn.gelu,
    "gelu_tanh": partial(keras.activations.gelu, approximate=True),
    "relu": keras.activations.relu,
    "silu": keras.activations.silu,
}


def apply(formula: Formula, *inputs: tf.Tensor, training: bool) -> tf.Tensor:
    """Outside training it leaves the gradient out, as an export would have to store it."""

    def unrecorded(*given: tf.Tensor) -> Differentiated:
        # Or an eager tape would hold every array that the formula makes on its way.
        with record.stop_recording():
            return formula(*given)

    return tf.custom_gradient(unrecorded)(*inputs) if training else formula(*inputs)[0]


def is_compiled() -> bool:
    """Whether what is being traced is for XLA."""
    return bool(GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph()))


def gelu(inputs: tf.Tensor) -> Differentiated:
    scaled = inputs * math.sqrt(0.5)
    share = tf.math.erf(scaled) * 0.5 + 0.5

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        return (tf.exp(-tf.square(scaled)) * scaled * math.pi**-0.5 + share) * upstream

    return inputs * share, gradient


def activate(name: str, inputs: tf.Tensor, training: bool) -> tf.Tensor:
    if name == "gelu" and training and record.should_record_backprop([inputs]):
        return apply(gelu, inputs, training=True)
    return _ACTIVATIONS[name](inputs)


def softmax(penalty: tf.Tensor) -> Formula:
    """Computed in float32. Its gradient keeps only the result, in the scores' own type."""

    def normalize(scores: tf.Tensor) -> Differentiated:
        shares = tf.cast(tf.nn.softmax(tf.cast(scores, tf.float32) + penalty), scores.dtype)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return (upstream - tf.reduce_sum(upstream * shares, -1, keepdims=True)) * shares

        return shares, gradient

    return normalize


def attention(penalty: tf.Tensor) -> Formula:
    """Keeps no probabilities for its gradient, as they grow with the square of a row's length."""

    def attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> Differentiated:
        mixed = attention_shares(queries, keys, penalty, training=False) @ values

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([upstream]):
                shares = attention_shares(queries, keys, penalty, training=False)
            mean = tf.reduce_sum(upstream * mixed, -1, keepdims=True)
            of_scores = (tf.matmul(upstream, values, transpose_b=True) - mean) * shares
            of_keys = tf.matmul(of_scores, queries, transpose_a=True)
            return of_scores @ keys, of_keys, tf.matmul(shares, upstream, transpose_a=True)

        return mixed, gradient

    return attend


def attention_shares(
    queries: tf.Tensor, keys: tf.Tensor, penalty: tf.Tensor, training: bool
) -> tf.Tensor:
    """The queries of the heads that share a key head follow each other along the third axis."""
    scores = tf.matmul(queries, keys, transpose_b=True)
    rows, _, asking, seen = tf.unstack(tf.shape(penalty))
    heads = keys.shape[1] * tf.shape(queries)[2] // tf.maximum(asking, 1)
    by_head = tf.reshape(scores, [rows, heads, asking, seen])
    return tf.reshape(apply(softmax(penalty), by_head, training=training), tf.shape(scores))


def swiglu(gate: tf.Tensor, linear: tf.Tensor) -> Differentiated:
    share = tf.sigmoid(gate)
    opening = gate * share
    gated = opening * linear

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return ((linear - gated) * share + gated) * upstream, opening * upstream

    return gated, gradient


def frozen_product(kernel: tf.Tensor) -> Formula:
    """With a kernel of another type, whose cast exists only while it is used."""

    def times_kernel(rows: tf.Tensor, transpose: bool) -> tf.Tensor:
        with tf.control_dependencies([rows]):
            return tf.matmul(rows, tf.cast(kernel, rows.dtype), transpose_b=transpose)

    def multiply(rows: tf.Tensor) -> Differentiated:
        return times_kernel(rows, False), lambda upstream: times_kernel(upstream, True)

    return multiply


def rms_norm(epsilon: float) -> Formula:
    def normalize(rows: tf.Tensor, gamma: tf.Tensor) -> Differentiated:
        inverse = tf.math.rsqrt(tf.reduce_mean(tf.square(rows), 1, keepdims=True) + epsilon)
        standard = rows * inverse

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scaled = upstream * gamma
            along = tf.reduce_mean(scaled * standard, 1, keepdims=True)
            return (scaled - standard * along) * inverse, tf.reduce_sum(upstream * standard, 0)

        return standard * gamma, gradient

    return normalize


def layer_norm(epsilon: float) -> Formula:
    def normalize(rows: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor) -> Differentiated:
        centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
        inverse = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + epsilon)
        standard = centred * inverse

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            along, averaging = upstream * standard, gamma[:, None] / rows.shape[1]
            free = upstream * gamma - upstream @ averaging - standard * (along @ averaging)
            return free * inverse, tf.reduce_sum(along, 0), tf.reduce_sum(upstream, 0)

        return tf.nn.bias_add(standard * gamma, beta), gradient

    return normalize
