"""What a Hugging Face folder says of how its model's chats are written, and where its texts end."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

from service.data.tokenizer_settings import Settings, content_of, read_json

TEMPLATE_FILE = "chat_template.jinja"
GENERATION_FILE = "generation_config.json"
_ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token")


@dataclass(frozen=True)
class GenerationSettings:
    templates: dict[str, str] = field(default_factory=dict)
    """In Jinja: `default`, and perhaps `tool_use` for chats that have tools."""
    special_tokens: dict[str, str] = field(default_factory=dict)
    """By the names that a template knows them by."""
    start_ids: list[int] = field(default_factory=list)
    """What stands before a text that no template has written."""
    stop_ids: list[int] = field(default_factory=list)
    """Beside the tokenizer's own end token."""
    longest_row: int | None = None
    date: str | None = None
    """What a template that asks is told to be today, so that every attempt has the same rows."""

    @property
    def reads_date(self) -> bool:
        return any("strftime_now" in each for each in self.templates.values())


def read_generation_settings(folder: Path, settings: Settings) -> GenerationSettings:
    roles = {role: content_of(settings.get(role)) for role in _ROLES}
    ends = (read_json(folder, GENERATION_FILE) or read_json(folder, "config.json")).get(
        "eos_token_id"
    )
    return GenerationSettings(
        _templates(folder, settings.get("chat_template")),
        {role: token for role, token in roles.items() if token},
        stop_ids=[each for each in (ends if isinstance(ends, list) else [ends]) if _is_id(each)],
    )


def _templates(folder: Path, in_settings: Any) -> dict[str, str]:
    if (folder / TEMPLATE_FILE).is_file():
        return {"default": (folder / TEMPLATE_FILE).read_text("utf-8")}
    if isinstance(in_settings, list):
        return {str(each["name"]): str(each["template"]) for each in in_settings}
    return {"default": in_settings} if isinstance(in_settings, str) else {}


def _is_id(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and value >= 0
