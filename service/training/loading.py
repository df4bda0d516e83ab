"""A command's model: built from the job's files, or loaded from a checkpoint."""

import math
from collections.abc import Callable

from service.data.examples import Dataset
from service.data.order import BatchOrder
from service.protocol import (
    Command,
    JobInputs,
    Load,
    Plan,
    ScoreFile,
    Short,
    Train,
)
from service.training.checkpoints.format import load_weights, read_definition, verify_checkpoint
from service.training.checkpoints.inheritance import Inheritance, inheritance_of
from service.training.checkpoints.init import load_initial_weights
from service.training.distribution.replicas import Replicas
from service.training.link import Link
from service.training.model.build import (
    build_model,
    fresh_builder,
    rebuild_model,
    untrained_model,
)
from service.training.model.datasets import prepare
from service.training.model.shards import sharded, use_shards_if_faster
from service.training.model.threads import is_short, use_one_thread_if_faster
from service.training.model.trainable import TrainableModel
from service.training.prediction.predictor import Predictor

ReportStatus = Callable[[str], None]


def build_from_files(
    command: Command | Load, report_status: ReportStatus, link: Link | None = None
) -> tuple[TrainableModel, Dataset, BatchOrder, Inheritance | None]:
    inputs, spec = command.inputs, command.inputs.spec
    builder = fresh_builder(inputs, report_status)
    report_status("reading the data")
    inheritance, tokenizer = inheritance_of(inputs), builder.tokenizer
    kinds = (each for each in spec.model.inputs() if (each.gives == "tokens") == bool(tokenizer))
    quick_bytes = min(kind.quick_bytes for kind in kinds) if isinstance(command, Plan) else math.inf
    if inheritance:
        tokenizer = inheritance.tokenizer_for(tokenizer)
    parent = inheritance.parent if inheritance else None
    dataset = prepare(inputs, tokenizer, parent, quick_bytes, builder.find_processor)
    order = BatchOrder(
        dataset.train,
        spec.train.batch_size,
        spec.train.seed,
        spec.data.shuffle,
        spec.data.group_by_length,
    )
    shards = 1
    if link and isinstance(command, Train):
        shards = use_shards_if_faster(command, builder, dataset.train)
        has_one_thread = use_one_thread_if_faster(spec, builder, dataset)
        if has_one_thread and is_short(command, dataset, order):
            link.send(Short())
    report_status("building the model")
    return sharded(build_model(spec, builder, dataset), shards), dataset, order, inheritance


def load_model(command: Load | ScoreFile, report_status: ReportStatus) -> TrainableModel:
    """Only a checkpoint of format 1 needs the job's files."""
    inputs = command.inputs
    if command.checkpoint is None:
        return _model_at_start(inputs, report_status)
    folder = command.checkpoint.folder
    if definition := read_definition(folder, verify_checkpoint(folder)):
        model = rebuild_model(inputs.spec, definition, inputs.is_legacy)
    else:
        model, *_ = build_from_files(command, report_status)
    load_weights(folder, model)
    return model


def _model_at_start(inputs: JobInputs, report_status: ReportStatus) -> TrainableModel:
    builder, inheritance = fresh_builder(inputs, report_status), inheritance_of(inputs)
    tokenizer = inheritance.tokenizer_for(builder.tokenizer) if inheritance else builder.tokenizer
    assert tokenizer
    model = untrained_model(inputs.spec, builder, tokenizer)
    load_initial_weights(inputs, model, None, None, inheritance)
    return model


def load_predictor(
    command: Load | ScoreFile, report_status: ReportStatus, replicas: Replicas | None = None
) -> Predictor:
    return Predictor(load_model(command, report_status), command.inputs, replicas)
