"""Writing a tokenizer as transformers reads it."""

import json
from pathlib import Path

from tokenizers import Tokenizer

from service.data.tokenizer import USUAL_TOKENS, TextTokenizer
from service.networks.transformer.architecture import Config
from service.specs.faults import refuse


def save_tokenizer(
    folder: Path, tokenizer: TextTokenizer, max_length: int, has_segments: bool
) -> None:
    backend = tokenizer.backend
    special = {each.content for each in backend.get_added_tokens_decoder().values() if each.special}
    settings = {
        # This class runs tokenizer.json as it stands. A family's own builds parts of it anew.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": max_length,
        "model_input_names": ["input_ids", *["token_type_ids"] * has_segments, "attention_mask"],
        "add_prefix_space": getattr(backend.pre_tokenizer, "add_prefix_space", False),
        "clean_up_tokenization_spaces": False,
        # A token that is named here would otherwise be matched in a text.
        "split_special_tokens": not special,
        **{role: each for role, usual in USUAL_TOKENS.items() for each in usual if each in special},
        **tokenizer.generation.special_tokens,
        "pad_token": backend.id_to_token(tokenizer.pad_id),
        "eos_token": backend.id_to_token(tokenizer.end_id),
    }
    if templates := tokenizer.generation.templates:
        named = [{"name": name, "template": each} for name, each in templates.items()]
        settings["chat_template"] = templates["default"] if [*templates] == ["default"] else named
    tokenizer.save(folder)
    write_json(folder / "tokenizer_config.json", settings)
    if Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab() != backend.get_vocab():
        raise refuse("format", "the tokenizer's tokens get other ids when it is loaded again")


def write_json(path: Path, content: Config) -> None:
    path.write_text(json.dumps(content, indent=2))
