"""How a group of columns becomes fields of a record, and then the arrays of a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from service.data.column_types import JobColumn
from service.data.columns import Selection
from service.data.description import LabelCount
from service.data.examples import Arrays
from service.data.files import Source
from service.data.framing import FindProcessor
from service.data.moments import Scaling
from service.data.overlap import overlap_warnings
from service.data.parent import Parent
from service.data.records import Field, Records, RecordWriter, Store
from service.data.split import hold_out_rows
from service.data.vocabulary import Dictionaries
from service.data.workspace import Splits, Stores, Workspace
from service.specs.data import Data

# The API does without the tokenizers' library.
if TYPE_CHECKING:
    from service.data.tokenizer import TextTokenizer

Description = TypeVar("Description")
Decode = Callable[[Store, Records], Arrays]


class Chunk(NamedTuple):
    """Consecutive rows of a file, and the records to fill for them."""

    source: Source
    cells: dict[str, pa.Array]
    records: Records
    writer: RecordWriter
    dictionaries: Dictionaries
    is_kept: NDArray[np.bool_]
    """A codec clears it for a row that it cannot read."""


class DataContext(NamedTuple):
    """What a job's codecs are made from."""

    workspace: Workspace
    data: Data
    selection: Selection
    tokenizer: "TextTokenizer | None"
    """Of a model that reads tokens."""
    keeps_arrays: bool
    """Whether the model is the user's own, and so gets arrays as they are."""
    parent: Parent | None
    find_processor: FindProcessor | None = None


class Statistics(BaseModel):
    """What the training rows show, by field."""

    scalings: dict[str, Scaling] = {}
    vocabularies: dict[str, list[str]] = {}
    counts: dict[str, dict[str, int]] = {}
    """Of the values in each vocabulary; for the target, by split."""
    aliases: dict[str, dict[str, str]] = {}
    """Other files' spellings of a vocabulary's values."""
    complete: list[str] = []
    """The categories that have a value in every training row."""
    label_weights: dict[str, float] = {}
    weighted_mean: list[float] | None = None
    """These two are of the target, in a job with `data.weight`."""
    warnings: list[str] = []


class Codec(ABC, Generic[Description]):
    columns: Sequence[JobColumn]
    fields: list[Field]
    count_tokens: Callable[[Records], NDArray[np.int32]] | None = None

    @property
    def settings(self) -> list[Any]:
        """All that `fill` depends on."""
        return [type(self).__name__, [[c.name, c.type, c.shape] for c in self.columns]]

    @property
    def fit_settings(self) -> object:
        """What else `fit` depends on."""
        return None

    @abstractmethod
    def fill(self, chunk: Chunk) -> None: ...

    def takes_empty_cells(self, source: Source) -> bool:
        """Of a target: whether an empty cell is a value, so that its row is not dropped."""
        return False

    def parsing_warnings(self, stores: Stores) -> list[str]:
        """May raise `InvalidData`."""
        return []

    def overlap_warnings(self, splits: Splits) -> list[str]:
        return overlap_warnings(splits, [name for name, *_ in self.fields])

    def hold_out(self, store: Store, fraction: float, seed: int) -> list[int]:
        """The validation rows. The target's codec is asked."""
        return hold_out_rows(len(store), fraction, seed)

    def fit(self, splits: Splits) -> Statistics:
        return Statistics()

    @abstractmethod
    def describe(self, statistics: Statistics) -> Description: ...

    @abstractmethod
    def decoder(self, description: Description) -> Decode: ...

    def inherit(self, own: Description, parent: Parent, rows: int) -> tuple[Description, list[str]]:
        """What the job uses in place of its `own`, which was fitted on `rows`; and warnings."""
        return own, []

    def label_counts(
        self, description: Description, statistics: Statistics
    ) -> list[LabelCount] | None:
        return None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
