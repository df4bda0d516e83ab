"""Which variables are frozen, and until when."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import keras

from service.specs.gradients import Freeze
from service.specs.patterns import matching
from service.training.model.depth import embeddings, numbered_blocks
from service.training.model.weight import Named

NEVER = math.inf


def first_steps(
    freeze: Freeze, named: Named, trainable: Collection[str], depths: Mapping[str, int]
) -> dict[str, float]:
    """For each variable that `freeze` selects, the first step that it learns in, or `NEVER`."""
    blocks = numbered_blocks(named)
    selected = matching(freeze.match, named).union(*blocks[: freeze.layers])
    if freeze.embeddings:
        selected |= embeddings(named)
    if freeze.only:
        selected |= named.keys() - matching(freeze.only, named)
    selected -= matching(freeze.except_, named)
    if freeze.until_step is None:
        return dict.fromkeys(selected, NEVER)
    # What follows the blocks, such as a last norm, is too small for a turn of its own.
    turns = {depths[name] for name in selected if name in trainable}
    if turns.intersection(range(1, len(blocks) + 1)):
        turns.discard(len(blocks) + 1)
    waits = {depth: sum(turn > depth for turn in turns) for depth in set(depths.values())}
    apart = freeze.thaw_every_steps or 0
    return {name: freeze.until_step + 1 + apart * waits[depths[name]] for name in selected}


class FrozenStatistics:
    """Has a layer such as a batch norm act as in inference, in what is traced while `is_frozen`."""

    def __init__(self, layer: keras.Layer, first_step: float) -> None:
        self.first_step, self.is_frozen, call = first_step, first_step == NEVER, layer.call

        def switched(*args: Any, **kwargs: Any) -> Any:
            return call(*args, **(kwargs | {"training": False} if self.is_frozen else kwargs))

        layer.call = switched


def freeze_statistics(named: Named, firsts: Mapping[str, float]) -> Iterator[FrozenStatistics]:
    """Of each layer in which a statistic is frozen, or all that could be trained."""
    by_id = {id(named[name][0]): step for name, step in firsts.items()}
    for layer in {id(layer): layer for _, layer in named.values()}.values():
        parameters, statistics = layer._trainable_variables, layer._non_trainable_variables
        if not (statistics and layer._call_has_training_arg):
            continue
        earliest = min((by_id.get(id(each), 1) for each in parameters), default=1)
        first_step = max(earliest, *(by_id.get(id(each), 1) for each in statistics))
        if first_step > 1:
            yield FrozenStatistics(layer, first_step)
