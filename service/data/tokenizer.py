"""A model's tokenizer, as the `tokenizers` library runs it."""

import dataclasses
import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import PlainSerializer, PlainValidator
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as splitters

from service.data.generation_settings import GenerationSettings, read_generation_settings
from service.data.tokenizer_settings import (
    Settings,
    Style,
    content_of,
    read_legacy_settings,
    read_settings,
    unsupported_settings,
)
from service.specs.faults import refuse

TOKEN_IDS = "token_ids"
PADDING_MASK = "padding_mask"
SEGMENT_IDS = "segment_ids"
END_OF_TEXT = "<|endoftext|>"
BYTE_VALUES = 256

# What BERT, RoBERTa and GPT-2 call each token when their settings do not say.
USUAL_TOKENS = {
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    # In this order, because RoBERTa's vocabulary has both.
    "eos_token": ("</s>", END_OF_TEXT),
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "mask_token": ("[MASK]", "<mask>"),
}

_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_AS_JSON = PlainSerializer(lambda backend: backend.to_str())
_FROM_JSON = PlainValidator(Tokenizer.from_str)


@dataclasses.dataclass(frozen=True)
class TextTokenizer:
    backend: Annotated[Any, _FROM_JSON, _AS_JSON]
    """A `tokenizers.Tokenizer` with neither padding nor truncation."""
    pad_id: int
    end_id: int
    """Joins the documents of a corpus."""
    is_bytes: bool = False
    """A text's ids are its UTF-8 bytes."""
    field: str = "model.name"
    """The field of the spec that names it."""
    generation: GenerationSettings = dataclasses.field(default_factory=GenerationSettings)

    @property
    def stop_ids(self) -> list[int]:
        return list(dict.fromkeys([self.end_id, *self.generation.stop_ids]))

    def with_generation(self, **changes: Any) -> "TextTokenizer":
        return dataclasses.replace(self, generation=dataclasses.replace(self.generation, **changes))

    @property
    def vocabulary_size(self) -> int:
        return int(self.backend.get_vocab_size())

    @cached_property
    def highest_id(self) -> int:
        """A vocabulary may have gaps, and a template may add ids that it lacks."""
        added = [*self.backend.encode("").ids, *self.backend.encode("", "").ids]
        return int(max([*self.backend.get_vocab().values(), *added]))

    @property
    def unknown_id(self) -> int | None:
        if isinstance(self.backend.model, models.Unigram):
            return cast(int | None, json.loads(self.backend.to_str())["model"]["unk_id"])
        token = getattr(self.backend.model, "unk_token", None)
        return self.backend.token_to_id(token) if token else None

    @cached_property
    def fingerprint(self) -> str:
        """Equal for tokenizers that give the same ids, wherever their files lie."""
        description = [json.loads(self.backend.to_str()), self.pad_id, self.end_id]
        return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        self.backend.save(str(folder / "tokenizer.json"))


def byte_tokenizer() -> TextTokenizer:
    """Ids 0 to 255 are bytes, and 256, which no text gives, ends a document and pads."""
    vocabulary = {character: byte for byte, character in enumerate(byte_spellings())}
    backend = Tokenizer(models.BPE({**vocabulary, END_OF_TEXT: BYTE_VALUES}, []))
    backend.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = decoders.ByteLevel()
    return TextTokenizer(backend, pad_id=BYTE_VALUES, end_id=BYTE_VALUES, is_bytes=True)


def load_tokenizer(field: str, folder: Path, is_legacy: bool = False) -> TextTokenizer:
    """Reads a Hugging Face folder whole, or raises `InvalidSpec` for `field`."""
    try:
        settings, style = (read_legacy_settings if is_legacy else read_settings)(folder)
        backend = _read_backend(folder, settings, style, is_legacy)
        unsupported = [] if is_legacy else list(unsupported_settings(settings, style, backend))
        generation = read_generation_settings(folder, settings)
    except Exception as error:  # The library raises nothing narrower.
        raise refuse(field, f"its tokenizer cannot be read: {error}") from None
    if unsupported:
        raise refuse(field, f"its tokenizer is not supported: it has {', and '.join(unsupported)}")
    if backend is None:
        needed = "tokenizer.json, vocab.txt, or vocab.json with merges.txt"
        raise refuse(field, f"has no tokenizer: it needs {needed}")
    backend.no_padding()
    backend.no_truncation()
    end = _special(backend, settings, "eos_token") or _special(backend, settings, "sep_token")
    if end is None:
        raise refuse(field, "its tokenizer names neither an eos_token nor a sep_token")
    pad = _special(backend, settings, "pad_token") or end
    pad_id, end_id = backend.token_to_id(pad), backend.token_to_id(end)
    return TextTokenizer(backend, pad_id, end_id, field=field, generation=generation)


def byte_spellings() -> list[str]:
    """How a byte-level vocabulary writes each byte: as itself if visible, or else from U+0100."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return [chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]


def _read_backend(folder: Path, settings: Settings, style: Style, is_legacy: bool) -> Any:
    is_described = (folder / "tokenizer.json").is_file()
    has_pairs = (folder / "vocab.json").is_file() and (folder / "merges.txt").is_file()
    if is_described:
        backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    elif style is Style.BERT and (folder / "vocab.txt").is_file():
        backend = _word_pieces(folder, settings)
    elif style in (Style.GPT2, Style.ROBERTA) and has_pairs:
        backend = _byte_pairs(folder)
    else:
        return None
    if not is_legacy:
        _add_tokens(backend, settings, style is not Style.DESCRIBED)
        _space_only_the_start(backend, settings)
    elif not is_described:
        _add_legacy_tokens(backend, settings)
    if not is_described:
        backend.post_processor = _template(backend, settings, style)
    _apply_settings(backend, settings)
    return backend


def _apply_settings(backend: Any, settings: Settings) -> None:
    """As in transformers, tokenizer_config.json wins over tokenizer.json."""
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        for key, attribute in (
            ("do_lower_case", "lowercase"),
            ("strip_accents", "strip_accents"),
            ("tokenize_chinese_chars", "handle_chinese_chars"),
        ):
            if settings.get(key) is not None:
                setattr(backend.normalizer, attribute, settings[key])
    if isinstance(backend.pre_tokenizer, splitters.ByteLevel) and "add_prefix_space" in settings:
        backend.pre_tokenizer.add_prefix_space = bool(settings["add_prefix_space"])


def _space_only_the_start(backend: Any, settings: Settings) -> None:
    """Llama 2's file also puts a space after each special token, which `legacy: false` undoes."""
    is_llama = (settings["tokenizer_class"] or "").startswith("LlamaTokenizer")
    if is_llama and settings.get("legacy") is False and "Prepend(" in str(backend.normalizer):
        backend.normalizer = None
        backend.pre_tokenizer = splitters.Metaspace(prepend_scheme="first", split=False)


def _word_pieces(folder: Path, settings: Settings) -> Any:
    unknown = content_of(settings.get("unk_token")) or "[UNK]"
    backend = Tokenizer(models.WordPiece.from_file(str(folder / "vocab.txt"), unk_token=unknown))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = splitters.BertPreTokenizer()
    backend.decoder = decoders.WordPiece()
    return backend


def _byte_pairs(folder: Path) -> Any:
    backend = Tokenizer(
        models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    )
    backend.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return backend


def _template(backend: Any, settings: Settings, style: Style) -> Any:
    if style is Style.GPT2:
        return None
    tokens = []
    for role in ("sep_token", "cls_token"):
        token = _special(backend, settings, role)
        if token is None:
            raise ValueError(f"the vocabulary has no {role}")
        tokens.append((token, backend.token_to_id(token)))
    separator, start = tokens
    if style is Style.BERT:
        return processors.BertProcessing(separator, start)
    adds_space = bool(settings.get("add_prefix_space"))
    return processors.RobertaProcessing(separator, start, add_prefix_space=adds_space)


def _add_tokens(backend: Any, settings: Settings, has_usual_tokens: bool) -> None:
    """Makes the tokens that are matched whole in a text, such as a literal [MASK]."""
    named = [settings.get(role) for role in ("bos_token", *USUAL_TOKENS)]
    extra = settings["additional_special_tokens"]
    special = {content_of(token) for token in named + extra}
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    numbered = settings.get("added_tokens_decoder") or {
        token_id: {"content": text, "special": text in special, "normalized": text not in special}
        for text, token_id in settings["added_tokens"].items()
        if text not in added
    }
    for token_id in sorted(numbered, key=int):
        backend.add_tokens([token := _added_token(numbered[token_id])])
        added.add(token.content)
        if (found := backend.token_to_id(token.content)) != int(token_id):
            raise ValueError(
                f'the added token "{token.content}" is numbered {token_id}, and its place in the '
                f"vocabulary is {found}"
            )
    usual = [_special(backend, settings, role) for role in USUAL_TOKENS if has_usual_tokens]
    known = [
        each for each in named + usual if backend.token_to_id(content_of(each) or "") is not None
    ]
    for each in known + extra:
        if (text := content_of(each)) and text not in added:
            added.add(text)
            backend.add_special_tokens([_special_token(each)])


def _add_legacy_tokens(backend: Any, settings: Settings) -> None:
    for role in USUAL_TOKENS:
        if token := _special(backend, settings, role):
            backend.add_special_tokens([_special_token(token)])
    added = settings.get("added_tokens_decoder", {})
    backend.add_tokens([_added_token(added[token_id]) for token_id in sorted(added, key=int)])


def _added_token(token: Settings) -> Any:
    flags = {flag: token[flag] for flag in _TOKEN_FLAGS if flag in token}
    return AddedToken(token["content"], **flags)


def _special_token(token: str | Settings) -> Any:
    if isinstance(token, dict):
        return _added_token(token | {"special": True})
    # RoBERTa's mask takes the space before it.
    return AddedToken(token, lstrip=token == "<mask>", special=True)


def _special(backend: Any, settings: Settings, role: str) -> str | None:
    for token in (content_of(settings.get(role)), *USUAL_TOKENS[role]):
        if token and backend.token_to_id(token) is not None:
            return token
    return None
