from service.devices.usage import Meter
from service.protocol import Train
from service.training.callbacks.bad_steps import BadSteps
from service.training.callbacks.checkpointing import SaveCheckpoints
from service.training.callbacks.epochs import EpochsAndHooks
from service.training.callbacks.evaluation import (
    InitialValidation,
    ReduceOnPlateau,
    Validation,
    first_step_of_patience,
)
from service.training.callbacks.findings import Findings, StepTallies
from service.training.callbacks.histograms import VariableHistograms
from service.training.callbacks.norms import VariableNorms
from service.training.callbacks.recovery import BadStepLimit, Recovery
from service.training.callbacks.reports import ProgressLog, StepMetrics, Throughput
from service.training.callbacks.rungs import Rungs
from service.training.callbacks.samples import Samples
from service.training.callbacks.thawing import Thawing
from service.training.checkpoints.manager import CheckpointManager
from service.training.loop.callback import Callback
from service.training.loop.state import RunState
from service.training.model.trainable import TrainableModel
from service.training.runner.blocks import BlockRunner
from service.training.runner.evaluator import Evaluator


def callbacks_for(
    command: Train,
    run: RunState,
    model: TrainableModel,
    runner: BlockRunner,
    evaluator: Evaluator | None,
    checkpoints: CheckpointManager,
) -> list[Callback]:
    """In the order in which they act."""
    bad_steps, average = BadSteps(run, model, runner), runner.op.average
    is_at_start, has_prompts = not command.checkpoints, bool(run.spec.evaluation.prompts)
    scores_start = is_at_start and (command.inputs.init_checkpoint or model.task.is_scored_at_start)
    patience_from = first_step_of_patience(command.inputs, model, run.total_steps)
    return [
        Thawing(run, model),
        StepMetrics(run, bool(model.network.root.losses)),
        Throughput(run, Meter(command.devices), runner.busy),
        bad_steps,
        StepTallies(run),
        ProgressLog(run),
        BadStepLimit(run),
        *([Validation(run, evaluator, average, patience_from)] if evaluator else []),
        *([ReduceOnPlateau(run, patience_from=patience_from)] if evaluator else []),
        Recovery(run, checkpoints, runner, bad_steps, command.restarts),
        *([InitialValidation(run, evaluator, average)] if evaluator and scores_start else []),
        *([Samples(run, model, average, is_at_start)] if has_prompts else []),
        *([Rungs(run, evaluator, runner, command.rungs)] if evaluator and command.rungs else []),
        VariableNorms(run, runner),
        Findings(run, model),
        VariableHistograms(run, model, runner),
        EpochsAndHooks(run, model, runner),
        SaveCheckpoints(run, checkpoints, bad_steps),
    ]
