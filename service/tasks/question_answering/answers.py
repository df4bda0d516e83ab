"""Exact match and F1 of predicted answers, as SQuAD defines them."""

import json
import math
import re
import string
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from service.data.examples import Arrays, Indices
from service.data.records import Records, Rows
from service.tasks.question_answering.windows import (
    CONTEXT,
    CONTEXT_START,
    OFFSETS,
    QUESTION,
    pairs_in,
)

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def normalized_words(answer: str) -> list[str]:
    return _ARTICLES.sub(" ", answer.lower().translate(_PUNCTUATION)).split()


def word_f1(predicted: list[str], true: list[str]) -> float:
    if not predicted or not true:
        return float(predicted == true)
    return 2 * (Counter(predicted) & Counter(true)).total() / (len(predicted) + len(true))


@dataclass
class _Prediction:
    window: Records
    """Any one of the question's records."""
    score: float = -math.inf
    characters: tuple[int, int] = (0, 0)
    no_answer_score: float = math.inf
    """That of the window which is surest to hold an answer."""


class Answered(NamedTuple):
    question: str
    context: str
    truths: list[str]
    prediction: str


class SpanMetric:
    """A question's answer is the span, in any of its windows, with the highest sum of logits."""

    def __init__(self, rows: Rows, max_answer_length: int, may_abstain: bool) -> None:
        self._rows = rows
        self._max_answer_length = max_answer_length
        self._may_abstain = may_abstain
        self._predictions: dict[int, _Prediction] = {}

    def add(self, indices: Indices, observed: Arrays) -> None:
        records, logits = self._rows.read(indices), observed["logits"]
        for at, blob in enumerate(self._rows.store.blobs(records[OFFSETS])):
            window = records[at : at + 1].copy()
            # The windows of one question point to the same place in the heap.
            question = int(window[QUESTION]["start"][0])
            best = self._predictions.setdefault(question, _Prediction(window))
            best.no_answer_score = min(best.no_answer_score, float(logits[at, 0].sum()))
            if len(offsets := pairs_in(blob)):
                in_context = logits[at, window[CONTEXT_START][0] :][: len(offsets)]
                score, first, last = best_span(in_context, self._max_answer_length)
                if score > best.score:
                    best.score, best.characters = score, (offsets[first, 0], offsets[last, 1])

    def scores(self, loss: float) -> dict[str, float]:
        if not self._predictions:
            return {"exact_match": math.nan, "f1": math.nan}
        exact_match, f1 = np.mean([_score(self.answered(each)) for each in self._predictions], 0)
        return {"exact_match": float(exact_match), "f1": float(f1)}

    @property
    def questions(self) -> int:
        return len(self._predictions)

    def question_of(self, index: int) -> int:
        return int(self._rows.read(np.array([index]))[QUESTION]["start"][0])

    def answered(self, question: int) -> Answered:
        best = self._predictions[question]
        (described,), (context,) = (
            self._rows.store.blobs(best.window[field]) for field in (QUESTION, CONTEXT)
        )
        abstains = self._may_abstain and best.no_answer_score > best.score
        (asked, truths), text = json.loads(described), context.decode()
        prediction = "" if abstains else text[slice(*best.characters)].strip()
        return Answered(asked, text, truths, prediction)


def _score(answered: Answered) -> tuple[float, float]:
    predicted = normalized_words(answered.prediction)
    truths = [normalized_words(answer) for answer in answered.truths or [""]]
    return float(predicted in truths), max(word_f1(predicted, truth) for truth in truths)


def best_span(logits: NDArray[np.float32], longest: int) -> tuple[float, int, int]:
    longest = min(longest, len(logits))
    ends = np.concatenate([logits[:, 1], np.full(longest - 1, -np.inf)])
    with np.errstate(invalid="ignore"):
        scores = logits[:, :1] + sliding_window_view(ends, longest)
    first, extent = divmod(int(scores.argmax()), longest)
    return float(scores[first, extent]), first, first + extent
