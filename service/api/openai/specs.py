"""From OpenAI's request for a fine-tuning job to an ordinary spec."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from service.api.openai.shared import Body
from service.models import Job, Json
from service.networks import MODELS
from service.specs.base import Count, Index, Name, Positive
from service.specs.faults import Fault, InvalidSpec
from service.specs.run import expecting

LORA = {"rank": 16, "alpha": 32}
EPOCHS = 3
BATCH_SIZE = 8
MAX_LENGTH = 2048
# The request's own name for each field of the spec that it fills.
PARAMS = {
    "data.train": "training_file",
    "data.validation": "validation_file",
    "model.name": "model",
    "init.job": "model",
    "init.checkpoint": "model",
    "labels": "metadata",
    "name": "suffix",
}
_HOSTED_BY_OPENAI = re.compile(r"ft:|(gpt-\d|o\d|davinci|babbage)[^/]*$")

AutoCount = Annotated[Literal["auto"] | Count, expecting("auto or a count from 1")]


class Hyperparameters(Body):
    batch_size: AutoCount = "auto"
    learning_rate_multiplier: Annotated[
        Literal["auto"] | Positive, expecting("auto or a number above 0")
    ] = "auto"
    n_epochs: AutoCount = "auto"


class Supervised(Body):
    hyperparameters: Hyperparameters = Hyperparameters()


class Method(Body):
    type: str = "supervised"
    supervised: Supervised = Supervised()
    dpo: Json | None = None
    reinforcement: Json | None = None

    def faults(self) -> Iterator[Fault]:
        if self.type != "supervised" or self.dpo or self.reinforcement:
            kind = "dpo" if self.dpo else "reinforcement" if self.reinforcement else self.type
            yield Fault("type", f"{kind[:100]} is not supported; the only method is supervised")


class FineTuningRequest(Body):
    model: Name
    """A Hugging Face id, or a model that was fine-tuned here."""
    training_file: Name
    validation_file: Name | None = None
    method: Method = Method()
    hyperparameters: Hyperparameters = Hyperparameters()
    seed: Index = 0
    suffix: Name | None = None
    """The job's name."""
    metadata: dict[str, str] = {}
    """The job's labels."""
    integrations: Annotated[list[Any], Field(description="Only an empty list.")] = []

    def faults(self) -> Iterator[Fault]:
        if _HOSTED_BY_OPENAI.match(self.model):
            example = "HuggingFaceTB/SmolLM2-135M-Instruct"
            yield Fault("model", f"is one of OpenAI's; give a Hugging Face id, such as {example}")
        if self.integrations:
            yield Fault("integrations", "are not supported")
        if self.changed("hyperparameters") and self.method.changed("supervised"):
            yield Fault("hyperparameters", "are given under method too; keep only those")


def default_rate(model: Json) -> float:
    """What `learning_rate_multiplier` multiplies. It is far lower without LoRA."""
    rate = MODELS[model["type"]].default_rate(model)
    assert rate
    return rate


def spec_of(wanted: FineTuningRequest, parent: tuple[Job, str | int] | None) -> Json:
    """`parent` is the job and the checkpoint, where `model` was fine-tuned here."""
    given = {
        name: value
        for each in (wanted.hyperparameters, wanted.method.supervised.hyperparameters)
        for name, value in each
        if value != "auto"
    }
    batch_size = given.get("batch_size", BATCH_SIZE)
    model: Json = {"type": "pretrained", "name": wanted.model, "lora": LORA}
    init = None
    if parent:
        job, checkpoint = parent
        model = job.spec["model"] | {"revision": job.pinned.get("revision")}
        init = {"job": job.id, "checkpoint": checkpoint}
    spec: Json = {
        "name": wanted.suffix,
        "labels": wanted.metadata,
        "task": "language_modeling",
        "model": model,
        "data": {"train": wanted.training_file, "max_length": MAX_LENGTH},
        "optimizer": {"type": "adamw", "weight_decay": 0},
        "schedule": {
            "type": "linear",
            "learning_rate": default_rate(model) * given.get("learning_rate_multiplier", 1),
            "warmup": {"ratio": 0.03},
        },
        "clip": {"global_norm": 1},
        "train": {
            "epochs": given.get("n_epochs", EPOCHS),
            "batch_size": batch_size,
            "microbatches": math.ceil(batch_size / BATCH_SIZE),
            "seed": wanted.seed,
        },
        "checkpoint": {"every_epochs": 1},
    }
    # OpenAI trains on every row of the file.
    held_out = wanted.validation_file
    spec["data"] |= {"validation": held_out} if held_out else {"validation_fraction": 0}
    return spec | {"init": init} if init else spec


def in_their_names(error: InvalidSpec) -> InvalidSpec:
    def theirs(field: str) -> str:
        return PARAMS.get(field) or re.sub(r"^labels\.", "metadata.", field)

    return InvalidSpec(Fault(theirs(field), message) for field, message in error.faults)
