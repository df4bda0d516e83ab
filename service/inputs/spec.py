"""What the API knows of a kind of input."""

from abc import ABC, abstractmethod

from service.data.column_types import JobColumn
from service.data.columns import ColumnFinder
from service.data.files import Column
from service.specs.data import Data


class InputSpec(ABC):
    name: str
    gives: str
    """What a model must read to take it: `numbers`, `tokens` or `pixels`."""
    fields: tuple[str, ...]
    """Those that a job may set because it has this input."""
    codec: str
    """Its `Codec`, by name, so that checking a spec loads neither Arrow nor TensorFlow."""
    implementation: str
    """Its `Input`, by name."""
    quick_bytes = 64 << 20
    """How much a plan reads whole."""

    @abstractmethod
    def select(
        self, finder: ColumnFinder, data: Data, target: Column | None, keeps_arrays: bool
    ) -> list[JobColumn] | None:
        """The columns that the model reads, or None if they make another kind of input."""
