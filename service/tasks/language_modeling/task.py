from itertools import groupby
from typing import Any

import numpy as np
import tensorflow as tf

from service.data.codec import DataContext
from service.data.description import TextPart, Transcript
from service.data.examples import TARGET, UNKNOWN, Arrays, Dataset, Examples
from service.data.tokenizer import PADDING_MASK, TOKEN_IDS, TextTokenizer
from service.inputs.input import Batch, Input
from service.inputs.text.spec import TextSpec
from service.inputs.text.tokens import TextInputs
from service.networks.network import Head, Network
from service.specs.data import Data
from service.specs.generation import GenerationRequest, Prompt
from service.tasks.language_modeling.corpus import NextTokens, corpus_dataset
from service.tasks.language_modeling.dialogues import dialogue_dataset
from service.tasks.language_modeling.generator import TextGenerator
from service.tasks.language_modeling.head import LanguageModel
from service.tasks.language_modeling.template import with_template
from service.tasks.task import (
    MeanMetric,
    Metric,
    Task,
    TaskOptions,
    Tensors,
    known_count,
    known_in_rows,
    known_sum,
    real_targets,
)


class LanguageModeling(Task):
    Target = NextTokens
    target_filler = UNKNOWN
    # Each row's logits hold millions of values.
    checked_rows = 2

    def __init__(self, target: NextTokens, options: TaskOptions) -> None:
        super().__init__(target, options)
        self.is_scored_at_start = target.form != "text"

    @classmethod
    def dataset(cls, context: DataContext) -> Dataset:
        is_dialogues = context.selection.features and not context.data.text
        return dialogue_dataset(context) if is_dialogues else corpus_dataset(context)

    @classmethod
    def preprocessing_without_data(
        cls, tokenizer: TextTokenizer, data: Data
    ) -> tuple[str, Any, Any]:
        longest = min(data.max_length, tokenizer.generation.longest_row or data.max_length)
        inputs = TextInputs([], longest, with_template(tokenizer, data.chat_template), False)
        return TextSpec.name, inputs, NextTokens()

    @property
    def head(self) -> Head:
        smoothing = self.options.train.label_smoothing
        return Head("language_modeling", None, transformer=LanguageModel, label_smoothing=smoothing)

    def count(self, batch: Batch) -> tf.Tensor:
        return known_count(batch)

    def row_counts(self, batch: Batch) -> tf.Tensor:
        return known_in_rows(batch)

    def loss_sum(self, outputs: tf.Tensor, batch: Batch, training: bool) -> tf.Tensor:
        """Takes what `LanguageModel.scored` gives."""
        return outputs if training else known_sum(outputs, real_targets(batch), batch)

    def observe(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return {}

    def new_metric(self, examples: Examples | None) -> Metric:
        return MeanMetric(lambda _, loss: {"perplexity": _perplexity(loss)})

    def answer(self, outputs: tf.Tensor) -> Tensors:
        return {"logits": outputs}

    def transcript(self, given: Input, row: Arrays) -> Transcript | None:
        if self.target.form == "text" or given.tokenizer is None:
            return None
        ids = row[TOKEN_IDS][row[PADDING_MASK] > 0].tolist()
        is_trained = [False, *(row[TARGET][: len(ids) - 1] >= 0).tolist()]
        parts, count, shown = [], 0, 0
        for flag, run in groupby(is_trained):
            count += len(list(run))
            # A part decoded alone could lose the space that it begins with.
            text = given.tokenizer.backend.decode(ids[:count], skip_special_tokens=False)
            parts.append(TextPart(text=text[shown:], is_trained=flag))
            shown = len(text)
        positions = np.flatnonzero(is_trained).tolist()
        return Transcript(parts=parts, token_ids=ids, trained_positions=positions)

    def new_generator(self, network: Network, given: Input) -> TextGenerator:
        assert given.tokenizer
        return TextGenerator(network, given.tokenizer)

    def sample_requests(self) -> list[GenerationRequest]:
        def request(prompt: Prompt) -> dict[str, Any]:
            if isinstance(prompt, str) and self.target.form == "chats":
                prompt = [{"role": "user", "content": prompt}]
            return {"prompt" if isinstance(prompt, str) else "messages": prompt}

        evaluation = self.options.evaluation
        return [
            GenerationRequest(**request(each), max_tokens=evaluation.max_tokens)
            for each in evaluation.prompts
        ]


def _perplexity(loss: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(loss))
