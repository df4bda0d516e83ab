from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import tensorflow as tf

from service.data.examples import TARGET
from service.data.row_schema import RowSchema
from service.inputs.input import Input, Signature
from service.networks.builder import Builder
from service.networks.network import Network
from service.specs.gradients import Freeze
from service.tasks.task import Task
from service.training.model.freezing import NEVER, FrozenStatistics
from service.training.model.weight import Weight
from trainop.plugins import Plugin


@dataclass(frozen=True)
class TrainableModel:
    """A network, with what comes before and after it. It knows nothing of the data's rows."""

    input_kind: str
    input: Input
    network: Network
    task: Task
    weights: list[Weight]
    builder: Builder
    schema: RowSchema | None = None
    frozen_statistics: Sequence[FrozenStatistics] = ()

    @property
    def plugin(self) -> Plugin:
        return self.builder.plugin

    @property
    def tensors(self) -> dict[str, tf.Variable]:
        """Those that a checkpoint holds."""
        return {weight.name: weight.tensor for weight in self.weights if not weight.is_base}

    @property
    def fillers(self) -> Mapping[str, int]:
        """For rows that vary in length: what pads each array of a batch."""
        filler = self.task.target_filler
        return self.input.fillers if filler is None else {**self.input.fillers, TARGET: filler}

    @property
    def thaw_steps(self) -> list[int]:
        """Those in which something learns that did not in the step before."""
        firsts = {each.first_step for each in self.frozen_statistics}
        firsts |= {each.first_step for each in self.weights}
        return sorted(int(step) for step in firsts if 1 < step < NEVER)

    def at_step(self, step: int, freeze: Freeze) -> Self:
        """With the roles of that step. `weights` itself has those after the last thaw."""
        has_gradient = freeze.mode == "zero_gradient"
        weights = [
            w.frozen(has_gradient) if w.first_step > max(step, 1) else w for w in self.weights
        ]
        return replace(self, weights=weights)

    def signatures(self) -> dict[str, Signature]:
        return self.input.signatures(self.network.root if self.builder.spec.is_users_own else None)
