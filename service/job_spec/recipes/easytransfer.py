"""Alibaba's EasyTransfer: the arguments of its train op, or a whole config file."""

from typing import Annotated

from pydantic import Field

from service.job_spec.recipes.params import Params
from service.job_spec.recipes.translation import (
    NORMS_AND_BIASES,
    Fields,
    adam,
    batch_size,
    decay_except_norms_and_biases,
    given,
    optional_patterns,
    tf1_adadelta,
    tf1_adagrad,
    warmup,
)
from service.specs.base import Count, Index, NonNegative, Positive
from service.specs.patterns import MAX_PATTERNS

OPTIMIZERS = ("adam", "lamb", "adagrad", "adadelta")
_Share = Annotated[NonNegative, Field(le=1)]
_LayerCount = Annotated[Index, Field(le=MAX_PATTERNS)]


def translate(params: Params) -> Fields:
    run = params.within("train_config")
    settings = run.within("optimizer_config")
    train = _train(run, settings)
    optimizer = _optimizer(settings, in_file=settings is not params)
    decays = bool(optimizer and optimizer.get("weight_decay", {}).get("rate"))
    return given(
        optimizer=optimizer,
        schedule=_schedule(settings, train.get("steps")),
        freeze=_freeze(settings, decays),
        clip=_clip(settings),
        train=train,
    )


def _train(run: Params, settings: Params) -> Fields:
    size = batch_size(run, "train_batch_size", "batch_size")
    holder = settings if "train_steps" in settings else run
    if "train_steps" not in holder and "num_epochs" in run:
        return given(epochs=run.optional("num_epochs", Count), batch_size=size)
    return given(steps=holder.required("train_steps", Count), batch_size=size)


def _optimizer(params: Params, in_file: bool) -> Fields | None:
    # The train op requires both of these, and the reader of config files has defaults for them.
    key = params.first_of("optimizer_name", "optimizer")
    name = params.choice(key, OPTIMIZERS, "adam" if in_file else None)
    rate = params.number("weight_decay_ratio", 0 if in_file else None)
    match name:
        case "adam":
            return _adam(params, rate)
        case "lamb":
            return {
                "type": "lamb",
                "epsilon": 1e-8,
                "weight_decay": decay_except_norms_and_biases(params, rate),
                "exclude_from_adaptation": optional_patterns(NORMS_AND_BIASES),
            }
        case "adagrad" | "adadelta":
            if rate:
                params.warn(
                    "optimizer.type", f"weight_decay_ratio was not used: {name} ignores it."
                )
            return tf1_adagrad() if name == "adagrad" else tf1_adadelta()
        case _:
            return None


def _adam(params: Params, decay_rate: float) -> Fields:
    decay = {**decay_except_norms_and_biases(params, decay_rate), "bias_corrected": True}
    params.warn(
        "optimizer.weight_decay.bias_corrected",
        "Weight decay is scaled by Adam's bias correction, which weakens it for the first "
        "few thousand steps.",
    )
    if decay_rate:
        return adam(0.9, 0.999, 1e-6, decay)
    params.warn("optimizer.beta2", "With weight_decay_ratio 0, Adam's beta2 is 0.98, not 0.999.")
    return adam(0.9, 0.98, 1e-6, decay)


def _schedule(params: Params, steps: int | None) -> Fields:
    rate = params.number("learning_rate")
    ratio = params.number("warmup_ratio", 0.1, _Share)
    if steps:
        ramp = warmup(int(steps * ratio), toward="current")
    else:
        ramp = {"ratio": ratio, "toward": "current"} if ratio else None
    decay = params.optional("lr_decay", str)
    if decay not in (None, "polynomial"):
        if decay not in ("constant", "none"):
            params.warn("schedule.type", "Any lr_decay but polynomial keeps the rate constant.")
        return given(type="constant", learning_rate=rate, warmup=ramp)
    if ramp:
        params.warn(
            "schedule.warmup.toward",
            "The rate decays during the warmup too, so it never reaches learning_rate.",
        )
    return given(type="linear", learning_rate=rate, start_step=0, decay_steps=steps, warmup=ramp)


def _freeze(params: Params, decays: bool) -> Fields | None:
    count = params.count("num_freezed_layers", 0, _LayerCount)
    if not count:
        return None
    params.warn(
        "freeze.mode",
        "num_freezed_layers only zeroes gradients: the frozen layers count in the clipping "
        f"norm{' and still decay' if decays else ''}. Set freeze.mode to exclude to keep "
        "them out.",
    )
    own = params.written.get("freeze")
    if isinstance(own, dict) and own.get("layers") is not None and "match" not in own:
        # The user's count takes the place of this one.
        return {"mode": "zero_gradient"}
    # Patterns and not freeze.layers, since the original takes a count above the model's.
    layers = optional_patterns(f"layer_{index}/" for index in range(count))
    return {"match": layers, "mode": "zero_gradient"}


def _clip(params: Params) -> Fields | None:
    if not params.flag(params.first_of("clip_norm", "gradient_clip"), True):
        return None
    if "clip_norm_value" not in params:
        params.warn(
            "clip.global_norm",
            "Gradients are clipped to a global norm of 1, the default of clip_norm_value.",
        )
    return {"global_norm": params.number("clip_norm_value", 1, Positive)}
