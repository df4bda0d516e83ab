"""What the `optimizer` section has for every type."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, NamedTuple

from pydantic import BeforeValidator

from service.specs.base import Factor, NonNegative, Section
from service.specs.faults import Fault
from service.specs.patterns import Patterns


class WeightDecay(Section):
    rate: NonNegative
    exclude: Patterns | None = None
    """By default biases and the variables of normalisation layers; `[]` decays everything."""
    include: Patterns = []
    """Wins over `exclude`."""
    bias_corrected: bool = False
    """Scale the decay by Adam's bias correction."""

    def faults(self) -> Iterator[Fault]:
        if not self.rate:
            yield from self.without_effect("at rate 0", "exclude", "include", "bias_corrected")
        elif self.exclude == []:
            yield from self.without_effect("when nothing is excluded", "include")


def _from_rate(value: object) -> object:
    return value if isinstance(value, dict | WeightDecay) else {"rate": value}


Decay = Annotated[
    WeightDecay, BeforeValidator(_from_rate, json_schema_input_type=NonNegative | WeightDecay)
]


class VariableKind(NamedTuple):
    is_matrix: bool
    is_dense_kernel: bool
    is_in_block: bool


class OptimizerSpec(Section):
    implementation: ClassVar[str]
    """Its `Rule`, by name, so that checking a spec loads no TensorFlow."""
    corrects_bias: ClassVar[bool] = False
    takes: ClassVar[str] = "every variable"
    """For the message that it got none."""

    type: str
    weight_decay: Decay = WeightDecay(rate=0)
    """Decoupled from the gradient: a rate, or a rate with its exceptions."""
    layer_decay: Factor | None = None
    """Multiplies the rate once more for each numbered block down from the head."""

    @property
    def unadapted(self) -> Patterns | None:
        """The variables that a trust ratio leaves out; None for those that do not decay."""
        return None

    def patterns(self) -> dict[str, Patterns | None]:
        """By field. `match` names variables that it must not leave to another rule."""
        decay = self.weight_decay
        return {"weight_decay.exclude": decay.exclude, "weight_decay.include": decay.include}

    def assign(self, variables: Mapping[str, VariableKind]) -> dict[str, "OptimizerSpec"]:
        """The optimizer of each variable, as a rule may leave some to another."""
        return dict.fromkeys(variables, self)

    def faults(self) -> Iterator[Fault]:
        if self.weight_decay.bias_corrected and not self.corrects_bias:
            yield Fault("weight_decay.bias_corrected", "applies to adam and adamw only")
