from collections.abc import Mapping
from typing import Literal

from service.optimizers.adam.spec import AdamW
from service.optimizers.spec import OptimizerSpec, VariableKind
from service.specs.base import Fraction, Positive
from service.specs.patterns import Patterns, matching


class Muon(OptimizerSpec):
    implementation = "service.optimizers.muon.rule:MuonRule"
    takes = "the dense kernels in blocks named layer_N, or else the matrices that its match names"

    type: Literal["muon"]
    momentum: Fraction = 0.95
    match: Patterns = []
    """The matrices that Muon moves; by default the dense kernels in numbered blocks."""
    beta1: Fraction = 0.9
    """Like `beta2` and `epsilon`, for the other variables, which AdamW moves."""
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-7

    def patterns(self) -> dict[str, Patterns | None]:
        return super().patterns() | {"match": self.match}

    def assign(self, variables: Mapping[str, VariableKind]) -> dict[str, OptimizerSpec]:
        shared = {name: getattr(self, name) for name in AdamW.model_fields}
        adamw, named = AdamW(**shared | {"type": "adamw"}), matching(self.match, variables)

        def is_own(name: str, kind: VariableKind) -> bool:
            is_wanted = name in named if self.match else kind.is_dense_kernel and kind.is_in_block
            return is_wanted and kind.is_matrix

        return {name: self if is_own(name, kind) else adamw for name, kind in variables.items()}
