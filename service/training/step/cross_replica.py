"""Making layers that look across rows see the real rows of all replicas, and no padding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import keras
import tensorflow as tf

from service.networks.network import walk_layers
from service.training.distribution.replicas import DataParallel
from service.training.model.overrides import Overrides
from service.training.model.weight import Weight

# Each replica is traced in a thread of its own.
_is_real: ContextVar[tf.Tensor] = ContextVar("is_real")


def learning_batch_norms(root: keras.Layer, weights: Sequence[Weight]) -> list[keras.Layer]:
    """Those that may normalise by the statistics of the batch."""
    frozen = {id(weight.variable) for weight in weights if not weight.differentiated}
    return [
        layer
        for _, layer in walk_layers(root)
        if isinstance(layer, keras.layers.BatchNormalization)
        and layer.trainable
        and not (layer.trainable_weights and frozen >= set(map(id, layer.trainable_weights)))
    ]


class CrossReplicaLayers:
    def __init__(
        self, root: keras.Layer, weights: Sequence[Weight], replicas: DataParallel
    ) -> None:
        self._layers, self._replicas = [layer for _, layer in walk_layers(root)], replicas
        norms = learning_batch_norms(root, weights)
        self.joins_replicas = bool(norms)
        self._overrides = Overrides(
            [(norm, "_moments", partial(self._moments, norm)) for norm in norms]
            + [
                (layer, "activity_regularizer", partial(_penalty, layer.activity_regularizer))
                for layer in self._layers
                if layer.activity_regularizer is not None
            ]
        )

    @contextmanager
    def masking(self, is_real: tf.Tensor) -> Iterator[None]:
        token = _is_real.set(is_real)
        with self._overrides:
            yield
        _is_real.reset(token)

    def _moments(
        self, norm: keras.Layer, inputs: tf.Tensor, mask: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Keras's `synchronized` ignores masks, and loses the variance of values far from 0."""
        axes, counts = norm._reduction_axes, _real_places(inputs)
        if mask is not None:
            counts &= tf.cast(mask, tf.bool)[..., None]

        def total(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(tf.where(counts, values, tf.zeros_like(values)), axes, True)

        sums, count = tf.unstack(self._sum(tf.stack([total(inputs), total(tf.ones_like(inputs))])))
        count = tf.maximum(tf.stop_gradient(count), 1)
        mean = sums / count
        variance = self._sum(total(tf.square(inputs - tf.stop_gradient(mean)))) / count
        return tf.squeeze(mean, axes), tf.squeeze(variance, axes)

    def _sum(self, values: tf.Tensor) -> tf.Tensor:
        # The other replicas are traced meanwhile, and add their losses to the same layers.
        own_losses = [list(layer._losses) for layer in self._layers]
        sums = self._replicas.sum(values)
        for layer, losses in zip(self._layers, own_losses, strict=True):
            layer._losses[:] = losses
        return sums


def _penalty(regularizer: Callable[[tf.Tensor], tf.Tensor], outputs: tf.Tensor) -> tf.Tensor:
    """Keras goes on to divide it by the number of rows, padding included."""
    penalty = regularizer(tf.where(_real_places(outputs), outputs, tf.zeros_like(outputs)))
    return tf.math.divide_no_nan(penalty, tf.reduce_mean(tf.cast(_is_real.get(), penalty.dtype)))


def _real_places(values: tf.Tensor) -> tf.Tensor:
    """A model may have reshaped each row into several."""
    is_real, length = _is_real.get(), tf.shape(values)[0]
    spread = tf.gather(is_real, tf.range(length) * tf.size(is_real) // length)
    return tf.reshape(spread, [-1] + [1] * (values.shape.rank - 1))
