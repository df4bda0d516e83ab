"""A variable, with the part that it takes in training."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

import keras
import tensorflow as tf

from service.optimizers.spec import OptimizerSpec
from service.protocol import Role, VariableRow

BLOCK_NUMBER = re.compile(r"(?:^|[/_])layer_(\d+)/")

Named = dict[str, tuple[keras.Variable, keras.Layer]]


@dataclass(frozen=True, eq=False)
class Weight:
    name: str
    variable: keras.Variable
    role: Role
    differentiated: bool
    """Whether it has a gradient: a frozen one does under `freeze.mode: zero_gradient`."""
    optimizer: OptimizerSpec | None = None
    """Of one that has a gradient."""
    group: int | None = None
    learning_rate_scale: float = 1
    first_step: int = 1
    """Above 1 for one that thaws."""
    decayed: bool = False
    adapted: bool = False
    """By LAMB's trust ratio."""
    sparse: bool = False
    """Whether a step's gradient touches only some of its rows."""
    is_batch_statistic: bool = False
    is_base: bool = False
    """Of the pretrained model under LoRA's adapters."""

    @property
    def tensor(self) -> tf.Variable:
        return self.variable._value

    @property
    def layer(self) -> str:
        """Its numbered block, or else the layer that owns it."""
        found = BLOCK_NUMBER.search(self.name)
        return self.name[: found.end() - 1] if found else self.name.rpartition("/")[0] or self.name

    @property
    def has_thawed(self) -> bool:
        return self.first_step > 1 and self.role != "frozen"

    def frozen(self, has_gradient: bool) -> Self:
        """As it is before `first_step`."""
        if has_gradient:
            return replace(self, role="frozen")
        return replace(self, role="frozen", differentiated=False, optimizer=None, decayed=False)

    @property
    def row(self) -> VariableRow:
        shape = list(self.variable.shape)
        learns = self.role in ("trained", "disconnected") or self.first_step > 1
        return VariableRow(
            name=self.name,
            shape=shape,
            dtype=self.variable.dtype,
            parameters=math.prod(shape),
            role=self.role,
            decayed=self.decayed,
            optimizer=self.optimizer.type if self.optimizer else None,
            group=self.group,
            learning_rate_scale=self.learning_rate_scale if learns or self.optimizer else None,
            first_step=self.first_step if learns else None,
        )


def is_kind_of(layer: keras.Layer, word: str) -> bool:
    """By the names of its classes, so that the layers of other libraries count."""
    return any(kind.__name__.endswith(word) for kind in type(layer).__mro__)
