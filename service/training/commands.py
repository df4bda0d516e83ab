"""Running a command of the worker, from its inputs to the one report that ends it."""

import logging
from collections.abc import Iterator

import tensorflow as tf

from service.devices import DeviceError
from service.protocol import (
    Answer,
    Command,
    Evaluate,
    Evaluated,
    Export,
    Finished,
    Outcome,
    Plan,
    Planned,
    ScoreFile,
    Status,
    Stopped,
    Train,
    as_metric,
)
from service.specs.faults import listing
from service.training.callbacks.sequence import callbacks_for
from service.training.checkpoints.format import load_weights, read_definition, verify_checkpoint
from service.training.checkpoints.init import load_initial_state
from service.training.checkpoints.manager import CheckpointManager
from service.training.checkpoints.unchanged import check_unchanged
from service.training.distribution.replicas import Replicas
from service.training.distribution.strategies import replicas_on
from service.training.export.bundle import export, export_at_end
from service.training.export.sample import first_rows
from service.training.failures import failure_of
from service.training.link import Link
from service.training.loading import ReportStatus, build_from_files, load_predictor
from service.training.loop.health import has_exploded
from service.training.loop.loop import train
from service.training.loop.state import RunState
from service.training.model.build import (
    HOST,
    rebuild_model,
)
from service.training.model.determinism import deterministic_kernels
from service.training.model.indices import index_check
from service.training.plan import device_warnings, pinned_by, plan, with_memory
from service.training.prediction.whole_file import FileScorer
from service.training.progress import Progress
from service.training.report import make_report, splits_of
from service.training.runner.compilation import may_compile_evaluation
from service.training.runner.evaluator import Evaluator
from service.training.runner.hosts import Follower
from service.training.runner.placement import runner_on

logger = logging.getLogger(__name__)


def run_command(command: Command, link: Link) -> Answer:
    def report_status(message: str) -> None:
        logger.info(message[0].upper() + message[1:])
        link.send(Status(message=message))

    try:
        with deterministic_kernels(command.inputs.spec.train.deterministic):
            match command:
                case Train():
                    return _train(command, link, report_status)
                case ScoreFile():
                    return _score_file(command, link, report_status)
                case Plan():
                    return _plan(command, report_status)
                case Export():
                    return _export(command, report_status)
                case Evaluate():
                    return _evaluate(command, report_status)
    except Exception as error:
        failure = failure_of(error)
        is_unexpected = failure.code == "internal" and not isinstance(error, DeviceError)
        logger.error(failure.message, exc_info=is_unexpected)
        return failure


def _plan(command: Plan, report_status: ReportStatus) -> Planned:
    model, dataset, order, inheritance = build_from_files(command, report_status)
    planned = plan(command.inputs, model, dataset, order, inheritance)
    indices = index_check(model, dataset, command.inputs.spec.train)
    if indices and not indices.uses_weights:
        indices.run()
    return with_memory(planned, command.inputs.spec, model, dataset)


def _export(command: Export, report_status: ReportStatus) -> Finished:
    inputs, folder = command.inputs, command.checkpoint.folder
    if definition := read_definition(folder, verify_checkpoint(folder)):
        model = rebuild_model(inputs.spec, definition, inputs.is_legacy)
        sample = model.input.made_up_rows()
    else:
        model, dataset, *_ = build_from_files(command, report_status)
        sample = first_rows(model, dataset.train, inputs)
    load_weights(folder, model)
    file = export(model, sample, command.job_id, command.checkpoint, command.folder, command.format)
    return Finished(export=file)


def _score_file(command: ScoreFile, link: Link, report_status: ReportStatus) -> Outcome:
    replicas = replicas_on(command.devices, None)
    # A GPU would otherwise round its products, and answer otherwise than a CPU.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    report_status("loading the model")
    predictor = load_predictor(command, report_status, replicas)
    with replicas.holding(predictor.model.network.root):
        return FileScorer(command, predictor, link).run(report_status)


def _evaluate(command: Evaluate, report_status: ReportStatus) -> Evaluated:
    """The model is built as a resumed job's is, so that the same rows are held out."""
    checkpoint, split = command.checkpoint, command.split
    manifest = verify_checkpoint(checkpoint.folder)
    model, dataset, *_ = build_from_files(command, report_status)
    check_unchanged(checkpoint.folder, manifest, model)
    load_weights(checkpoint.folder, model)
    with tf.device(HOST):
        report = make_report(
            command.inputs, model, dataset, Replicas("cpu"), split, checkpoint.step
        )
    return Evaluated(report=report)


def _train(command: Train, link: Link, report_status: ReportStatus) -> Outcome:
    inputs, spec, cluster = command.inputs, command.inputs.spec, command.cluster
    if cluster:
        report_status(f"waiting for the hosts {listing(cluster.addresses)} to meet")
    replicas = replicas_on(command.devices, cluster)
    model, dataset, order, inheritance = build_from_files(command, report_status, link)
    if not (cluster and cluster.rank):
        with tf.device(HOST):
            planned = plan(inputs, model, dataset, order, inheritance)
            if indices := index_check(model, dataset, spec.train):
                report_status("checking the rows against the model's embeddings")
                indices.run()
        warnings = [*planned.warnings, *device_warnings(spec, replicas.kind)]
        _announce(planned.model_copy(update={"warnings": warnings}), link)
    pinned = pinned_by(inputs, model, order)
    # While the network is still on the CPU.
    may_compile = bool(dataset.validation) and may_compile_evaluation(
        spec, model, dataset.train, replicas
    )
    with runner_on(replicas, command, model, order, pinned, report_status) as runner:
        link.send(Status(message=None))
        if isinstance(runner, Follower):
            runner.follow()
            return Stopped()
        run = RunState(command, order, load_initial_state(inputs, model, runner, inheritance), link)
        evaluator = None
        if dataset.validation:
            limit, xla = spec.evaluation.max_batches, runner.uses_xla and may_compile
            evaluator = Evaluator(
                spec, model, dataset.validation, replicas, runner.busy, limit, xla
            )
        checkpoints = CheckpointManager(command, model, len(dataset.train), runner, link)
        callbacks = callbacks_for(command, run, model, runner, evaluator, checkpoints)
        if not train(run, runner, callbacks):
            return Stopped()
        best_scored = run.progress.best
        best, reports = checkpoints.best(run.progress), {}
        if splits := splits_of(dataset):
            report_status(f"scoring the best checkpoint on the {' and '.join(splits)} rows")
            load_weights(best.folder, model)
            reports = {
                each: make_report(inputs, model, dataset, replicas, each, best.step)
                for each in splits
            }
        scores = reports["test"].metrics if "test" in reports else {}
        tested = {f"test/{name}": as_metric(score) for name, score in scores.items()}
    with tf.device(HOST):
        load_weights(best.folder, model)
        best = best.model_copy(update={"metrics": best.metrics | tested})
        if indices and indices.uses_weights:
            indices.run()
        report_status(f"exporting checkpoint {best.step}")
        sample = first_rows(model, dataset.train, inputs)
        file = export_at_end(model, sample, command.job_id, best, command.folder)
    warnings = list(_final_warnings(run.progress))
    return Finished(
        export=file,
        lost_best=run.progress.best != best_scored,
        best=run.progress.best,
        message=_early_stop(run),
        warnings=[*warnings, *(warning for each in reports.values() for warning in each.warnings)],
        test_metrics=tested,
        reports=list(reports.values()),
    )


def _announce(planned: Planned, link: Link) -> None:
    link.send(planned)
    for warning in planned.warnings:
        logger.warning(warning)
    logger.info(f"Training {planned.parameters.trained:,} parameters to step {planned.steps}")


def _early_stop(run: RunState) -> str | None:
    evaluation = run.spec.evaluation
    cause = f"{evaluation.metric} did not improve in {evaluation.patience} evaluations"
    return f"stopped early at step {run.step}: {cause}" if run.stopped_early else None


def _final_warnings(progress: Progress) -> Iterator[str]:
    first, last = progress.first_loss, progress.last_loss
    if first is not None and last is not None and has_exploded(last, first):
        yield f"The loss rose from {first:.4g} to {last:.4g}: the rate is probably too high."
    if overflows := progress.loss_scale_overflows:
        yield f"{overflows} steps overflowed float16 and were left out as the loss scale adapted."
