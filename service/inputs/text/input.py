from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf
from numpy.typing import NDArray
from pydantic import JsonValue
from tokenizers import Tokenizer

from service.data.examples import Arrays
from service.data.new_rows import NewRows
from service.data.tokenizer import PADDING_MASK, SEGMENT_IDS, TOKEN_IDS, TextTokenizer
from service.inputs.input import (
    DEFAULT_SIGNATURE,
    MAX_VALUES_SHOWN,
    Batch,
    Input,
    Sample,
    Signature,
    TransformersCall,
)
from service.inputs.text.codec import TextEncoder
from service.inputs.text.graph_tokenizer.tokenizer import GraphTokenizer, unsupported_feature
from service.inputs.text.tokens import TextInputs

_MADE_UP_TEXT = "It's 9 o'clock at the Caf\u00e9, isn't it?"
_TOKENIZER_FILE = "tokenizer/tokenizer.json"
_CHECKED_CHARACTERS_PER_TOKEN = 8


class TextInput(Input):
    Preprocessing = TextInputs
    preprocessing: TextInputs
    tokenizer: TextTokenizer

    def __init__(self, preprocessing: TextInputs) -> None:
        super().__init__(preprocessing)
        self.tokenizer, self.max_length = preprocessing.tokenizer, preprocessing.max_length
        self.fillers = {TOKEN_IDS: self.tokenizer.pad_id, PADDING_MASK: 0, SEGMENT_IDS: 0}
        self.column_kinds = dict.fromkeys(preprocessing.columns, "text")

    def signatures(self, own_model: keras.Layer | None) -> dict[str, Signature]:
        names = list(self.fillers) if self.preprocessing.is_padded else [TOKEN_IDS]
        tokens = Signature(dict.fromkeys(names, tf.TensorSpec([None, None], tf.int32)), _completed)
        if not self.preprocessing.columns:
            return {DEFAULT_SIGNATURE: tokens}
        if self._why_token_ids:
            return {DEFAULT_SIGNATURE: tokens, "tokens": tokens}
        graph = GraphTokenizer(self.tokenizer, self.max_length)
        columns = dict(zip(("text", "text_pair"), self.preprocessing.columns, strict=False))
        inputs = dict.fromkeys(columns, tf.TensorSpec([None], tf.string))
        texts = Signature(inputs, lambda given: graph(**given), columns, resources=graph)
        return {DEFAULT_SIGNATURE: texts, "tokens": tokens}

    @cached_property
    def _why_token_ids(self) -> str | None:
        """None if the SavedModel takes the texts, or if the task's never does."""
        if not (self.preprocessing.columns and (feature := unsupported_feature(self.tokenizer))):
            return None
        return (
            f"The SavedModel takes token ids and not text, because it cannot hold a tokenizer "
            f"that has {feature}. Make the ids with the export's {_TOKENIZER_FILE}."
        )

    def transformers_call(self) -> TransformersCall:
        texts = '["A text"]' + ', ["Its pair"]' * (len(self.preprocessing.columns) == 2)
        note = "With `truncation=True`, the tokenizer cuts a row at the length that training used."
        return TransformersCall("tokenizer", f"{texts}, padding=True, truncation=True", note)

    def export_warnings(self) -> list[str]:
        return [f"{why} Predictions take text as usual."] if (why := self._why_token_ids) else []

    def encode(self, rows: NewRows) -> Arrays:
        columns = [rows.cells[name] for name in self.preprocessing.columns]
        ids, second_segments, were_cut = self._encoder(columns)
        rows.warn(were_cut, None, f"the text is cut at data.max_length ({self.max_length} tokens)")
        return self._encoder.padder.batch(ids, second_segments)

    @cached_property
    def _encoder(self) -> TextEncoder:
        is_pair = len(self.preprocessing.columns) == 2
        return TextEncoder(self.tokenizer, self.max_length, is_pair=is_pair)

    def lengths(self, batch: Arrays) -> NDArray[Any]:
        return np.asarray(batch[PADDING_MASK].sum(axis=1))

    def made_up_rows(self) -> Sample:
        columns, backend = self.preprocessing.columns, deepcopy(self.tokenizer.backend)
        backend.enable_truncation(self.max_length)
        row = backend.encode(*[_MADE_UP_TEXT] * max(len(columns), 1))
        parts = {TOKEN_IDS: row.ids, PADDING_MASK: row.attention_mask, SEGMENT_IDS: row.type_ids}
        batch = {key: np.array([values], np.int32) for key, values in parts.items()}
        return Sample(batch, {column: [_MADE_UP_TEXT] for column in columns})

    def show(self, batch: Arrays) -> list[dict[str, JsonValue]]:
        spell, rows = (
            self.tokenizer.backend.id_to_token,
            zip(batch[TOKEN_IDS], batch[PADDING_MASK], strict=True),
        )
        return [
            {"tokens": list(map(spell, ids[mask > 0][:MAX_VALUES_SHOWN].tolist()))}
            for ids, mask in rows
        ]

    def add_to_export(
        self, folder: Path, model_files: Callable[[], Mapping[str, bytes]]
    ) -> dict[str, Any]:
        (folder / "tokenizer").mkdir()
        for name, content in model_files().items():
            (folder / "tokenizer" / name).write_bytes(content)
        backend, pad_id = self.tokenizer.backend, self.tokenizer.pad_id
        entry = {"file": _TOKENIZER_FILE, "max_length": self.max_length}
        entry |= {"pad_id": pad_id, "end_id": self.tokenizer.end_id}
        if note := self._why_token_ids:
            entry |= {"in_saved_model": False, "columns": self.preprocessing.columns, "note": note}
            # So that a caller cannot forget to cut and pad as training did.
            backend = deepcopy(backend)
            backend.enable_truncation(self.max_length)
            backend.enable_padding(pad_id=pad_id, pad_token=backend.id_to_token(pad_id))
        backend.save(str(folder / _TOKENIZER_FILE))
        return {"tokenizer": entry}

    def added_files_agree(self, folder: Path, sample: Sample) -> bool:
        if not self._why_token_ids:
            return True
        # The library builds every pair of the pieces that it cuts off, so the texts are shortened.
        limit = _CHECKED_CHARACTERS_PER_TOKEN * self.max_length
        cells = (sample.cells[name] for name in self.preprocessing.columns)
        columns = [[text[:limit] for text in texts] for texts in cells]
        ours, *_ = self._encoder([pa.array(texts, pa.string()) for texts in columns])
        shipped = Tokenizer.from_file(str(folder / _TOKENIZER_FILE))
        theirs = (shipped.encode(*row).ids for row in zip(*columns, strict=True))
        return ours == [
            self._encoder.padder.to_bytes(ids or [self.tokenizer.end_id]) for ids in theirs
        ]


def _completed(given: Batch) -> Batch:
    ids = given[TOKEN_IDS]
    return {PADDING_MASK: tf.ones_like(ids), SEGMENT_IDS: tf.zeros_like(ids), **given}
