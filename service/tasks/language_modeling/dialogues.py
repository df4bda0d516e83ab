"""The dataset of chats, or of prompts and completions: one row each, with a loss on the replies."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from service.data.codec import DataContext, counted
from service.data.description import Dialogues, TokenCounts
from service.data.examples import TARGET, UNKNOWN, Arrays, Dataset
from service.data.files import InvalidData, Source
from service.data.formats import read_cells
from service.data.overlap import overlap_warnings
from service.data.records import BLOB, ROW, Records, RecordWriter, Rows, Store, StoredExamples
from service.data.split import hold_out_rows
from service.data.tokenizer import TOKEN_IDS
from service.data.workspace import SAMPLE_ROWS, Stores
from service.inputs.text.tokens import SECOND_SEGMENT, TOKEN_FIELDS, TOKENS, Padder, TextInputs
from service.specs.faults import NO_EFFECT, refuse
from service.tasks.language_modeling.corpus import NextTokens
from service.tasks.language_modeling.messages import (
    BadChat,
    checked_messages,
    parsed_list,
    without_nulls,
)
from service.tasks.language_modeling.replies import Dialogue, encode_chat, encode_pair
from service.tasks.language_modeling.template import FIELD, ChatTemplate, with_template

IS_TRAINED, TRAINED, IS_CUT = "is_trained", "trained", "is_cut"
FIELDS = [*TOKEN_FIELDS, (IS_TRAINED, BLOB, ()), (TRAINED, "<i4", ()), (IS_CUT, "?", ())]
_TOO_LONG, _NO_REPLY, _EMPTY, _SPECIAL = "too long", "no reply", "empty", "special"
_REASONING = "reasoning"
_MESSAGES = re.compile(r'\[\s*\{(?=.*"content")(?=.*"role":\s*"assistant")', re.DOTALL)


class _Split(BaseModel):
    held_out: list[int]
    counts: dict[str, TokenCounts]
    warnings: list[str]


class _Parser:
    def __init__(self, context: DataContext) -> None:
        assert context.tokenizer
        data, selection = context.data, context.selection
        self.tokenizer = with_template(context.tokenizer, data.chat_template)
        self.columns = [each.name for each in (*selection.features, selection.target) if each]
        self._workspace, self._is_split = context.workspace, selection.target is not None
        self.template = None
        if not selection.target or selection.features[0].meaning == "list":
            self.template = ChatTemplate(self.tokenizer)
            self.tokenizer = self.tokenizer.with_generation(stop_ids=self.template.stop_ids)
        elif data.chat_template:
            raise refuse(FIELD, f"{NO_EFFECT} on prompts and completions that are plain texts")
        longest = self.tokenizer.generation.longest_row or data.max_length
        self.max_length, self.padder = min(data.max_length, longest), Padder(self.tokenizer)
        self._limit = SAMPLE_ROWS if context.workspace.is_sample else None
        added = self.tokenizer.backend.get_added_tokens_decoder().values()
        special = (re.escape(each.content) for each in added if each.special)
        self._special = re.compile("|".join(special) or "(?!)")

    @property
    def settings(self) -> list[object]:
        text = [self.tokenizer.fingerprint, asdict(self.tokenizer.generation), self.max_length]
        return [*text, self.columns, self._is_split, bool(self.template)]

    def __call__(self, source: Source, writer: RecordWriter, _: Path) -> None:
        is_parquet = self._workspace.info(source).format == "parquet"
        for row, (place, cells) in enumerate(islice(read_cells(source, self.columns), self._limit)):
            try:
                dialogue = self._chat(cells, is_parquet) if self.template else self._pair(cells)
                self._write(row, dialogue, writer)
            except BadChat as error:
                raise InvalidData(f"{source.name}: {place}: {error}") from None

    def _pair(self, cells: list[str | None]) -> Dialogue:
        for name, cell in zip(self.columns, cells, strict=True):
            if cell is None:
                raise BadChat(f"{name} is missing")
        if _MESSAGES.match(cells[1] or ""):
            raise BadChat("the completion is a list of messages, so the prompt should be one too")
        return encode_pair(self.tokenizer, cells[0] or "", cells[1] or "")

    def _chat(self, cells: list[str | None], is_parquet: bool) -> Dialogue:
        """The cells are the messages, perhaps the tools, and perhaps a completion."""

        def parsed(at: int) -> list[Any]:
            value = parsed_list(cells[at], self.columns[at])
            return without_nulls(value) if is_parquet else value

        assert self.template
        messages = checked_messages(parsed(0), self.columns[0])
        if self._is_split:
            completion = checked_messages(parsed(-1), self.columns[-1])
            messages = [each | {"weight": 0} for each in messages] + completion
        has_tools = len(cells) - self._is_split > 1 and cells[1]
        return encode_chat(self.tokenizer, self.template, messages, parsed(1) if has_tools else [])

    def _write(self, row: int, dialogue: Dialogue, writer: RecordWriter) -> None:
        is_trained, is_cut = np.zeros(self.max_length, bool), False
        for reply in dialogue.replies:
            is_trained[reply.start : reply.stop] = True
            if is_cut := reply.stop > self.max_length:
                break
        if not is_trained.any():
            writer.counts[_TOO_LONG if is_cut else _NO_REPLY] += 1
            return
        writer.counts[_EMPTY] += dialogue.has_empty_reply
        writer.counts[_REASONING] += dialogue.loses_reasoning
        writer.counts[_SPECIAL] += any(map(self._special.search, dialogue.texts))
        # What follows the last reply could change no loss.
        length = int(np.flatnonzero(is_trained)[-1]) + 1
        record = np.zeros(1, writer.dtype)
        record[TOKENS] = writer.store([self.padder.to_bytes(dialogue.ids[:length])])
        record[IS_TRAINED] = writer.store([np.packbits(is_trained[:length]).tobytes()])
        record[SECOND_SEGMENT], record[ROW] = length, row
        record[TRAINED], record[IS_CUT] = is_trained.sum(), is_cut
        writer.append(record)


def dialogue_dataset(context: DataContext) -> Dataset:
    workspace, data, parser = context.workspace, context.data, _Parser(context)
    stores = workspace.parse("dialogues", parser.settings, [*FIELDS, (ROW, "<i8", ())], parser)
    limit = f"data.max_length ({parser.max_length:,} tokens)"
    if parser.max_length < data.max_length:
        limit = f"the model's longest row ({parser.max_length:,} tokens)"
    for store in stores.present:
        if not len(store):
            cause = f"begins within {limit}" if store.count(_TOO_LONG) else "is there to train on"
            raise InvalidData(f"{store.parts[0].name} has nothing to learn: no reply {cause}")
    settings = [stores.key, data.validation_fraction, data.split_seed]
    make = partial(_split, stores, context, parser.padder)
    split = workspace.cache.value("dialogue-split", settings, _Split, make, workspace.sources)
    train, validation, test = (
        StoredExamples(rows, partial(_decode, parser.padder), parser.padder.lengths)
        if rows
        else None
        for rows in stores.split(split.held_out)
    )
    assert train
    dialogues = Dialogues(form="chats" if parser.template else "pairs", counts=split.counts)
    warnings = [*_warnings(stores, dialogues, limit), *split.warnings]
    if not parser.template and parser.tokenizer.generation.templates:
        warnings.append(
            "each prompt and its completion are joined as they stand, without the model's chat "
            "template; to train it for chats, write the rows as messages"
        )
    inputs = TextInputs([], parser.max_length, parser.tokenizer, is_padded=False)
    target = NextTokens(dialogues.form)
    return Dataset(train, validation, test, inputs, target, warnings, dialogues=dialogues)


def _split(stores: Stores, context: DataContext, padder: Padder) -> _Split:
    data, held_out = context.data, []
    if stores.validation is None and data.validation_fraction:
        held_out = hold_out_rows(len(stores.train), data.validation_fraction, data.split_seed)

    def counts(rows: Rows, store: Store | None) -> TokenCounts:
        return TokenCounts(
            tokens=rows.gather(padder.lengths).sum(),
            trained=rows.gather(lambda records: records[TRAINED]).sum(),
            cut_rows=rows.gather(lambda records: records[IS_CUT]).sum(),
            skipped_rows=store.count(_TOO_LONG) + store.count(_NO_REPLY) if store else 0,
        )

    splits = stores.split(held_out)
    return _Split(
        held_out=held_out,
        counts={name: counts(rows, getattr(stores, name)) for name, rows in splits.present.items()},
        warnings=overlap_warnings(splits, [TOKENS]),
    )


def _decode(padder: Padder, store: Store, records: Records) -> Arrays:
    arrays = padder.decode(store, records)
    ids = arrays[TOKEN_IDS]
    masks = (_unpacked(blob, ids.shape[1]) for blob in store.blobs(records[IS_TRAINED]))
    target = np.full_like(ids, UNKNOWN)
    target[:, :-1] = np.where(list(masks), ids, UNKNOWN)[:, 1:]
    return arrays | {TARGET: target}


def _unpacked(bits: bytes, length: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=length)


def _warnings(stores: Stores, dialogues: Dialogues, limit: str) -> Iterator[str]:
    if cut := sum(each.cut_rows for each in dialogues.counts.values()):
        yield f"cut {counted(cut, 'row')} at {limit}, so some of their replies are not learnt whole"
    for what, message in (
        (_TOO_LONG, f"left out {{}} in which no reply begins within {limit}"),
        (_NO_REPLY, "left out {} with no reply to train on"),
        (_EMPTY, "found an empty reply in {}, which teaches the model to say nothing"),
        (
            _REASONING,
            "the chat template leaves out the reasoning of earlier replies in {}, so those are "
            "learnt without it; give them weight 0, or end a chat at each reply",
        ),
        (_SPECIAL, "found a special token written out in {}; the model gets it as that token"),
    ):
        if count := sum(store.count(what) for store in stores.present):
            yield message.format(counted(count, "row"))
