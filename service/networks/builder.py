"""From the `model` section to a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import keras
from numpy.typing import NDArray
from pydantic import BaseModel

from service.data.files import Source
from service.data.framing import DEFAULT_SIZE, Framing, Processor
from service.data.hub import ModelFolder
from service.data.tokenizer import TextTokenizer
from service.networks.network import Head, Network
from service.specs.export_formats import SAVED_MODEL
from trainop.plugins import Plugin

BASE_FILE = "base.json"


class ModelOrigin(NamedTuple):
    """The job's files and the hub, or else what a checkpoint has `stored` of them."""

    files: Mapping[str, list[Source]] = {}
    revision: str | None = None
    stored: Mapping[str, bytes] | None = None
    report_status: Callable[[str], None] = lambda _: None
    is_legacy: bool = False
    """Read the model as version 0.1.0 did, for a job that began under that version."""
    date: str | None = None
    """Of the job's first attempt, if its chat template has asked for it."""
    fetched: ModelFolder | None = None
    """A pretrained model's files, but for its weights."""


class BaseWeights(BaseModel):
    """Which pretrained weights a checkpoint's adapters belong to, and how they are added."""

    name: str
    revision: str | None
    sha256: str
    """Of the hashes of its files of weights."""
    type: str
    scale: float


class Translation(NamedTuple):
    values: dict[str, NDArray[Any]]
    """By variable name."""
    warnings: list[str]


class Builder(ABC):
    """Made before the data is read, so that a model which will be refused is refused early."""

    plugin = Plugin()
    tokenizer: TextTokenizer | None = None
    revision: str | None = None
    """The hub's commit."""
    base: BaseWeights | None = None
    """Known once it has built a network that has a base."""

    def __init__(self, spec: Any, origin: ModelOrigin) -> None:
        self.spec, self.origin = spec, origin

    @abstractmethod
    def build(self, given: Any, head: Head) -> Network:
        """`given` is an `Input` that gives what the model reads.

        From stored files, the weights are left for the checkpoint to fill.
        """

    def find_processor(self, size: int | None) -> Processor:
        """For a job on pictures, with its `data.image_size`. Raises `InvalidSpec`."""
        return Processor(Framing(size or DEFAULT_SIZE, size or DEFAULT_SIZE))

    def files_to_store(self) -> Mapping[str, bytes]:
        """What a checkpoint needs, beside its weights, to build the network again."""
        return {}

    def changes_since(self, stored: Mapping[str, bytes], then: Any, now: Any) -> Iterator[str]:
        """What gives a checkpoint's weights another meaning. `then` and `now` are `Input`s."""
        return iter(())

    def keras_model(self, trained: Network, given: Any, head: Head) -> keras.Model:
        """For the export format `keras`: a model that Keras can save, with the trained weights."""
        raise NotImplementedError

    def save_pretrained(
        self, folder: Path, trained: Network, given: Any, head: Head
    ) -> dict[str, Any]:
        """For the export format `transformers`. Returns entries for the manifest."""
        raise NotImplementedError

    def load_pretrained(self, folder: Path, given: Any, head: Head) -> Network | None:
        """Reads such a folder afresh, if memory has room for a second model."""
        raise NotImplementedError

    def save_adapters(
        self, folder: Path, trained: Network, given: Any, head: Head
    ) -> dict[str, Any]:
        """For the export format `peft`. Returns entries for the manifest."""
        raise NotImplementedError

    def translate(self, path: Path, network: Network, head: Head) -> Translation | None:
        """Of a file of weights that has another library's names. Raises `InvalidSpec`."""
        return None

    def final_formats(self, network: Network) -> list[str]:
        """A job ends with an export in the first of these that fits it."""
        return [SAVED_MODEL]

    def products(self, width: int) -> float:
        """The multiplications for a row of that many values, if they may be few."""
        return math.inf

    def encoder_width(self) -> int:
        """0 unless the network is a transformer's encoder, whose rows can be computed apart."""
        return 0
