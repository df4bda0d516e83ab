from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from service.data.columns import ColumnFinder, Selection
from service.data.names import find_column
from service.inputs.text.spec import TextSpec
from service.networks.spec import ModelSpec
from service.specs.data import Data
from service.specs.faults import listing
from service.tasks.spec import TaskSpec

_COLUMNS = ("question", "context", "answers")


class QuestionAnsweringSpec(TaskSpec):
    name = "question_answering"
    implementation = "service.tasks.question_answering.task:QuestionAnswering"
    metrics = {"exact_match": "max", "f1": "max", "loss": "min"}
    fields = ("data.stride", "data.max_answer_length", "data.group_by_length")
    models = ("pretrained",)
    formats = ("squad",)
    needs = "SQuAD JSON, or a table with the columns question, context and answers"

    def with_defaults(self, data: dict[str, Any], model: object) -> dict[str, Any]:
        with suppress(ValidationError):
            if (checked := Data.model_validate(data)).stride is None:
                return {**data, "stride": checked.max_length // 3}
        return data

    def select(self, finder: ColumnFinder, model: ModelSpec, data: Data) -> Selection:
        for field, files in finder.by_field.items():
            for name, info in finder.tables(files):
                names = [column.name for column in info.columns or []]
                if not all(find_column(key, names) for key in _COLUMNS):
                    problem = f"{name} has the columns {listing(names)}"
                    finder.refuse(field, f"{problem}, but {self.name} needs {self.needs}")
        if finder.faults or not finder.train:
            return Selection(TextSpec.name, [])
        *texts, answers = (finder.own_type(finder.spelling(key) or key) for key in _COLUMNS)
        return Selection(
            TextSpec.name, [each.taken_as("text", "the task reads it") for each in texts], answers
        )
