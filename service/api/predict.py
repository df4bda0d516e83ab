"""Answers for a few rows at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

from flask import Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.bodies import read_json
from service.api.openapi import Resource, checked
from service.api.shared import CheckpointText, Query, checkpoint_named, context, reply
from service.data.row_schema import InputColumn
from service.errors import TooMany
from service.jobs import live_predictions
from service.protocol import Loaded, Predict, Predicted, Report
from service.specs.base import Section
from service.specs.init import CheckpointName

blueprint = Resource("predict", __name__)

MAX_ROWS = 1000
# Each holds one of the server's threads while its model is loaded.
MAX_WAITING = 64

_waiting = threading.BoundedSemaphore(MAX_WAITING)


class PredictRequest(Section):
    # YAML would read the code 007 as a number, and the country NO as false.
    media_types: ClassVar[tuple[str, ...]] = ("application/json",)

    rows: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_ROWS)]
    """By the training file's own column names. A missing value is null."""
    checkpoint: CheckpointName = "best"


class RowPrediction(BaseModel):
    """With what fits the task. A `custom` task gives its model's outputs by name."""

    model_config = ConfigDict(extra="allow")

    label: str | None = None
    labels: list[str] | None = None
    probabilities: dict[str, float] | None = None
    value: float | list[Any] | None = None
    answer: str | None = None
    warnings: list[str] = []


class PredictView(BaseModel):
    step: int
    predictions: list[RowPrediction]


class InputsQuery(Query):
    checkpoint: CheckpointText = "best"
    """`best`, `latest` or a step."""


class InputsView(BaseModel):
    step: int
    columns: list[InputColumn]


@blueprint.operation("POST /jobs/<job_id>/predict", PredictView, body=PredictRequest)
def predict(job_id: str) -> Response:
    """Predict for up to 1,000 rows, with a kept checkpoint of a job in any state.

    The body may have 16 MiB. The first request waits while a worker loads the model.
    """
    # The trainer gets the text itself, in which 1.50 and long integers are still as written.
    body, document = read_json()
    wanted = checked(PredictRequest, document)
    step, answer = _ask(job_id, wanted.checkpoint, Predict(body=body))
    assert isinstance(answer, Predicted)
    text = f'{{"step":{step},"predictions":{answer.predictions}}}\n'
    return Response(text, mimetype="application/json")


@blueprint.operation("GET /jobs/<job_id>/inputs", InputsView)
def list_inputs(job_id: str, query: InputsQuery) -> Response:
    """List the columns that a prediction needs. A worker loads the model to tell."""
    step, answer = _ask(job_id, checkpoint_named(query.checkpoint), None)
    assert isinstance(answer, Loaded)
    return reply(InputsView(step=step, columns=answer.columns))


def _ask(job_id: str, checkpoint: str | int, question: Predict | None) -> tuple[int, Report]:
    with waiting_for_a_model():
        return live_predictions.ask(context(), job_id, checkpoint, question)


@contextmanager
def waiting_for_a_model() -> Iterator[None]:
    if not _waiting.acquire(blocking=False):
        raise TooMany(f"{MAX_WAITING} predictions are waiting already, which is the limit")
    try:
        yield
    finally:
        _waiting.release()
