"""Questions about a context: SQuAD's JSON, or a table with one question a row."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from service.data.files import BOOLEAN_SPELLINGS, InvalidData, Source
from service.data.formats.base import Format, Sample
from service.data.formats.batches import Batch, quoted
from service.data.formats.conversion import spell
from service.data.formats.json_keys import repeated_key_fault
from service.data.formats.json_stream import JsonStream
from service.data.formats.streams import text_chunks
from service.data.names import find_column
from trainop.encodings import without_surrogates

T = TypeVar("T")

_TYPE_NAMES: dict[type, str] = {str: "text", list: "a list"}


class Answer(NamedTuple):
    text: str
    start: int
    """In characters: `context[start : start + len(text)] == text`."""


class Question(NamedTuple):
    id: str
    question: str
    context: str
    answers: list[Answer]
    """Empty if the context does not answer the question."""


class Squad(Format):
    contents = "SQuAD questions"
    is_text = True

    def recognises(self, sample: Sample) -> bool:
        patterns = (r'"data"\s*:\s*\[\s*\{', r'"paragraphs"\s*:\s*\[')
        return sample.text.startswith("{") and all(re.search(p, sample.text) for p in patterns)

    def check(self, source: Source) -> int:
        if not (questions := sum(1 for _ in read_squad(source))):
            raise InvalidData("has no questions")
        return questions


def read_squad(source: Source) -> Iterator[Question]:
    count, stream = 0, JsonStream(text_chunks(source))
    for line, paragraph in _paragraphs(stream):
        place = f"the paragraph on line {line}"
        is_checked = isinstance(paragraph, dict) and not source.is_legacy
        if is_checked and (fault := repeated_key_fault(stream.spelling, paragraph)):
            raise InvalidData(f"{place}: {fault}")
        context = _field(paragraph, "context", str, place)
        for entry in _field(paragraph, "qas", list, place):
            yield _question(entry, context, count, place)
            count += 1


def questions_in_table(batches: Iterable[Batch]) -> Iterator[Question]:
    """From the columns question, context and answers, as Hugging Face data sets have them."""
    count = 0
    for batch in batches:
        columns = {}
        for key in ("question", "context", "answers", "id"):
            if name := find_column(key, batch.columns):
                columns[key] = batch.columns[name]
            elif key != "id":
                raise InvalidData(
                    f'has no column "{key}"; question answering reads SQuAD JSON, '
                    "or a table with the columns question, context and answers"
                )
        for row, entry in enumerate(pa.table(columns).to_pylist()):
            place = batch.place(row)
            entry["answers"] = _listed_answers(entry["answers"], place)
            yield _question(entry, _field(entry, "context", str, place), count, place)
            count += 1


def _paragraphs(stream: JsonStream) -> Iterator[tuple[int, Any]]:
    for _ in _items_under("data", stream):
        for _ in _items_under("paragraphs", stream):
            yield stream.line, stream.value()
    stream.take("")


def _items_under(wanted: str, stream: JsonStream) -> Iterator[None]:
    line, is_found = stream.line, False
    for key in stream.keys():  # noqa: SIM118
        if key == wanted:
            is_found = True
            yield from stream.items()
        else:
            stream.value()
    if not is_found:
        raise InvalidData(f'line {line}: "{wanted}" is missing')


def _listed_answers(answers: Any, place: str) -> Any:
    """Turns {text: [...], answer_start: [...]} into a list of answers."""
    try:
        if isinstance(answers, str):
            answers = json.loads(answers)
        if isinstance(answers, dict):
            pairs = zip(answers["text"], answers["answer_start"], strict=True)
            return [{"text": text, "answer_start": start} for text, start in pairs]
    except (ValueError, KeyError, TypeError):
        raise InvalidData(
            f'{place}: answers should look like {{"text": ["Paris"], "answer_start": [17]}}'
        ) from None
    return answers or []


def _question(entry: Any, context: str, index: int, place: str) -> Question:
    text = _field(entry, "question", str, place)
    id_ = spell(entry.get("id")) or str(index)
    place = f"{place}, question {quoted(id_)}"
    context = without_surrogates(context)
    # Some files write the flag as text.
    is_impossible = (spell(entry.get("is_impossible")) or "").lower() in BOOLEAN_SPELLINGS[True]
    listed = [] if is_impossible else _field(entry, "answers", list, place)
    answers = [_answer(answer, context, place) for answer in listed]
    return Question(id_, without_surrogates(text), context, [a for a in answers if a.text])


def _answer(entry: Any, context: str, place: str) -> Answer:
    """Offsets are often a little off: counted in UTF-16, or before spaces were trimmed."""
    text = without_surrogates(_field(entry, "text", str, place))
    given = (spell(entry.get("answer_start")) or "").strip()
    start = min(int(given), len(context)) if given.isdecimal() else 0
    for spelling in (text, text.strip()):
        nearby = (context.find(spelling, start), context.rfind(spelling, 0, start + len(spelling)))
        if found := [offset for offset in nearby if offset >= 0]:
            return Answer(spelling, min(found, key=lambda offset: abs(offset - start)))
    raise InvalidData(f"{place}: the answer {quoted(text)} is not in the context")


def _field(entry: object, key: str, type_: type[T], place: str) -> T:
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, type_):
        cause = "is missing" if value is None else f"should be {_TYPE_NAMES[type_]}"
        raise InvalidData(f'{place}: "{key}" {cause}')
    return value
