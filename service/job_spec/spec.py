"""The whole spec."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from service.networks import Model
from service.optimizers import OPTIMIZERS, Optimizer
from service.optimizers.groups import Groups
from service.specs.base import Count, Integer, Name, Positive, Section, Text, as_list, faults_of
from service.specs.data import Data
from service.specs.faults import Fault
from service.specs.gradients import Average, Clip, Freeze, Guard, Regularization
from service.specs.init import Init
from service.specs.loss import Loss
from service.specs.resources import Resources
from service.specs.run import Checkpointing, Evaluation, Summaries, Train
from service.specs.schedule import Constant, Schedule
from service.tasks import TASKS

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]
LabelText = Annotated[Text, Field(max_length=200)]


class JobSpec(Section):
    shorthands = ("recipe",)

    version: Literal[1] = 1
    name: Name | None = None
    labels: Annotated[dict[LabelText, LabelText], Field(max_length=100)] = {}
    priority: Integer = 0
    """Higher runs first."""
    max_attempts: Count = 3
    """How often the job may be started, when faults of the machine end it."""
    timeout_seconds: Positive | None = None
    """Of running, over all attempts."""
    task: TaskName
    model: Model
    data: Data
    loss: Loss | None = None
    """By default the loss that a Keras model was compiled with, or else the task's first."""
    optimizer: Optimizer = OPTIMIZERS["adamw"](type="adamw")
    groups: Groups = []
    """Variables with a rate or an optimizer of their own."""
    regularization: Regularization = Regularization()
    schedule: Schedule = Constant(type="constant")
    freeze: Freeze = Freeze()
    clip: Clip = Clip()
    average: Average | None = None
    """Evaluate and export a moving average of the weights."""
    guard: Guard = Guard()
    train: Train
    evaluation: Evaluation = Evaluation()
    checkpoint: Checkpointing = Checkpointing()
    summaries: Summaries = Summaries()
    init: Init | None = None
    resources: Resources = Resources()


@cache
def section_adapter(name: str) -> TypeAdapter[Any]:
    """Checks one top-level field alone."""
    field = JobSpec.model_fields[name]
    annotation: Any = Annotated[field.annotation, None, *field.metadata]
    return TypeAdapter(annotation)


def section_faults(name: str, value: object) -> list[Fault]:
    try:
        section_adapter(name).validate_python(value)
    except ValidationError as error:
        return faults_of(error, under=name)
    return []


def file_references(
    data: Data | None, model: Model | None, init: Init | None
) -> Iterator[tuple[str, list[str]]]:
    """Each field that names files, with the names in it."""
    if data:
        yield "data.train", as_list(data.train)
    if data and data.validation:
        yield "data.validation", as_list(data.validation)
    if data and data.test:
        yield "data.test", as_list(data.test)
    for field, name in model.files().items() if model else ():
        yield field, [name]
    if init and init.file:
        yield "init.file", [init.file]
