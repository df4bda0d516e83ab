"""A trainer that keeps one model loaded, and answers for its worker until it is ended."""

import json
import logging
from typing import NoReturn

from service.data.new_rows import JsonFloat
from service.protocol import (
    Failed,
    Generate,
    Load,
    Loaded,
    ModelReply,
    Predict,
    Predicted,
    Question,
)
from service.specs.faults import InvalidSpec
from service.strict_json import dumps
from service.tasks import TASKS
from service.training.failures import failure_of
from service.training.link import Link
from service.training.loading import load_model, load_predictor
from service.training.prediction.generations import Generations
from service.training.prediction.predictor import Predictor

logger = logging.getLogger(__name__)


def serve(command: Load, link: Link) -> None:
    """Returns only if the model cannot be loaded."""
    loaded: Predictor | Generations
    try:
        if TASKS[command.inputs.spec.task].generates:
            loaded, columns = Generations(load_model(command, logger.info)), []
        else:
            loaded = load_predictor(command, logger.info)
            columns = loaded.columns()
        link.send(Loaded(columns=columns))
    except Exception as error:
        link.send(failure_of(error))
        return
    _answer_all(loaded, link)


def _answer_all(loaded: Predictor | Generations, link: Link) -> NoReturn:
    while True:
        request = link.next_command()
        assert isinstance(request, Question)
        link.send(answer(loaded, request))


def answer(loaded: Predictor | Generations, request: Question) -> ModelReply | Failed:
    try:
        if isinstance(loaded, Generations):
            assert isinstance(request, Generate)
            return loaded.advance(request)
        assert isinstance(request, Predict)
        rows = json.loads(request.body, parse_float=JsonFloat)["rows"]
        return Predicted(predictions=dumps(loaded.predict(rows)).decode())
    except InvalidSpec as error:
        return Failed(code="invalid_data", message=str(error), faults=error.faults)
    except Exception as error:
        return failure_of(error)
