"""Giving a transformer LoRA's adapters, and freezing the rest of its body."""

from service.networks.network import Network, named_variables, walk_layers
from service.networks.transformer.dense import Dense
from service.networks.transformer.family import Naming
from service.networks.transformer.spec import Lora
from service.specs.faults import InvalidSpec
from service.specs.patterns import matching, unmatched


def dense_layers(network: Network) -> dict[str, Dense]:
    """Those of the blocks, by their kernels' names."""
    return {
        f"{prefix}kernel": layer
        for prefix, layer in walk_layers(network.root)
        if isinstance(layer, Dense) and prefix.startswith("layer_")
    }


def add_adapters(network: Network, lora: Lora, family: Naming) -> set[str]:
    """Returns the names of the base's variables. Raises `InvalidSpec`."""
    layers = dense_layers(network)
    modules = {name: family.prefixes[0] + family.place(name).module for name in layers}
    names = [*layers, *dict.fromkeys(modules.values())]
    if faults := list(unmatched({"model.lora.match": lora.match}, names)):
        raise InvalidSpec(faults)
    base = {
        name: variable
        for name, (variable, _) in named_variables(network).items()
        if name.partition("/")[0] not in network.root.new_layers
    }
    for variable in base.values():
        # TensorFlow's own mark keeps `train.recompute` from tracing their gradients.
        variable.trainable = variable._value._trainable = False
    chosen = matching(lora.match, names) if lora.match else set(layers)
    for name, layer in layers.items():
        if chosen & {name, modules[name]}:
            layer.add_adapter(lora)
    return set(base)
