"""The batches of coming steps, which a thread prepares while the device runs those before."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from service.data.examples import Arrays
from service.data.order import BatchOrder
from service.training.runner.feeds import BatchSpec, Feed

BUFFER_BYTES = 4 * 2**20
MAX_BLOCK_STEPS = 128
BLOCKS_READ_AT_ONCE = 8
# Where the steps run on the same cores, a quicker read is not worth waking a thread.
MIN_SECONDS_FOR_THREAD = 0.001


class Chunk(NamedTuple):
    """Consecutive steps that one call can take, and how long they took to read."""

    steps: range
    arrays: Arrays
    signature: BatchSpec
    seconds: float


NO_CHUNK = Chunk(range(0), {}, (), 0)


class ReadAhead:
    """Holds the chunk in use and the next. A batch follows from its step, so none goes stale."""

    def __init__(self, order: BatchOrder, feed: Feed, *, padded: bool, on_cpu: bool) -> None:
        """If `padded`, a block can be taken at the full `capacity` however few steps it has."""
        self._examples, self._order = order.examples, order
        self._batch_size = min(order.batch_size, len(self._examples))
        self._feed, self._padded, self._on_cpu = feed, padded, on_cpu
        # On a CPU, such a step outlasts the call, and a loop around it may round differently.
        self.capacity = 1 if feed.has_long_steps and on_cpu else self._steps_that_fit()
        """The most steps in a block."""
        self._reader = ThreadPoolExecutor(1, "reader")
        self._chunk = NO_CHUNK
        self._next: Future[Chunk] | None = None

    def longest_from(self, first: int) -> int:
        return min(self._chunk_with(first, first).steps.stop - first, self.capacity)

    def take(self, first: int, count: int, length: int) -> tuple[Arrays, BatchSpec]:
        """Of the `length` batches, the first `count` are those of the steps from `first`."""
        chunk = self._chunk_with(first, first + count - 1)
        start = first - chunk.steps.start
        block = {key: array[start : start + length] for key, array in chunk.arrays.items()}
        return block, chunk.signature

    def start_next(self) -> None:
        """Call it just before the device starts, as the reader competes for the GIL."""
        is_quick = self._on_cpu and self._chunk.seconds < MIN_SECONDS_FOR_THREAD
        if not (self._next or is_quick):
            self._next = self._reader.submit(self._read, self._chunk.steps.stop)

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
        self._chunk, self._next = NO_CHUNK, None

    def _chunk_with(self, first: int, last: int) -> Chunk:
        """What a read has failed with is raised only once a step needs that read."""
        if first not in self._chunk.steps or last not in self._chunk.steps:
            following, self._next = self._next, None
            if following and first == self._chunk.steps.stop:
                self._chunk = following.result()
            else:
                self._chunk = self._read(first)
        return self._chunk

    def _steps_that_fit(self) -> int:
        lengths = self._examples.lengths
        longest = np.array([0 if lengths is None else lengths.argmax()])
        row_bytes = sum(array.nbytes for array in self._examples.take(longest).values())
        return min(max(BUFFER_BYTES // (self._batch_size * row_bytes), 1), MAX_BLOCK_STEPS)

    def _steps_with_as_many_rows(self, first: int, most: int) -> int:
        """An epoch's short batch has another shape, and so a block of its own."""
        if len(self._examples) % self._batch_size == 0:
            return most
        full_batches_left = -first % self._order.steps_per_epoch
        return min(max(full_batches_left, 1), most)

    def _read(self, first: int) -> Chunk:
        began, is_table = time.monotonic(), not self._feed.fillers
        reads_several = is_table and self.capacity == MAX_BLOCK_STEPS and self._chunk.steps
        blocks = BLOCKS_READ_AT_ONCE if reads_several else 1
        count = self._steps_with_as_many_rows(first, blocks * self.capacity)
        indices = self._order.span(first, count).reshape(count, -1)
        arrays = (self._feed.take_steps if self.capacity > 1 else self._feed.take)(indices, first)
        steps = range(first, first + len(next(iter(arrays.values()))))
        if self._padded and self.capacity > 1:
            arrays = {
                key: np.concatenate([each, np.zeros((self.capacity, *each.shape[1:]), each.dtype)])
                for key, each in arrays.items()
            }
        return Chunk(steps, arrays, self._feed.signature(arrays), time.monotonic() - began)
