"""The dataset of extractive question answering."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from service.data.codec import DataContext, counted
from service.data.examples import TARGET, Arrays, Dataset
from service.data.files import Source
from service.data.formats import read_questions
from service.data.overlap import overlap_warnings
from service.data.records import Records, RecordWriter, Rows, Store, StoredExamples
from service.data.row_schema import KnownColumn, RowSchema
from service.data.split import hold_out_groups, too_few_rows
from service.data.tokenizer import TOKEN_IDS
from service.data.workspace import Stores
from service.inputs.text.tokens import TOKENS, Padder, TextInputs
from service.specs.data import Data
from service.tasks.question_answering.windows import (
    CONTEXT,
    CUT,
    QUESTION,
    SPANS,
    UNANSWERABLE,
    UNREACHABLE,
    WINDOW_FIELDS,
    WindowMaker,
    pairs_in,
)

_SAMPLE_QUESTIONS = 1000


class _Split(BaseModel):
    held_out: list[int]
    warnings: list[str]


@dataclass(frozen=True)
class Spans:
    """`TARGET` is bool [rows, length, 2]: every true start and end in the window.

    A window without the answer marks its first token.
    """

    may_abstain: bool = False
    """Whether some training questions have no answer."""


def stride_of(data: Data) -> int:
    return data.max_length // 3 if data.stride is None else data.stride


def question_dataset(context: DataContext) -> Dataset:
    assert context.tokenizer
    workspace, data, tokenizer = context.workspace, context.data, context.tokenizer
    stride = stride_of(data)
    maker = WindowMaker(tokenizer, data.max_length, stride)

    def parse(source: Source, writer: RecordWriter, _: Path) -> None:
        limit = _SAMPLE_QUESTIONS if workspace.is_sample else None
        maker.write(islice(read_questions(source), limit), writer)

    settings = [tokenizer.fingerprint, data.max_length, stride]
    stores = workspace.parse("windows", settings, WINDOW_FIELDS, parse)
    split_settings = [stores.key, data.validation_fraction, data.split_seed]
    split = workspace.cache.value(
        "split", split_settings, _Split, partial(_split, stores, data), workspace.sources
    )
    padder = Padder(tokenizer)
    decode = partial(_decode, padder)
    train, validation, test = (
        StoredExamples(rows, decode, padder.lengths) if rows else None
        for rows in stores.split(split.held_out)
    )
    assert train
    return Dataset(
        train,
        validation,
        test,
        TextInputs([], data.max_length, tokenizer),
        Spans(stores.train.count(UNANSWERABLE) > 0),
        [*_warnings(stores, maker), *split.warnings],
        schema=RowSchema(
            features=[
                KnownColumn(name=name, type="text", meaning="text")
                for name in ("question", "context")
            ]
        ),
    )


def _split(stores: Stores, data: Data) -> _Split:
    held_out = []
    if stores.validation is None and data.validation_fraction:
        held_out = _hold_out(stores.train, data.validation_fraction, data.split_seed)
    return _Split(held_out=held_out, warnings=overlap_warnings(stores.split(held_out), [TOKENS]))


def _hold_out(store: Store, fraction: float, seed: int) -> list[int]:
    """Whole contexts, so that training reads none of them; with only one, whole questions."""
    rows = Rows(store)
    groups = rows.gather(lambda records: records[CONTEXT]["digest"])
    if (groups == groups[0]).all():
        groups = rows.gather(lambda records: records[QUESTION]["digest"])
    if (groups == groups[0]).all():
        raise too_few_rows("there is only one question")
    return hold_out_groups(groups, fraction, seed)


def _decode(padder: Padder, store: Store, records: Records) -> Arrays:
    arrays = padder.decode(store, records)
    target = np.zeros((*arrays[TOKEN_IDS].shape, 2), bool)
    for marks, blob in zip(target, store.blobs(records[SPANS]), strict=True):
        marks[pairs_in(blob) if blob else 0, [0, 1]] = True
    return arrays | {TARGET: target}


def _warnings(stores: Stores, maker: WindowMaker) -> Iterator[str]:
    for what, message in (
        (CUT, f"cut {{}} at {maker.longest_question} tokens; raise data.max_length to keep more"),
        (UNREACHABLE, "no window holds a whole answer to {}; raise data.stride or data.max_length"),
    ):
        if count := sum(store.count(what) for store in stores.present):
            yield message.format(counted(count, "question"))
    unanswerable = sum(store.count(UNANSWERABLE) for store in stores.present)
    if unanswerable and not stores.train.count(UNANSWERABLE):
        yield (
            "every training question has an answer, so the model always gives one, and is wrong "
            f"on the {counted(unanswerable, 'held-out question')} with none"
        )
