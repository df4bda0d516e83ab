"""What the API knows of a type of model."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from service.inputs import INPUTS
from service.inputs.spec import InputSpec
from service.specs.base import Section
from service.specs.export_formats import SAVED_MODEL
from service.specs.faults import Fault
from service.specs.gradients import Freeze


class ModelSpec(Section):
    implementation: ClassVar[str]
    """Its `Builder`, by name, so that checking a spec loads no TensorFlow."""
    reads: ClassVar[tuple[str, ...]] = ("numbers",)
    """An input must give it one of these."""
    is_users_own: ClassVar[bool] = False
    """A Keras model that we did not build: it gets arrays as they are, and may not suit XLA."""
    has_small_steps: ClassVar[bool] = False
    """Whether calls into TensorFlow can cost more than its arithmetic."""
    learning_rate: ClassVar[float | None] = None
    """The default, in place of the schedule's own."""
    export_formats: ClassVar[tuple[str, ...]] = (SAVED_MODEL,)
    """Its `Builder` has the methods that they need."""

    type: str

    @classmethod
    def inputs(cls) -> list[InputSpec]:
        return [kind for kind in INPUTS.values() if kind.gives in cls.reads]

    @classmethod
    def data_fields(cls) -> list[str]:
        """Those that it takes, of the fields that not every model does."""
        own = ["data.inputs"] if cls.is_users_own else []
        return sorted({field for kind in cls.inputs() for field in kind.fields}.union(own))

    @classmethod
    def default_rate(cls, model: Mapping[str, Any]) -> float | None:
        """For the section as it was written."""
        return cls.learning_rate

    @classmethod
    def export_formats_of(cls, model: Mapping[str, Any]) -> tuple[str, ...]:
        """For the section as it is stored."""
        return cls.export_formats

    @property
    def has_base(self) -> bool:
        """Whether its checkpoints leave out weights, which are then read from `repository`."""
        return False

    def files(self) -> dict[str, str]:
        """By field: the user's files that it names."""
        return {}

    def repository(self) -> tuple[str, str] | None:
        """The field and its value, where one names a Hugging Face id or a folder."""
        return None

    def freeze_faults(self, freeze: Freeze) -> Iterator[Fault]:
        """What can be told before the network is built."""
        yield from ()


def too_few_blocks(freeze: Freeze, blocks: int) -> Iterator[Fault]:
    if freeze.layers > blocks:
        yield Fault("freeze.layers", f"the model has only {blocks} numbered blocks")
