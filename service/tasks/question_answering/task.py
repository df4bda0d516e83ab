import tensorflow as tf

from service.data.codec import DataContext
from service.data.examples import TARGET, Arrays, Dataset, Examples
from service.data.new_rows import NewRows
from service.data.records import StoredExamples
from service.data.tokenizer import PADDING_MASK
from service.inputs.input import Batch, Input
from service.networks.network import Head
from service.reports.builder import ReportBuilder
from service.tasks.question_answering.answers import SpanMetric
from service.tasks.question_answering.head import SpanModel
from service.tasks.question_answering.prediction import answer_questions
from service.tasks.question_answering.questions import Spans, question_dataset, stride_of
from service.tasks.question_answering.report import QuestionReport
from service.tasks.question_answering.windows import WindowMaker
from service.tasks.task import Run, Task, Tensors, on_real_rows, weighted

EXCLUDED = -1e6


class QuestionAnswering(Task):
    Target = Spans
    target: Spans
    _maker: WindowMaker | None = None
    target_filler = 0
    # A question needs all of its windows.
    evaluates_in_order = True

    @classmethod
    def dataset(cls, context: DataContext) -> Dataset:
        return question_dataset(context)

    @property
    def head(self) -> Head:
        return Head("question_answering", 2, transformer=SpanModel)

    def loss_sum(self, outputs: tf.Tensor, batch: Batch, training: bool) -> tf.Tensor:
        """Minus the log of the probability on all true starts, plus the same for the ends."""
        is_token = batch[PADDING_MASK][..., None] > 0
        anywhere = tf.reduce_logsumexp(tf.where(is_token, outputs, EXCLUDED), axis=1)
        on_answers = tf.reduce_logsumexp(tf.where(batch[TARGET], outputs, EXCLUDED), axis=1)
        return tf.reduce_sum(on_real_rows(weighted(anywhere - on_answers, batch), batch))

    def observe(self, outputs: tf.Tensor, batch: Batch) -> Tensors:
        return {"logits": outputs}

    def new_metric(self, examples: Examples | None) -> SpanMetric:
        assert isinstance(examples, StoredExamples)
        longest = self.options.data.max_answer_length
        return SpanMetric(examples.rows, longest, self.target.may_abstain)

    def new_report(self, examples: Examples | None = None) -> ReportBuilder:
        return QuestionReport(self.new_metric(examples))

    def answer(self, outputs: tf.Tensor) -> Tensors:
        return {"start_logits": outputs[..., 0], "end_logits": outputs[..., 1]}

    def answer_rows(self, rows: NewRows, given: Input, run: Run) -> tuple[Arrays, Arrays]:
        data, may_abstain = self.options.data, self.target.may_abstain
        assert given.tokenizer
        self._maker = self._maker or WindowMaker(given.tokenizer, given.max_length, stride_of(data))
        return answer_questions(rows, self._maker, run, data.max_answer_length, may_abstain), {}
