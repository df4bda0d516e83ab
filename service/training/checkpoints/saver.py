"""Writing checkpoints behind the training."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from service.devices.cpu import usable_cores
from service.training.checkpoints.format import Values, Variables

# A smaller checkpoint is written at once: it takes no longer than a block of steps.
MIN_BYTES_BEHIND = 16 * 2**20
MAX_COPIERS = 8


class HostCopy:
    """Keeps its arrays from one copy to the next, as fresh pages take ten times as long to fill."""

    def __init__(self) -> None:
        self.values: Values = {}

    @property
    def size(self) -> int:
        return sum(each.nbytes for each in self.values.values())

    def renew(self, variables: Variables) -> set[str]:
        """Returns the names of those that are not finite."""
        kept = self.values
        self.values = {
            name: kept[name] if name in kept else np.empty(each.shape, each.dtype.as_numpy_dtype)
            for name, each in variables.items()
        }
        with ThreadPoolExecutor(min(usable_cores(), MAX_COPIERS)) as pool:
            over = map if self.size < MIN_BYTES_BEHIND else pool.map
            is_finite = dict(zip(self.values, over(self._copy, variables.items()), strict=True))
        return {name for name in is_finite if not is_finite[name]}

    def _copy(self, named: tuple[str, tf.Variable]) -> bool:
        name, variable = named
        array = self.values[name]
        # `numpy()` would make a copy of its own.
        np.copyto(array, np.asarray(variable.read_value()))
        # One quick pass settles it, unless a sum is too large.
        with np.errstate(all="ignore"):
            if array.dtype == np.float32 and np.isfinite(np.einsum("i->", array.ravel())):
                return True
        return bool(np.isfinite(array).all())


class Saver:
    """One write at a time, so that memory holds at most one copy of the state."""

    def __init__(self) -> None:
        self._copies = defaultdict[str, HostCopy](HostCopy)
        self._thread = ThreadPoolExecutor(1, "saver")
        self._write: Future[object] | None = None

    @property
    def size(self) -> int:
        return sum(each.size for each in self._copies.values())

    def copy(self, files: Mapping[str, Variables]) -> dict[str, set[str]]:
        """Returns, by file, those that are not finite."""
        self.wait()
        return {name: self._copies[name].renew(variables) for name, variables in files.items()}

    def start(self, write: Callable[[dict[str, Values]], object]) -> None:
        """Has the latest copy written."""
        files = {name: each.values for name, each in self._copies.items()}
        self._write = self._thread.submit(write, files)
        if self.size < MIN_BYTES_BEHIND:
            self.wait()

    def check(self) -> None:
        """Raises what a write has failed with."""
        if self._write and self._write.done():
            self.wait()

    def wait(self) -> None:
        """Until the latest is written and reported."""
        write, self._write = self._write, None
        if write:
            write.result()

    def close(self) -> None:
        """Waits, and leaves the memory to the export."""
        self._copies.clear()
        self._thread.shutdown()
        self.wait()
