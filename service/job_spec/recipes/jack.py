"""UCL's Jack the Reader: the arguments of a reader's `train`, or a whole config file."""

from pydantic import ValidationError

from service.job_spec.recipes.params import Params
from service.job_spec.recipes.translation import (
    Fields,
    batch_size,
    given,
    tf1_adadelta,
    tf1_adagrad,
    tf1_rmsprop,
)
from service.specs.base import Factor, Number, Positive
from service.specs.data import Data

OPTIMIZERS: dict[str, Fields] = {
    "gd": {"type": "sgd"},
    "adam": {"type": "adam", "epsilon": 1e-8},
    "adagrad": tf1_adagrad(),
    "adadelta": tf1_adadelta(),
    "rmsprop": tf1_rmsprop(),
}


def translate(params: Params) -> Fields:
    if l2 := params.number("l2", 0):
        params.warn(
            "regularization.l2",
            "l2 applies to every variable, biases and norms too. The original adds its "
            "penalty to the reported loss; here it is the metric regularization.",
        )
    return given(
        optimizer=OPTIMIZERS.get(params.choice("optimizer", OPTIMIZERS, "adam") or ""),
        regularization={"l2": l2},
        schedule=_schedule(params),
        clip=_clip(params),
        train=given(
            epochs=params.count(params.first_of("max_epochs", "epochs"), 10),
            batch_size=batch_size(params, "batch_size"),
        ),
    )


def _schedule(params: Params) -> Fields:
    rate = params.number("learning_rate", 1e-3)
    factor = params.number("learning_rate_decay", 1, Factor)
    floor = params.number("min_learning_rate", 1e-4)
    # Only the script that reads config files changes the rate, and these two keys are its own.
    watches_validation = "learning_rate_decay" in params or "min_learning_rate" in params
    rises = watches_validation and rate < floor
    if factor == 1 and not rises:
        return {"type": "constant", "learning_rate": rate}
    if _lacks_validation_rows(params):
        params.warn(
            "schedule.type",
            "learning_rate_decay and min_learning_rate were not used: without validation "
            "rows the rate stays constant.",
        )
        return {"type": "constant", "learning_rate": rate}
    if rises:
        params.warn(
            "schedule.end_learning_rate",
            f"learning_rate is below min_learning_rate, so the first worse validation raises "
            f"it to {floor:g}.",
        )
    return {
        "type": "plateau",
        "learning_rate": rate,
        "factor": factor,
        "patience": 1,
        "end_learning_rate": floor,
        "compare_with": "previous",
    }


def _lacks_validation_rows(params: Params) -> bool:
    try:
        return not Data.model_validate(params.written.get("data")).evaluates
    except ValidationError:
        return False


def _clip(params: Params) -> Fields | None:
    if "clip" not in params:
        bound = abs(params.number("clip_value", 0, Number))
        return {"value": bound} if bound else None
    match params.optional("clip_op", str):
        case None | "clip_by_value":
            bounds = params.optional("clip", tuple[Number, Number])
            if bounds and bounds[0] >= bounds[1]:
                params.refuse("clip", "should be [low, high], with low below high")
            return given(value=bounds)
        case "clip_by_norm":
            return given(norm=params.optional("clip", Positive))
        case _:
            params.warn(
                "clip", "A clip_op other than clip_by_value and clip_by_norm clips nothing."
            )
            return None
