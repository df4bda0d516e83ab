"""What has changed in a model's folder, by what its files mean and not by their bytes."""

from collections.abc import Iterator, Mapping
from typing import Any

from service.data.tokenizer import TextTokenizer
from service.specs.faults import listing

_PROBE = "It's 1234 O'Clock at the Caf\u00e9,  isn't it?\n\t\u4e2d\u6587 \ufb01 e\u0301 "
_PROBED_TOKENS = 5000


def config_changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Dropout gives no weight another meaning."""
    if changed := [name for name in then if then[name] != now.get(name) and "dropout" not in name]:
        yield f"its config.json gives other values for {listing(changed)}"


def tokenizer_changes(then: TextTokenizer, now: TextTokenizer) -> Iterator[str]:
    if _behaviour(then) != _behaviour(now):
        yield "its tokenizer gives other token ids"
    # An earlier version stored no chat template.
    if then.generation.templates and then.generation.templates != now.generation.templates:
        yield "its chat template differs"


def _behaviour(tokenizer: TextTokenizer) -> object:
    backend = tokenizer.backend
    vocabulary = backend.get_vocab(with_added_tokens=False)
    ids = sorted(vocabulary.values())[:: len(vocabulary) // _PROBED_TOKENS + 1]
    added = {at: token.content for at, token in backend.get_added_tokens_decoder().items()}
    new = {at: text for at, text in added.items() if text not in vocabulary}
    # Spelling the vocabulary's own tokens tries the merges.
    words = backend.decode(ids)
    rows = [backend.encode(*texts) for texts in ([_PROBE], [_PROBE, _PROBE], [words])]
    encoded = [(row.ids, row.type_ids) for row in rows]
    return vocabulary, new, encoded, tokenizer.pad_id, tokenizer.end_id
