"""The `groups` section: variables with a rate or an optimizer of their own."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from service.optimizers import Optimizer
from service.specs.base import NonNegative, Section
from service.specs.faults import Fault
from service.specs.patterns import Patterns

MAX_GROUPS = 100
MAX_VALUES = 10_000


class Group(Section):
    match: Patterns
    """A variable belongs to the first group that matches it."""
    learning_rate_scale: NonNegative = 1
    optimizer: Optimizer | None = None
    """In place of the job's. Without a `type`, it is the job's with these fields changed."""

    def faults(self) -> Iterator[Fault]:
        if not self.match:
            yield Fault("match", "needs a pattern")
        if self.optimizer and self.optimizer.changed("layer_decay"):
            yield Fault("optimizer.layer_decay", "holds for all groups: set optimizer.layer_decay")


def with_inherited_optimizers(groups: object, optimizer: object) -> object:
    """Both as they were written. The default type would silently replace the job's."""
    own = {"type": optimizer} if isinstance(optimizer, str) else optimizer
    if not (isinstance(groups, list) and isinstance(own, dict)) or len(groups) > MAX_GROUPS:
        return groups
    inherited = {name: value for name, value in own.items() if name != "layer_decay"}

    def filled(group: object) -> object:
        if not (isinstance(group, dict) and isinstance(changes := group.get("optimizer"), dict)):
            return group
        if "type" in changes:
            return group
        merged = inherited | changes
        if "weight_decay" in inherited and "weight_decay" in changes:
            merged["weight_decay"] = _merged_decay(
                inherited["weight_decay"], changes["weight_decay"]
            )
        return group | {"optimizer": merged}

    return [filled(group) for group in groups]


def _merged_decay(*written: object) -> object:
    """A new rate keeps the job's exclusions, unless it is 0."""
    inherited, changes = (each if isinstance(each, dict) else {"rate": each} for each in written)
    return changes if changes.get("rate") == 0 else inherited | changes


def _bounded(groups: object) -> object:
    """Before any pattern is compiled, as each group may have several long lists of them."""
    waiting, count = [groups], 0
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            if (count := count + len(value)) > MAX_VALUES:
                raise ValueError(f"should hold at most {MAX_VALUES:,} patterns and fields in all")
            waiting += value.values() if isinstance(value, dict) else value
    return groups


Groups = Annotated[list[Group], Field(max_length=MAX_GROUPS), BeforeValidator(_bounded)]
