from typing import Literal

from service.optimizers.spec import OptimizerSpec
from service.specs.base import Fraction, Positive
from service.specs.patterns import Patterns


class Lamb(OptimizerSpec):
    implementation = "service.optimizers.lamb.rule:LambRule"

    type: Literal["lamb"]
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-6
    exclude_from_adaptation: Patterns | None = None
    """By default the variables that `weight_decay` leaves out."""

    @property
    def unadapted(self) -> Patterns | None:
        return self.exclude_from_adaptation

    def patterns(self) -> dict[str, Patterns | None]:
        return super().patterns() | {"exclude_from_adaptation": self.exclude_from_adaptation}
