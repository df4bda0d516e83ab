"""What sets one family of pretrained models apart from the others."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from service.data.examples import Floats
from service.networks.transformer.architecture import Architecture, Config

# Variants that keep a family's weights but compute something else with them.
PLAIN_ATTENTION: Config = {
    "position_embedding_type": "absolute",
    "add_cross_attention": False,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}
_ENDINGS = {
    "bias": ".bias",
    "beta": ".bias",
    "moving_mean": ".running_mean",
    "moving_variance": ".running_var",
    "values": "",
}
_NAME = re.compile(r"(?:layer_(?P<block>\d+)/)?(?P<layer>.+)/(?P<variable>\w+)")


class Place(NamedTuple):
    """Where a variable lies among the weights as transformers names them."""

    key: str
    is_transposed: bool
    part: int = 0
    parts: int = 1
    """How many variables lie side by side in that tensor."""

    @property
    def module(self) -> str:
        return self.key.rpartition(".")[0]

    def to_ours(self, array: Floats) -> Floats:
        """PyTorch's convolutions are [outputs, inputs, height, width]."""
        if not self.is_transposed:
            return array
        return array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T

    def to_theirs(self, array: Floats) -> Floats:
        is_convolution = self.is_transposed and array.ndim == 4
        return array.transpose(3, 2, 0, 1) if is_convolution else self.to_ours(array)


@dataclass(frozen=True, kw_only=True)
class Naming:
    """What transformers calls a family's classes and weights."""

    class_name: str
    """How the names of its classes in transformers begin."""
    prefixes: tuple[str, ...]
    """What may stand before the names of the body's weights. An export writes the first."""
    modules: dict[str, str]
    """By our name of each layer, without its block. Layers that share a module are fused."""
    classifier: str
    pooler: str | None = None
    """With the prefix, if it is part of the body."""
    classifier_has_bias: bool = True
    other_classes: dict[str, str] = field(default_factory=dict)
    """By auto class: those whose names do not end as the auto class's does."""
    transposes_kernels: bool = True
    """PyTorch's linear layers are [outputs, inputs]."""
    blocks: tuple[str, ...] = ()
    """What stands for each block in `modules`, if not its number."""
    counters: dict[str, str] = field(default_factory=dict)
    """By the last word of a key: a count of steps that PyTorch expects beside it."""

    def class_for(self, auto_class: str) -> str:
        usual = self.class_name + auto_class.removeprefix("AutoModel")
        return self.other_classes.get(auto_class, usual)

    def place(self, name: str) -> Place:
        """Of one of the body's variables."""
        found = _NAME.fullmatch(name)
        assert found
        module, variable = self.modules[found["layer"]], found["variable"]
        fused = [layer for layer, other in self.modules.items() if other == module]
        block = (
            self.blocks[int(found["block"])] if self.blocks and found["block"] else found["block"]
        )
        key = module.format(block) + _ENDINGS.get(variable, ".weight")
        is_transposed = variable == "kernel" and self.transposes_kernels
        return Place(key, is_transposed, fused.index(found["layer"]), len(fused))


@dataclass(frozen=True, kw_only=True)
class Family(Naming):
    read_config: Callable[[Config], Architecture]
    """A saved config may leave out transformers' defaults, so ours must be the same."""
    required: Config
    """Settings for which no other value is implemented."""
    nullable: tuple[str, ...] = ()
    """The settings for which null means something else than their default."""

    def without_nulls(self, config: Config) -> Config:
        return {k: v for k, v in config.items() if v is not None or k in self.nullable}
