"""Giving each of a network's variables its part in training."""

from collections.abc import Iterator
from typing import NamedTuple

from service.inputs.input import Batch
from service.job_spec.spec import JobSpec
from service.networks.network import Network, named_variables
from service.specs.faults import Fault, InvalidSpec, listing, refuse
from service.specs.patterns import unmatched
from service.training.model.depth import depths, embeddings, numbered_blocks, order_of_use
from service.training.model.freezing import NEVER, FrozenStatistics, first_steps, freeze_statistics
from service.training.model.groups import assign_groups, optimizers_of
from service.training.model.weight import Named, Weight, is_kind_of


class Roles(NamedTuple):
    """As they are once all that ever thaws has done so."""

    weights: list[Weight]
    frozen_statistics: list[FrozenStatistics]


def assign_roles(spec: JobSpec, network: Network, batch: Batch | None = None) -> Roles:
    """`batch` shows the order of the layers, which only training needs. Raises `InvalidSpec`."""
    named = named_variables(network)
    if faults := list(_faults(spec, named)):
        raise InvalidSpec(faults)
    ids = {id(variable) for variable in network.root.trainable_variables}
    trainable = {name for name, (variable, _) in named.items() if id(variable) in ids}
    needs_order = spec.model.is_users_own and any(_fields_by_depth(spec))
    depth = depths(
        named, order_of_use(named, network, batch) if batch and needs_order else list(named)
    )
    firsts = first_steps(spec.freeze, named, trainable, depth)
    if not trainable:
        raise refuse("model", "has no trainable variable")
    if all(firsts.get(name, 1) > 1 for name in trainable):
        raise refuse("freeze", "freezes every variable, so nothing would be trained")

    zeroes, weights = spec.freeze.mode == "zero_gradient", []
    for name, (variable, layer) in named.items():
        is_state = any(variable is other for other in layer._non_trainable_variables)
        is_trained = name in trainable and firsts.get(name) != NEVER
        weights.append(
            Weight(
                name,
                variable,
                role="trained" if is_trained else "state" if is_state else "frozen",
                differentiated=is_trained or (name in trainable and zeroes),
                first_step=int(firsts.get(name, 1)) if is_trained else 1,
                is_batch_statistic=is_state and is_kind_of(layer, "BatchNormalization"),
                is_base=name in network.base,
            )
        )
    weights = assign_groups(spec, weights, named, depth)
    return Roles(weights, [] if zeroes else list(freeze_statistics(named, firsts)))


def _fields_by_depth(spec: JobSpec) -> Iterator[str]:
    if spec.optimizer.layer_decay:
        yield "optimizer.layer_decay"
    if spec.freeze.thaw_every_steps:
        yield "freeze.thaw_every_steps"


def _faults(spec: JobSpec, named: Named) -> Iterator[Fault]:
    freeze = spec.freeze
    patterns = {
        "freeze.match": freeze.match,
        "freeze.only": freeze.only,
        "freeze.except": freeze.except_,
        "init.match": spec.init.match if spec.init else None,
        **{f"groups[{place}].match": group.match for place, group in enumerate(spec.groups)},
    }
    for section, optimizer in optimizers_of(spec).items():
        patterns |= {f"{section}.{field}": each for field, each in optimizer.patterns().items()}
    yield from unmatched(patterns, named)
    layers = listing(dict.fromkeys(name.split("/")[0] for name in named))
    blocks = len(numbered_blocks(named))
    too_few = f"the model has {blocks} blocks named layer_N; its layers are {layers}"
    if freeze.layers > blocks:
        yield Fault("freeze.layers", too_few)
    if not blocks:
        yield from (Fault(field, too_few) for field in _fields_by_depth(spec))
    if freeze.embeddings and not embeddings(named):
        yield Fault("freeze.embeddings", f"the model has no embedding; its layers are {layers}")
