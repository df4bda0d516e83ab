"""The fields of a spec that hold text, in which 007 and 1.10 are not numbers."""

import re
from collections.abc import Sequence

_PATTERNS = (
    "freeze.except",
    "freeze.match",
    "freeze.only",
    "init.match",
    "model.lora.match",
    "groups.match",
    *(
        f"{section}.{name}"
        for section in ("optimizer", "groups.optimizer")
        for name in (
            "match",
            "exclude_from_adaptation",
            "weight_decay.exclude",
            "weight_decay.include",
        )
    ),
)
TEXT_FIELDS = (
    "name",
    "labels.*",
    *(f"data.{name}" for name in ("train", "validation", "test", "target", "weight", "text")),
    *(f"data.{name}" for name in ("features", "exclude", "inputs.*", "split.group", "split.time")),
    *(f"data.read.{name}" for name in ("separator", "encoding", "sheet")),
    *(f"model.{name}" for name in ("file", "name", "revision", "tokenizer")),
    "data.image",
    "data.messages",
    "data.chat_template",
    "evaluation.prompts",
    "evaluation.prompts.content",
    "init.file",
    "init.job",
    "evaluation.metric",
    "evaluation.positive_label",
    "resources.pool",
    *_PATTERNS,
    *(f"{field}.pattern" for field in _PATTERNS),
)
_PATHS = {tuple(field.split(".")) for field in TEXT_FIELDS}


def in_job(path: Sequence[str]) -> tuple[str, ...]:
    """Where a value of a sweep's spec would stand in a job's. Any other path stays as it is."""
    match path:
        case ["job", *rest]:
            return tuple(rest)
        case ["search", str(searched), "choice", *rest]:
            return (*re.sub(r"\[[0-9]+\]", "", searched).split("."), *rest)
    return tuple(path)


def is_text_field(path: Sequence[str]) -> bool:
    """`path` has the keys that lead to a value, without the positions in lists."""
    return (path := in_job(path)) in _PATHS or (*path[:-1], "*") in _PATHS
