"""Building a job's model from its dataset, or again from the files that a checkpoint holds."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pkgutil import resolve_name
from typing import Any, cast

import keras
import tensorflow as tf
from pydantic import BaseModel, JsonValue, TypeAdapter

from service.data.examples import Dataset
from service.data.row_schema import RowSchema
from service.data.tokenizer import TextTokenizer
from service.inputs import INPUTS
from service.inputs.input import Input
from service.job_spec.spec import JobSpec
from service.networks.builder import Builder, ModelOrigin
from service.networks.network import Network
from service.protocol import PREPROCESSING_FILE, JobInputs
from service.specs.faults import InvalidSpec, refuse
from service.tasks import TASKS
from service.tasks.task import Task, TaskOptions
from service.training.model.exactness import with_exact_layers
from service.training.model.indices import clamping_indices
from service.training.model.portability import use_portable_kernels
from service.training.model.probe import (
    as_tensors,
    examined,
    first_outputs,
    probe_batch,
    with_gradient_kinds,
)
from service.training.model.trainable import TrainableModel
from service.training.model.variables import assign_roles

# Networks are built and exported here, and only lent to the job's devices.
HOST = "CPU:0"
PROBE_TOKENS = 16


class Preprocessing(BaseModel):
    input_kind: str
    task: str
    input: JsonValue
    target: JsonValue
    columns: RowSchema | None = None


def builder_for(spec: JobSpec, origin: ModelOrigin) -> Builder:
    builder: Builder = resolve_name(spec.model.implementation)(spec.model, origin)
    return builder


def fresh_builder(inputs: JobInputs, report_status: Callable[[str], None]) -> Builder:
    """From the job's files and the hub, as its first attempt found them."""
    revision, date = inputs.pinned.revision, inputs.pinned.date
    origin = ModelOrigin(inputs.files, revision, None, report_status, inputs.is_legacy, date)
    return builder_for(inputs.spec, origin)


def input_of(dataset: Dataset) -> Input:
    return _input_class(dataset.input)(dataset.inputs)


def build_model(spec: JobSpec, builder: Builder, dataset: Dataset) -> TrainableModel:
    """Tries one step on a few rows. Raises `InvalidSpec`."""
    given = input_of(dataset)
    with tf.device(HOST), clamping_indices() if spec.model.is_users_own else nullcontext():
        network, task = _network(spec, builder, given, dataset.target)
        batch = probe_batch(dataset.train)
        if network.scored:
            # Run eagerly, whole rows would take several times the memory of a real step.
            batch = {key: each[:, :PROBE_TOKENS] for key, each in batch.items()}
        if spec.train.compile is True and any(each.dtype == tf.string for each in batch.values()):
            raise refuse("train.compile", "XLA cannot compile a model that takes strings")
        outputs = first_outputs(network, batch)
        network = examined(network, outputs, dataset.train, spec.train, builder.origin.is_legacy)
        task.accept(network, outputs, batch)
        if spec.model.is_users_own and spec.train.precision != "float32":
            network = with_exact_layers(network, batch)
        weights, frozen = assign_roles(spec, network, batch)
        weights = with_gradient_kinds(weights, network, task, batch)
    return TrainableModel(
        dataset.input, given, network, task, weights, builder, dataset.schema, frozen
    )


def definition_of(model: TrainableModel) -> dict[str, bytes]:
    """The files from which `rebuild_model` makes the same model."""
    given, task = model.input, model.task
    preprocessing = Preprocessing(
        input_kind=model.input_kind,
        task=task.head.task,
        input=TypeAdapter(given.Preprocessing).dump_python(given.preprocessing, mode="json"),
        target=TypeAdapter(task.Target).dump_python(task.target, mode="json"),
        columns=model.schema,
    )
    return {
        PREPROCESSING_FILE: preprocessing.model_dump_json().encode(),
        **model.builder.files_to_store(),
    }


def read_preprocessing(content: bytes) -> tuple[str, Input, Any]:
    """The kind of input, that input, and the target's coding."""
    stored = Preprocessing.model_validate_json(content)
    kind = _input_class(stored.input_kind)
    given = kind(TypeAdapter(kind.Preprocessing).validate_python(stored.input))
    target: Any = TypeAdapter(_task_class(stored.task).Target).validate_python(stored.target)
    return stored.input_kind, given, target


def rebuild_model(
    spec: JobSpec, definition: Mapping[str, bytes], is_legacy: bool
) -> TrainableModel:
    """Its weights are still to be loaded."""
    files = dict(definition)
    stored = files.pop(PREPROCESSING_FILE)
    kind, given, target = read_preprocessing(stored)
    schema = Preprocessing.model_validate_json(stored).columns
    builder = builder_for(spec, ModelOrigin(stored=files, is_legacy=is_legacy))
    with tf.device(HOST):
        network, task = _network(spec, builder, given, target)
        # A model may wait for its first input to make its variables, and may reject these rows.
        with suppress(InvalidSpec):
            first_outputs(network, as_tensors(given.made_up_rows().batch))
    weights, frozen = assign_roles(spec, network)
    return TrainableModel(kind, given, network, task, weights, builder, schema, frozen)


def untrained_model(spec: JobSpec, builder: Builder, tokenizer: TextTokenizer) -> TrainableModel:
    """Of a task that generates, without reading its data. `init` is still to be loaded."""
    kind, inputs, target = _task_class(spec.task).preprocessing_without_data(tokenizer, spec.data)
    given = _input_class(kind)(inputs)
    with tf.device(HOST):
        network, task = _network(spec, builder, given, target)
    return TrainableModel(kind, given, network, task, assign_roles(spec, network).weights, builder)


def _network(spec: JobSpec, builder: Builder, given: Input, target: Any) -> tuple[Network, Task]:
    use_portable_kernels()
    # Resets the counters behind automatic layer names, which a process may have used before.
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(spec.train.seed)
    options = TaskOptions(spec.data, spec.train, spec.evaluation, builder.plugin, spec.loss)
    task = _task_class(spec.task)(target, options)
    network = builder.build(given, task.head)
    task.take_loss_of(network)
    return network, task


def _input_class(kind: str) -> type[Input]:
    return cast(type[Input], resolve_name(INPUTS[kind].implementation))


def _task_class(name: str) -> type[Task]:
    return cast(type[Task], resolve_name(TASKS[name].implementation))
