from dataclasses import replace

from service.networks.transformer.architecture import Architecture, Config, unsupported, validated
from service.networks.transformer.families import llama

_DEFAULTS = {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
}
_FULL, _SLIDING = "full_attention", "sliding_attention"


def read_config(config: Config) -> Architecture:
    return replace(read_qwen(config), has_projection_bias=True, has_output_bias=False)


def read_qwen(config: Config) -> Architecture:
    """What its generations share."""
    read = validated(llama.read_config(_DEFAULTS | config | {"mlp_bias": False}))
    window = config.get("sliding_window", 4096) if config.get("use_sliding_window") else None
    if not isinstance(first := config.get("max_window_layers", 28), int):
        raise unsupported("max_window_layers", first)
    usual = [_SLIDING if window and at >= first else _FULL for at in range(read.layers)]
    kinds, known = config.get("layer_types", usual), (_FULL, _SLIDING) if window else (_FULL,)
    if not (isinstance(kinds, list) and len(kinds) == read.layers):
        raise unsupported("layer_types", kinds)
    if any(kind not in known for kind in kinds):
        raise unsupported("layer_types", kinds)
    return replace(read, windows=tuple(window if kind == _SLIDING else None for kind in kinds))


FAMILY = replace(
    llama.FAMILY,
    class_name="Qwen2",
    read_config=read_config,
    required=llama.FAMILY.required | {"dual_chunk_attention_config": None, "use_mrope": False},
)
