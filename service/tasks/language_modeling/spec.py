from collections.abc import Iterator
from typing import Any

from service.data.columns import ColumnFinder, Selection
from service.data.files import FileInfo
from service.inputs.text.spec import TextSpec, text_columns
from service.networks.spec import ModelSpec
from service.specs.base import as_list
from service.specs.data import Data
from service.specs.faults import NO_EFFECT, Fault
from service.tasks.spec import TaskSpec

LORA_MAX_LENGTH = 1024
TOOLS = "tools"
_PAIR = ("prompt", "completion")


class LanguageModelingSpec(TaskSpec):
    name = "language_modeling"
    implementation = "service.tasks.language_modeling.task:LanguageModeling"
    metrics = {"loss": "min", "perplexity": "min"}
    fields = (
        "data.text",
        "data.messages",
        "data.chat_template",
        "data.group_by_length",
        "train.label_smoothing",
        "evaluation.prompts",
        "evaluation.max_tokens",
    )
    models = ("transformer", "pretrained")
    formats = ("text",)
    needs = "plain text, or a table of texts, of chats, or of prompts and completions"
    why_no_predictions = "language_modeling has no answer for a row; generate text with it instead"
    generates = True
    scores_per_token = True

    def with_defaults(self, data: dict[str, Any], model: object) -> dict[str, Any]:
        has_adapters = isinstance(model, dict) and model.get("lora") is not None
        return {"max_length": LORA_MAX_LENGTH, **data} if has_adapters else data

    def faults(self, model: ModelSpec, data: Data) -> Iterator[Fault]:
        if len(as_list(data.text)) > 1:
            yield Fault("data.text", "language_modeling takes one column")

    def select(self, finder: ColumnFinder, model: ModelSpec, data: Data) -> Selection:
        files = [file for files in finder.by_field.values() for file in files]
        has_column = bool(data.text or data.messages)
        is_table = finder.files and not all(is_plain_text(*file, has_column) for file in files)
        if is_table and not data.text and (dialogues := _select_dialogues(finder, data)):
            return dialogues
        for field in data.changed("messages", "chat_template", "group_by_length"):
            finder.refuse(
                field, f"{NO_EFFECT} on running text, which is cut into rows of one length"
            )
        if is_table:
            return Selection(TextSpec.name, text_columns(finder, data))
        if data.text and files and all(info.format == "text" for _, info in files):
            finder.refuse("text", "has no effect on plain text, which has no columns")
        return Selection(TextSpec.name, [])


def _select_dialogues(finder: ColumnFinder, data: Data) -> Selection | None:
    """Chats have no target, and that of a pair is its completion."""
    if not finder.train:
        return None
    has_pairs = all(map(finder.spelling, _PAIR))
    if data.messages or finder.spelling("messages"):
        names = [data.messages or "messages", *filter(finder.spelling, [TOOLS])]
        if has_pairs and not data.messages:
            finder.warnings.append(
                "the rows are read as chats, so prompt and completion are unused"
            )
    elif has_pairs:
        names = list(_PAIR)
    else:
        return None
    columns = [
        finder.own_type(finder.spelling(TOOLS) or TOOLS)
        if name == TOOLS and name != names[0]
        else finder.find_lists("messages" if data.messages else "train", name)
        for name in names
    ]
    found = [each.model_copy(update={"reason": "the task reads it"}) for each in columns if each]
    if names == list(_PAIR) and len(found) == 2:
        name = finder.spelling(TOOLS) if found[0].meaning == "list" else None
        tools = [each for each in [name and finder.own_type(name)] if each]
        return Selection(TextSpec.name, [found[0], *tools], found[1])
    if found and found[0].meaning == "list":
        found[0] = found[0].model_copy(update={"reason": "it holds the chats"})
    return Selection(TextSpec.name, found)


def is_plain_text(name: str, info: FileInfo, has_text_column: bool) -> bool:
    """Lines with tabs or commas can make a .txt file look like a table."""
    is_named_text = name.lower().removesuffix(".gz").endswith(".txt")
    return info.format == "text" or (is_named_text and not has_text_column)
