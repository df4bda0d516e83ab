"""Each variable's group, and from that its optimizer, its decay and the scale of its rate."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import keras

from service.job_spec.spec import JobSpec
from service.optimizers.groups import Group
from service.optimizers.spec import OptimizerSpec, VariableKind, WeightDecay
from service.specs.faults import NO_EFFECT, Fault, InvalidSpec, listing
from service.specs.patterns import is_required, matching
from service.training.model.depth import numbered_blocks
from service.training.model.weight import BLOCK_NUMBER, Named, Weight, is_kind_of


def optimizers_of(spec: JobSpec) -> dict[str, OptimizerSpec]:
    """By field."""
    own = {f"groups[{at}].optimizer": each.optimizer for at, each in enumerate(spec.groups)}
    return {"optimizer": spec.optimizer} | {field: each for field, each in own.items() if each}


def assign_groups(
    spec: JobSpec, weights: Sequence[Weight], named: Named, depths: Mapping[str, int]
) -> list[Weight]:
    """Raises `InvalidSpec` for a group or an optimizer that no variable is left for."""
    moved = {each.name: each for each in weights if each.differentiated}
    groups, optimizers = _members(spec.groups, moved), optimizers_of(spec)
    by_field: dict[str, Named] = {}
    for name in moved:
        field = f"groups[{groups.get(name)}].optimizer"
        by_field.setdefault(field if field in optimizers else "optimizer", {})[name] = named[name]

    top, decay = len(numbered_blocks(named)) + 1, spec.optimizer.layer_decay or 1
    for field, members in by_field.items():
        section = optimizers[field]
        exempt = _exempt_from_decay(section.weight_decay, members)
        unadapted = exempt if section.unadapted is None else matching(section.unadapted, members)
        kinds = {name: _kind(name, *each) for name, each in members.items()}
        for name, optimizer in section.assign(kinds).items():
            scale = spec.groups[groups[name]].learning_rate_scale if name in groups else 1
            moved[name] = replace(
                moved[name],
                optimizer=optimizer,
                group=groups.get(name),
                learning_rate_scale=scale * decay ** (top - depths[name]),
                decayed=section.weight_decay.rate > 0 and name not in exempt,
                adapted=name not in unadapted,
            )
    if faults := [
        fault
        for field, members in by_field.items()
        for fault in _unused(spec, field, members, moved)
    ]:
        raise InvalidSpec(faults)
    return [moved.get(each.name, each) for each in weights]


def _unused(
    spec: JobSpec, field: str, members: Named, moved: Mapping[str, Weight]
) -> Iterator[Fault]:
    """Where a rule has left to another all that it was meant for."""
    section = optimizers_of(spec)[field]
    taken = {
        n for n, each in moved.items() if each.optimizer and each.optimizer.type == section.type
    }
    if not taken or (
        taken.isdisjoint(members) and _has_own_settings(spec, section, members, moved)
    ):
        message = f"{section.type} would train nothing: it takes {section.takes}"
        yield Fault(f"{field}.type", message)
        return
    for place, pattern in enumerate(section.patterns().get("match") or ()):
        if is_required(pattern) and matching([pattern], members) and not matching([pattern], taken):
            message = f"{NO_EFFECT}: {section.type} takes only variables with two axes"
            yield Fault(f"{field}.match[{place}]", message)


def _has_own_settings(
    spec: JobSpec, section: OptimizerSpec, members: Named, moved: Mapping[str, Weight]
) -> bool:
    """Whether a group has changed fields that the other rule, which its members got, lacks."""
    own, of_job = section.model_dump(), spec.optimizer.model_dump()
    in_use = {key for n in members if (rule := moved[n].optimizer) for key in dict(rule)}
    return any(own[key] != of_job.get(key) for key in own.keys() - in_use)


def _members(groups: Sequence[Group], names: Collection[str]) -> dict[str, int]:
    members: dict[str, int] = {}
    faults = []
    for place, group in enumerate(groups):
        matched = matching(group.match, names)
        if problem := next(_problems(group, matched, members), None):
            faults.append(Fault(f"groups[{place}].match", f"{NO_EFFECT}: {problem}"))
        members = dict.fromkeys(matched, place) | members
    if faults:
        raise InvalidSpec(faults)
    return members


def _problems(group: Group, matched: set[str], earlier: Mapping[str, int]) -> Iterator[str]:
    if not matched and any(map(is_required, group.match)):
        yield "none of the variables that it matches is trained"
    if matched and matched <= earlier.keys():
        hiding = listing(f"groups[{place}]" for place in sorted({earlier[at] for at in matched}))
        yield f"all that it matches belongs to {hiding}. The first match wins, so move it up"


def _kind(name: str, variable: keras.Variable, layer: keras.Layer) -> VariableKind:
    return VariableKind(
        is_matrix=len(variable.shape) == 2 and not variable._value.dtype.is_complex,
        is_dense_kernel=variable.name in ("kernel", "lora_a", "lora_b")
        and is_kind_of(layer, "Dense"),
        is_in_block=bool(BLOCK_NUMBER.search(name)),
    )


def _exempt_from_decay(decay: WeightDecay, named: Named) -> set[str]:
    if decay.exclude is not None:
        exempt = matching(decay.exclude, named)
    else:
        exempt = {
            name
            for name, (variable, layer) in named.items()
            if variable.name.endswith("bias")
            or is_kind_of(layer, "Norm")
            or (is_kind_of(layer, "Normalization") and not isinstance(layer, keras.layers.Wrapper))
        }
    return exempt - matching(decay.include, named)
