from typing import Literal

from service.optimizers.spec import OptimizerSpec
from service.specs.base import Fraction


class Lion(OptimizerSpec):
    implementation = "service.optimizers.lion.rule:LionRule"

    type: Literal["lion"]
    beta1: Fraction = 0.9
    beta2: Fraction = 0.99
