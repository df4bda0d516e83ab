"""Tiny chat models of Llama's family with random weights, each with its family's quirks."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import processors

from tests.support.tiny_checkpoints import tiny_tokenizer

LAYERS, WIDTH, HEADS, INNER, POSITIONS = 2, 16, 4, 24, 256
SPECIAL = ["<s>", "<|turn|>", "<|end|>"]
END_OF_TEXT = "<|endoftext|>"

# Turns that end in a token of their own, and a default system message.
TURNS = (
    "{% if messages[0].role != 'system' %}<|turn|>system\nBe good<|end|>\n{% endif %}"
    "{% for m in messages %}<|turn|>{{ m.role + '\\n' + m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
# A start token of its own, contents that are trimmed, and tools.
STARTED = (
    "{{ bos_token }}{% if tools %}<|turn|>tools {{ tools | tojson }}<|end|>{% endif %}"
    "{% for m in messages %}<|turn|>{{ m.role }}: {{ m.content | trim }}"
    "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"
)
# No header for a reply, and the system message inside the last question.
INSTRUCTIONS = (
    "{{ bos_token }}{% set asked = messages | selectattr('role', 'eq', 'user') | list %}"
    "{% for m in messages %}{% if m.role == 'user' %}[Q] "
    "{% if m is sameas asked[-1] and messages[0].role == 'system' %}{{ messages[0].content }} "
    "{% endif %}{{ m.content }} [A]{% elif m.role == 'assistant' %} {{ m.content + eos_token }}"
    "{% endif %}{% endfor %}"
)
# Only the last reply shows its reasoning, even if it has none.
REASONING = (
    "{% for m in messages %}<|turn|>{{ m.role + '\\n' }}"
    "{% set parts = m.content.split('</think>') %}"
    "{% if m.role == 'assistant' and loop.last and parts | length == 1 %}<think></think>{% endif %}"
    "{{ m.content if loop.last else parts[-1] }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
# By name: the `model_type`, its template, and what its config has beside the sizes.
DECODERS = {
    "llama": (
        "llama",
        TURNS,
        {"tie_word_embeddings": True, "rope_theta": 500, "rms_norm_eps": 0.01},
    ),
    "llama3": (
        "llama",
        STARTED,
        {"head_dim": 8, "rope_theta": 100.0, "rope_scaling": _LLAMA3_ROPE},
    ),
    "biased": (
        "llama",
        TURNS,
        {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu", "num_key_value_heads": 4}
        | {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 50.0}},
    ),
    "mistral": ("mistral", INSTRUCTIONS, {"sliding_window": 5}),
    "qwen2": (
        "qwen2",
        TURNS,
        {"use_sliding_window": True, "sliding_window": 6, "max_window_layers": 1},
    ),
    "qwen3": ("qwen3", REASONING, {"head_dim": 6, "tie_word_embeddings": True}),
}


def write_decoder(folder: Path, name: str, seed: int = 0, **settings: object) -> Path:
    """Writes the same files every time. `settings` are laid over its config."""
    folder.mkdir(parents=True, exist_ok=True)
    family, template, own = DECODERS[name]
    tokenizer = tiny_tokenizer("gpt2")
    tokenizer.add_special_tokens(SPECIAL)
    roles = {"eos_token": END_OF_TEXT, "pad_token": END_OF_TEXT}
    if "bos_token" in template:
        start = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=start)
        roles["bos_token"] = "<s>"
    tokenizer.save(str(folder / "tokenizer.json"))
    roles |= {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(roles))
    config = {
        "model_type": family,
        "vocab_size": tokenizer.get_vocab_size() + 3,
        "num_hidden_layers": LAYERS,
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": 2,
        "intermediate_size": INNER,
        "max_position_embeddings": POSITIONS,
        "eos_token_id": tokenizer.token_to_id(END_OF_TEXT),
        **own,
    }
    (folder / "config.json").write_text(json.dumps(config | settings))
    random = np.random.RandomState(seed)
    tensors = {
        key: random.normal("norm" in key, 0.3, shape).astype(np.float32)
        for key, shape in _shapes(config)
    }
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def _shapes(config):
    family, head = config["model_type"], config.get("head_dim", WIDTH // HEADS)
    keys, has_bias = config["num_key_value_heads"] * head, config.get("attention_bias")
    yield "model.embed_tokens.weight", (config["vocab_size"], WIDTH)
    for block in (f"model.layers.{index}" for index in range(LAYERS)):
        for name, shape in {
            "self_attn.q_proj": (HEADS * head, WIDTH),
            "self_attn.k_proj": (keys, WIDTH),
            "self_attn.v_proj": (keys, WIDTH),
            "self_attn.o_proj": (WIDTH, HEADS * head),
            "mlp.gate_proj": (INNER, WIDTH),
            "mlp.up_proj": (INNER, WIDTH),
            "mlp.down_proj": (WIDTH, INNER),
        }.items():
            yield f"{block}.{name}.weight", shape
            if has_bias or (family == "qwen2" and name[-6:] in ("q_proj", "k_proj", "v_proj")):
                yield f"{block}.{name}.bias", shape[:1]
        yield f"{block}.input_layernorm.weight", (WIDTH,)
        yield f"{block}.post_attention_layernorm.weight", (WIDTH,)
        if family == "qwen3":
            yield f"{block}.self_attn.q_norm.weight", (head,)
            yield f"{block}.self_attn.k_norm.weight", (head,)
    yield "model.norm.weight", (WIDTH,)
    if not config.get("tie_word_embeddings"):
        yield "lm_head.weight", (config["vocab_size"], WIDTH)


def chat(*turns, system=None):
    """The user's turns and the assistant's, in alternation."""
    start = [{"role": "system", "content": system}] if system else []
    roles = ("user", "assistant") * len(turns)
    return start + [{"role": r, "content": t} for r, t in zip(roles, turns, strict=False)]


CHATS = [
    chat("who is it", "it is good", "was it bad", "it was not"),
    chat("who was it", "é 東京"),
    chat("is it", "it is", "and then", "the end", system="be short"),
    chat("is it bad", "no"),
]


def write_chats(path: Path, chats=CHATS) -> Path:
    path.write_text("".join(json.dumps({"messages": each}) + "\n" for each in chats))
    return path
