"""How a decoder's tokens lie in the one matrix that its dense layers get, and what each sees."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.networks.transformer.architecture import Architecture, Rotary
from service.networks.transformer.formulas import is_compiled


class Layout:
    """Every place of the batch, padding included. Attention alone works row by row."""

    def __init__(
        self,
        architecture: Architecture,
        token_ids: tf.Tensor,
        is_visible: tf.Tensor,
        first_position: tf.Tensor | int = 0,
    ) -> None:
        """`is_visible` is [rows, keys], and begins with the tokens before `first_position`."""
        self.rows, self.length = tf.unstack(tf.shape(token_ids))
        places = first_position + tf.range(self.length)
        self.token_ids = self.flat(token_ids)
        self.positions = self.flat(tf.broadcast_to(places, tf.shape(token_ids)))
        distances = places[:, None] - tf.range(tf.shape(is_visible)[1])
        distances = distances if architecture.is_causal else tf.abs(distances)
        self.penalties = {
            window: _penalty(distances, is_visible, window)
            for window in dict.fromkeys(architecture.windows or [None])
        }
        """By a block's window: what is added to its scores, [rows, 1, queries, keys]."""
        if rotary := architecture.rotary:
            speeds = frequencies(rotary, architecture.head_width)
            angles = tf.cast(self.positions, tf.float32)[:, None] * np.tile(speeds, 2)
            signs = np.repeat(np.array([-1, 1], np.float32), len(speeds))
            self._cosines, self._sines = tf.cos(angles)[:, None], (tf.sin(angles) * signs)[:, None]

    def flat(self, by_row: tf.Tensor) -> tf.Tensor:
        """From [rows, length, ...] to [tokens, ...]."""
        return tf.reshape(by_row, [-1, *by_row.shape[2:]])

    def by_row(self, flat: tf.Tensor) -> tf.Tensor:
        return tf.reshape(flat, [self.rows, self.length, *flat.shape[1:]])

    def at(self, flat: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """`places` count through the batch, row after row."""
        return tf.gather(flat, places)

    def rotated(self, heads: tf.Tensor) -> tf.Tensor:
        """Takes [tokens, heads, width]. Each value turns with its twin in the other half."""
        first, second = tf.split(heads, 2, axis=-1)
        cosines, sines = (tf.cast(each, heads.dtype) for each in (self._cosines, self._sines))
        return heads * cosines + tf.concat([second, first], -1) * sines

    def with_earlier(self, keys: tf.Tensor, values: tf.Tensor) -> Sequence[tf.Tensor]:
        """Called once by each block, in their order."""
        return keys, values


class PackedLayout(Layout):
    """Only the tokens that are needed. A row still sees no other, as attention unpacks them.

    Where a row begins as the first one does, such as with a system prompt, it takes those tokens'
    states from there.
    """

    def __init__(
        self, architecture: Architecture, token_ids: tf.Tensor, is_needed: tf.Tensor
    ) -> None:
        is_alike = tf.equal(token_ids, token_ids[:1]) & is_needed & is_needed[:1]
        is_shared = tf.equal(tf.cumsum(tf.cast(~is_alike, tf.int32), axis=1), 0)
        is_shared &= tf.range(tf.shape(token_ids)[0])[:, None] > 0
        is_own = tf.reshape(is_needed & ~is_shared, [-1])
        self._owners = tf.where(is_own)[:, 0]
        # A place that is not needed points at some token, and no other place sees it.
        counts = tf.maximum(tf.cumsum(tf.cast(is_own, tf.int32)) - 1, 0)
        counts = tf.reshape(counts, tf.shape(token_ids))
        self._sources = tf.where(is_shared, counts[:1], counts)
        super().__init__(architecture, token_ids, is_needed)

    def flat(self, by_row: tf.Tensor) -> tf.Tensor:
        return tf.gather(super().flat(by_row), self._owners)

    def by_row(self, flat: tf.Tensor) -> tf.Tensor:
        return tf.gather(flat, self._sources)

    def at(self, flat: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return tf.gather(flat, tf.gather(tf.reshape(self._sources, [-1]), places))


class CachedLayout(Layout):
    """The next tokens of one row, after those whose keys and values are in `cache`."""

    def __init__(
        self, architecture: Architecture, token_ids: tf.Tensor, cache: Sequence[tf.Tensor]
    ) -> None:
        known = tf.shape(cache[0])[2]
        is_visible = tf.ones([1, known + tf.size(token_ids)], tf.bool)
        super().__init__(architecture, token_ids[None], is_visible, known)
        self._earlier = iter(cache)
        self.cache: list[tf.Tensor] = []
        """Each block's keys and values, with those of these tokens."""

    def with_earlier(self, keys: tf.Tensor, values: tf.Tensor) -> Sequence[tf.Tensor]:
        self.cache += [tf.concat([next(self._earlier), new], 2) for new in (keys, values)]
        return self.cache[-2:]


def has_static_shapes(token_ids: tf.Tensor) -> bool:
    """XLA must know each size beforehand, and so must the estimate of memory."""
    return token_ids.shape.is_fully_defined() or is_compiled()


def packed_if_possible(
    architecture: Architecture, token_ids: tf.Tensor, is_needed: tf.Tensor
) -> Layout:
    kind = Layout if has_static_shapes(token_ids) else PackedLayout
    return kind(architecture, token_ids, is_needed)


def frequencies(rotary: Rotary, width: int) -> NDArray[np.float32]:
    """In radians for each position."""
    plain = float(rotary.theta) ** -(np.arange(0, width, 2) / width)
    kept = np.zeros_like(plain)
    if rotary.turns:
        kept = np.interp(plain * rotary.positions / (2 * math.pi), rotary.turns, [0, 1])
    return np.asarray(plain * (kept + (1 - kept) / rotary.factor), np.float32)


def _penalty(distances: tf.Tensor, is_visible: tf.Tensor, window: int | None) -> tf.Tensor:
    """In float32 it cannot overflow, so even a row of padding alone stays finite."""
    is_near = (distances >= 0) & (distances < window) if window else distances >= 0
    return tf.where(is_near & is_visible[:, None, None], 0.0, -1e9)
