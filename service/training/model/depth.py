"""Where each variable lies between a network's inputs and its outputs."""

from collections.abc import Collection, Sequence

import tensorflow as tf

from service.inputs.input import Batch
from service.networks.network import Network
from service.training.model.weight import BLOCK_NUMBER, Named, is_kind_of


def numbered_blocks(names: Collection[str]) -> list[set[str]]:
    blocks: dict[int, set[str]] = {}
    for name in names:
        if found := BLOCK_NUMBER.search(name):
            blocks.setdefault(int(found[1]), set()).add(name)
    return [blocks[number] for number in sorted(blocks)]


def embeddings(named: Named) -> set[str]:
    return {
        name
        for name, (_, layer) in named.items()
        if name.startswith("embeddings/") or is_kind_of(layer, "Embedding")
    }


def depths(named: Named, order: Sequence[str]) -> dict[str, int]:
    """1 to L in the numbered blocks, 0 before them, and L + 1 after them.

    What lies between two blocks counts with the first.
    """
    blocks = numbered_blocks(named)
    found = dict.fromkeys(embeddings(named), 0)
    found |= {name: depth for depth, block in enumerate(blocks, 1) for name in block}
    reached = 0
    for name in order:
        reached = max(reached, found.get(name, 0))
        found.setdefault(name, reached + (reached == len(blocks)))
    return found


def order_of_use(named: Named, network: Network, batch: Batch) -> list[str]:
    """A user's model may declare its layers in any other order."""
    forward = tf.function(lambda rows: network.forward(rows, True), autograph=False)
    used = forward.get_concrete_function(batch).captured_inputs
    places = {id(handle): place for place, handle in enumerate(used)}
    return sorted(named, key=lambda name: places.get(id(named[name][0]._value.handle), len(used)))
