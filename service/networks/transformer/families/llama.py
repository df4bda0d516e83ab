from typing import Any

from service.networks.transformer.architecture import (
    Architecture,
    Config,
    Dropouts,
    Rotary,
    bad_config,
    unsupported,
)
from service.networks.transformer.family import Family

_SCALINGS = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "low_freq_factor", "high_freq_factor"),
}
_ANY_ROPE = ("type", "rope_type", "rope_theta", "original_max_position_embeddings")


def read_config(config: Config) -> Architecture:
    positions, has_bias = config.get("max_position_embeddings", 2048), config.get("attention_bias")
    return Architecture(
        vocabulary=config.get("vocab_size", 32000),
        positions=positions,
        layers=config.get("num_hidden_layers", 32),
        width=config.get("hidden_size", 4096),
        heads=config.get("num_attention_heads", 32),
        feedforward_width=config.get("intermediate_size", 11008),
        activation=config.get("hidden_act", "silu"),
        epsilon=config.get("rms_norm_eps", 1e-6),
        dropouts=Dropouts(None, config.get("attention_dropout", 0.0), None, None),
        tied=config.get("tie_word_embeddings", False),
        is_causal=True,
        norm_first=True,
        rotary=_read_rotary(config, positions),
        key_heads=config.get("num_key_value_heads"),
        head_size=config.get("head_dim"),
        has_rms_norms=True,
        is_gated=True,
        has_projection_bias=has_bias or False,
        has_output_bias=has_bias or False,
        has_feedforward_bias=config.get("mlp_bias", False),
        has_classifier_bias=False,
    )


def _read_rotary(config: Config, positions: int) -> Rotary:
    """Version 4 of transformers wrote `rope_scaling` and `rope_theta`, and 5 has one for both."""
    key = "rope_scaling" if config.get("rope_scaling") else "rope_parameters"
    if not isinstance(rope := config.get(key, {}), dict):
        raise unsupported(key, rope)
    if (kind := str(rope.get("rope_type", rope.get("type", "default")))) not in _SCALINGS:
        raise unsupported(f"{key}.rope_type", kind)
    for name, value in rope.items():
        is_whole = name == "partial_rotary_factor" and value == 1
        if not (name in (*_ANY_ROPE, *_SCALINGS[kind]) or is_whole or value is None):
            raise unsupported(f"{key}.{name}", value)
    for name in _SCALINGS[kind]:
        if not isinstance(rope.get(name), int | float):
            raise bad_config(f"lacks a number for {key}.{name}")
    theta: Any = rope.get("rope_theta", config.get("rope_theta", 10_000))
    if kind != "llama3":
        return Rotary(theta, rope["factor"] if kind == "linear" else 1)
    original = (rope | config).get("original_max_position_embeddings", positions)
    turns = rope["low_freq_factor"], rope["high_freq_factor"]
    return Rotary(theta, rope["factor"], turns, original)


FAMILY = Family(
    class_name="Llama",
    read_config=read_config,
    required={
        "auto_map": None,
        "is_causal": True,
        "partial_rotary_factor": 1,
        "quantization_config": None,
        "rope_interleaved": False,
    },
    prefixes=("model.",),
    modules={
        "embeddings/token": "embed_tokens",
        "attention/query": "layers.{}.self_attn.q_proj",
        "attention/key": "layers.{}.self_attn.k_proj",
        "attention/value": "layers.{}.self_attn.v_proj",
        "attention/output": "layers.{}.self_attn.o_proj",
        "attention/query_norm": "layers.{}.self_attn.q_norm",
        "attention/key_norm": "layers.{}.self_attn.k_norm",
        "attention_layer_norm": "layers.{}.input_layernorm",
        "feedforward_gate": "layers.{}.mlp.gate_proj",
        "feedforward_input": "layers.{}.mlp.up_proj",
        "feedforward_output": "layers.{}.mlp.down_proj",
        "feedforward_layer_norm": "layers.{}.post_attention_layernorm",
        "ln_f": "norm",
    },
    classifier="score",
    classifier_has_bias=False,
    nullable=("num_key_value_heads", "sliding_window"),
)
