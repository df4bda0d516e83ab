from dataclasses import replace

from service.networks.transformer.architecture import Architecture, Config, validated
from service.networks.transformer.families import llama

_DEFAULTS = {
    "intermediate_size": 14336,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
}


def read_config(config: Config) -> Architecture:
    unbiased = {"attention_bias": False, "mlp_bias": False}
    read = validated(llama.read_config(_DEFAULTS | config | unbiased))
    return replace(read, windows=(config.get("sliding_window", 4096),) * read.layers)


FAMILY = replace(
    llama.FAMILY,
    class_name="Mistral",
    read_config=read_config,
    required=llama.FAMILY.required | {"layer_types": None},
)
