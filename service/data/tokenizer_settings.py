"""What a Hugging Face folder says of its tokenizer, and which of that is implemented."""

import json
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Any

Settings = dict[str, Any]


class Style(Enum):
    """Whose way of splitting a text, and of putting special tokens around it."""

    BERT = auto()
    GPT2 = auto()
    ROBERTA = auto()
    DESCRIBED = auto()
    """Whatever tokenizer.json says, without which it cannot be read."""
    UNKNOWN = auto()


# Classes of transformers, without "Tokenizer", and the values of `model_type` that imply them.
_NAMES = {
    Style.BERT: "bert convbert distilbert electra layoutlm mobilebert squeezebert",
    Style.GPT2: "gpt2 gpt_bigcode gpt_neo gptj",
    Style.ROBERTA: "bart longformer roberta",
    Style.DESCRIBED: "albert bigbird bloom camembert codegen codellama cohere deberta debertav2 "
    "funnel gemma gptneox llama mpnet mt5 pretrained qwen2 t5 tokenizersbackend xlmroberta xlnet "
    "xlm-roberta",
}
_STYLES = {name: style for style, names in _NAMES.items() for name in names.split()}
_XLM_ROBERTA = ("XLMRoberta", "xlm-roberta")
_WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"
# The one value of each that is implemented.
_REQUIRED: Settings = {
    "word_tokenizer_type": "basic",
    "subword_tokenizer_type": "wordpiece",
    "do_basic_tokenize": True,
    "split_special_tokens": False,
    "truncation_side": "right",
}


def read_settings(folder: Path) -> tuple[Settings, Style]:
    """With the precedence that transformers gives the files."""
    config, own = read_json(folder, "config.json"), read_json(folder, "tokenizer_config.json")
    roles = read_json(folder, "special_tokens_map.json")
    settings = roles | own if "added_tokens_decoder" in own else own | roles
    settings["additional_special_tokens"] = [
        token
        for source in (own, roles)
        for key in ("additional_special_tokens", "extra_special_tokens")
        for tokens in [source.get(key) or []]
        for token in (tokens.values() if isinstance(tokens, dict) else tokens)
    ]
    settings["added_tokens"] = read_json(folder, "added_tokens.json")
    settings["model_type"] = model_type = config.get("model_type")
    settings["tokenizer_class"] = name = own.get("tokenizer_class") or config.get("tokenizer_class")
    if name:
        style = _STYLES.get(name.removesuffix("Fast").removesuffix("Tokenizer").lower())
    elif model_type in _STYLES:
        style = _STYLES[model_type]
    elif (folder / "tokenizer.json").is_file():
        style = Style.DESCRIBED
    else:
        style = None if model_type else _style_of_files(folder)
    return settings, style or Style.UNKNOWN


def read_legacy_settings(folder: Path) -> tuple[Settings, Style]:
    """As version 0.1.0 read them."""
    settings: Settings = {}
    for name in ("config.json", "special_tokens_map.json", "tokenizer_config.json"):
        settings |= read_json(folder, name)
    style = _style_of_files(folder)
    names = f"{settings.get('model_type')} {settings.get('tokenizer_class')}".lower()
    return settings, Style.ROBERTA if style is Style.GPT2 and "roberta" in names else style


def unsupported_settings(settings: Settings, style: Style, backend: Any) -> Iterator[str]:
    """`backend` is what could be read of the folder, or None."""
    if style is Style.UNKNOWN or (style is Style.DESCRIBED and backend is None):
        key = "tokenizer_class" if settings["tokenizer_class"] else "model_type"
        yield f"the {key} {settings[key]}" + " without tokenizer.json" * (style is Style.DESCRIBED)
    if settings.get("auto_map"):
        yield "code of its own (auto_map)"
    for key, value in _REQUIRED.items():
        if settings.get(key) not in (None, value):
            yield f"{key} set to {json.dumps(settings[key])}"
    if backend is None:
        return
    whole = {token.content for token in backend.get_added_tokens_decoder().values()}
    if words := [word for word in settings.get("never_split") or () if word not in whole]:
        yield f'"{words[0]}" in never_split'
    sample = backend.encode("a")
    # XLM-R's own class lets this setting override tokenizer.json, and the generic one does not.
    name = settings["tokenizer_class"] or settings["model_type"] or ""
    is_spaced = _WORD_START in "".join(sample.tokens)
    if name.startswith(_XLM_ROBERTA) and settings.get("add_prefix_space") is (not is_spaced):
        yield f"add_prefix_space set to {json.dumps(not is_spaced)}, against its tokenizer.json"
    is_special = sample.special_tokens_mask
    for key, end in (("add_bos_token", is_special[:1]), ("add_eos_token", is_special[-1:])):
        if settings.get(key) and not any(end):
            yield f"{key} set to true"


def content_of(token: Any) -> str | None:
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) else None


def _style_of_files(folder: Path) -> Style:
    return Style.BERT if (folder / "vocab.txt").is_file() else Style.GPT2


def read_json(folder: Path, name: str) -> Settings:
    return dict(json.loads((folder / name).read_bytes())) if (folder / name).is_file() else {}
