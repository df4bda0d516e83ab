"""Language modeling: documents joined by the end token and cut into rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from service.data.codec import DataContext
from service.data.examples import TARGET, UNKNOWN, Arrays, Dataset, Indices, Origin
from service.data.files import Column, InvalidData, Source
from service.data.formats import read_text
from service.data.records import HEAP_FILE, RECORDS_FILE, JoinedFiles, Part, RecordWriter, Store
from service.data.split import held_out_count
from service.data.tokenizer import PADDING_MASK, TOKEN_IDS, TextTokenizer
from service.data.workspace import Workspace
from service.inputs.text.tokens import Padder, TextInputs, encode_plainly, token_dtype
from service.tasks.language_modeling.spec import is_plain_text

PIECE_CHARACTERS = 1 << 15

_MAX_PIECE_LENGTH = 1 << 20
_SAMPLE_CHARACTERS = 1 << 20
_WORD_ENDS = (re.compile(r"(?<=\S)\s"), re.compile(r"(?<=\w)\W"), re.compile("(?s)."))
_CUTS_TRIED = 16
_CONTEXT = 256


@dataclass(frozen=True)
class NextTokens:
    """`TARGET` is int32 [rows, length]: the token after each one, or `UNKNOWN` if not trained."""

    form: Literal["text", "chats", "pairs"] = "text"


def corpus_dataset(context: DataContext) -> Dataset:
    assert context.tokenizer
    workspace, data, tokenizer = context.workspace, context.data, context.tokenizer
    columns = context.selection.features
    # The heap is the stream of tokens, so one entry serves every max_length. A record is the
    # offset at which a document starts.
    stores = workspace.parse(
        "corpus",
        [
            tokenizer.fingerprint,
            [column.name for column in columns],
            *tokenizer.generation.start_ids,
        ],
        [("start", "<i8", ())],
        partial(_parse, workspace, columns, tokenizer),
    )
    padder = Padder(tokenizer)
    train = CorpusRows(stores.train, padder, data.max_length)
    validation = None
    if stores.validation is not None:
        validation = CorpusRows(stores.validation, padder, data.max_length)
    elif data.validation_fraction:
        kept = len(train) - held_out_count(len(train), data.validation_fraction)
        train = CorpusRows(stores.train, padder, data.max_length, slice(kept))
        validation = CorpusRows(stores.train, padder, data.max_length, slice(kept, None))
    test = None if stores.test is None else CorpusRows(stores.test, padder, data.max_length)
    trained = {source.sha256 for source in workspace.train}
    warnings = [
        f"{source.name} is also in the training data, which flatters the {field} metrics"
        for field in ("validation", "test")
        for source in workspace.by_field[field]
        if source.sha256 in trained
    ]
    inputs = TextInputs([], data.max_length, tokenizer, is_padded=False)
    return Dataset(train, validation, test, inputs, NextTokens(), warnings)


class CorpusRows:
    """Only the corpus's last row can be short, and it is padded."""

    lengths = None

    def __init__(self, store: Store, padder: Padder, width: int, rows: slice = slice(None)) -> None:
        self._store = store
        self._padder = padder
        self._width = width
        self._stream = JoinedFiles([part.folder / HEAP_FILE for part in store.parts])
        self._row_bytes = width * padder.dtype.itemsize
        # Each document is stored with an end token after it, which the last one does not need.
        self._size = self._stream.size - padder.dtype.itemsize
        tokens = self._size // padder.dtype.itemsize
        if tokens < 2:
            raise InvalidData(f"{store.parts[0].name} has too little text to predict a token")
        # A last row of one token would have nothing to predict.
        self._rows = range(tokens // width + (tokens % width > 1))[rows]

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, indices: Indices) -> Arrays:
        starts = self._offsets(indices)
        stops = np.minimum(starts + self._row_bytes, self._size)
        rows = self._stream.read(starts, stops - starts)
        for at in np.flatnonzero(self._stream.files_at(starts) != self._stream.files_at(stops - 1)):
            rows[at] = self._stream.read_range(starts[at], stops[at])
        arrays = self._padder.pad(rows, self._width)
        target = np.full_like(arrays[TOKEN_IDS], UNKNOWN)
        target[:, :-1] = np.where(arrays[PADDING_MASK], arrays[TOKEN_IDS], UNKNOWN)[:, 1:]
        return arrays | {TARGET: target}

    def origins(self, indices: Indices) -> list[Origin]:
        """In a table, the row in which each example starts; in plain text, its own number."""
        offsets = self._offsets(indices)
        files = self._stream.files_at(offsets)
        return [
            self._origin(self._store.parts[file], int(offset - self._stream.starts[file]))
            for file, offset in zip(files, offsets, strict=True)
        ]

    def files(self, indices: Indices) -> Indices:
        return self._stream.files_at(self._offsets(indices))

    def _origin(self, part: Part, offset: int) -> Origin:
        if not (path := part.folder / RECORDS_FILE).stat().st_size:
            return Origin(part.name, offset // self._row_bytes)
        document_starts = np.memmap(path, "<i8", "r")
        return Origin(part.name, int(np.searchsorted(document_starts, offset, side="right")) - 1)

    def _offsets(self, indices: Indices) -> Indices:
        return (np.asarray(indices, np.int64) + self._rows.start) * self._row_bytes


def _parse(
    workspace: Workspace,
    columns: Sequence[Column],
    tokenizer: TextTokenizer,
    source: Source,
    writer: RecordWriter,
    _: Path,
) -> None:
    dtype = token_dtype(tokenizer)
    start = np.array(tokenizer.generation.start_ids, dtype).tobytes()
    end = np.array([tokenizer.end_id], dtype).tobytes()

    def encode(texts: Iterable[str]) -> Iterator[bytes]:
        if tokenizer.is_bytes:
            arrays = (np.frombuffer(text.encode(), np.uint8).astype(dtype) for text in texts)
        else:
            arrays = (np.array(ids, dtype) for ids in encode_plainly(tokenizer, texts))
        return (array.tobytes() for array in arrays)

    def started(tokens: bytes) -> bytes:
        return tokens if tokens.startswith(start) else start + tokens

    if is_plain_text(source.name, workspace.info(source), bool(columns)):
        blocks = workspace.limit(read_text(source), _SAMPLE_CHARACTERS)
        for tokens in encode(_pieces(blocks, tokenizer)):
            writer.extend_heap(tokens if writer.heap_size else started(tokens))
        if writer.heap_size:
            writer.extend_heap(end)
        return
    for batch in workspace.batches(source, columns):
        documents = [list(_pieces([text or ""], tokenizer)) for text in batch.column(0).to_pylist()]
        encoded = encode(piece for pieces in documents for piece in pieces)
        records = np.zeros(len(documents), writer.dtype)
        for place, pieces in enumerate(documents):
            records["start"][place] = writer.heap_size
            if tokens := b"".join(islice(encoded, len(pieces))):
                writer.extend_heap(started(tokens) + end)
        writer.append(records)


def _pieces(blocks: Iterable[str], tokenizer: TextTokenizer) -> Iterator[str]:
    """One document, in pieces whose ids together are those of the whole."""
    text = ""
    for block in blocks:
        text += block
        start, reach = 0, PIECE_CHARACTERS
        while start + reach + 2 * PIECE_CHARACTERS <= len(text):
            cut = start + reach
            if not tokenizer.is_bytes and reach < _MAX_PIECE_LENGTH:
                cut = _harmless_cut(text, cut, tokenizer) or 0
            if cut:
                yield text[start:cut]
                start, reach = cut, PIECE_CHARACTERS
            else:
                reach += PIECE_CHARACTERS
        text = text[start:]
    if text:
        yield text


def _harmless_cut(text: str, after: int, tokenizer: TextTokenizer) -> int | None:
    """A place where this tokenizer gives the same ids for the two sides as for both together."""
    for word_end in _WORD_ENDS:
        for match in islice(word_end.finditer(text, after, after + PIECE_CHARACTERS), _CUTS_TRIED):
            cut = match.start()
            sides = text[max(cut - _CONTEXT, 0) : cut], text[cut : cut + _CONTEXT]
            left, right, both = (
                tokenizer.backend.encode(part, add_special_tokens=False).ids
                for part in (*sides, "".join(sides))
            )
            if left + right == both:
                return cut
    return None
