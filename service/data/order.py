"""Which rows each step trains on: a pure function of the seed and the step."""

from functools import lru_cache

import numpy as np

from service.data.examples import Examples, Indices
from service.data.shuffling import keys_of, permute

MAX_BATCHES_IN_POOL = 50
# With fewer pools, sorting would make nearly the same batches in every epoch.
MIN_POOLS = 4


class BatchOrder:
    """Steps count from 1. The last batch of an epoch may be short.

    To group by length, each pool of consecutive shuffled batches is sorted by length and cut into
    batches again, which are then shuffled.
    """

    def __init__(
        self, examples: Examples, batch_size: int, seed: int, shuffle: bool, group_by_length: bool
    ) -> None:
        self.examples, self._rows = examples, len(examples)
        self.batch_size = batch_size
        self.seed = seed
        self._shuffle = shuffle
        self._lengths = examples.lengths if shuffle and group_by_length else None
        self.steps_per_epoch = -(-self._rows // batch_size)
        pool_batches = min(MAX_BATCHES_IN_POOL, max(1, self.steps_per_epoch // MIN_POOLS))
        self._pool_rows = pool_batches * batch_size
        self._pool = lru_cache(maxsize=2)(self._grouped_pool)

    def indices(self, step: int) -> Indices:
        return self.span(step, 1)

    def span(self, first_step: int, count: int) -> Indices:
        """The rows of `count` consecutive steps, one after another, across epochs too."""
        start, stop = self.rows_before(first_step), self.rows_before(first_step + count)
        if self._lengths is not None:
            return self._grouped(start, stop)
        epochs, places = np.divmod(np.arange(start, stop, dtype=np.int64), self._rows)
        return permute(places, self._rows, keys_of(self.seed, epochs)) if self._shuffle else places

    def epoch_of(self, step: int) -> int:
        """From 1; 0 before the first step."""
        return -(-step // self.steps_per_epoch)

    def rows_before(self, step: int) -> int:
        epochs, batches = divmod(step - 1, self.steps_per_epoch)
        return epochs * self._rows + batches * self.batch_size

    def _grouped(self, start: int, stop: int) -> Indices:
        parts = [np.empty(0, np.int64)]
        while start < stop:
            epoch, place = divmod(start, self._rows)
            pool, offset = divmod(place, self._pool_rows)
            parts.append(self._pool(epoch, pool)[offset : offset + stop - start])
            start += len(parts[-1])
        return np.concatenate(parts)

    def _grouped_pool(self, epoch: int, pool: int) -> Indices:
        assert self._lengths is not None
        first = pool * self._pool_rows
        places = np.arange(first, min(first + self._pool_rows, self._rows), dtype=np.int64)
        rows = permute(places, self._rows, keys_of(self.seed, epoch))
        full_batches = len(rows) // self.batch_size
        whole, short_batch = np.split(rows, [full_batches * self.batch_size])
        by_length = whole[np.argsort(self._lengths[whole], kind="stable")]
        turns = np.argsort(keys_of(self.seed, epoch, pool, np.arange(full_batches)))
        batches = by_length.reshape(full_batches, self.batch_size)[turns]
        return np.concatenate([batches.ravel(), short_batch])
