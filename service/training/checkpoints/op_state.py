"""Which of a checkpoint's files holds each part of the train op's state."""

from pathlib import Path

from service.protocol import AVERAGED_FILE, WEIGHTS_FILE
from service.training.checkpoints.format import (
    STATE_FILE,
    Values,
    Variables,
    load_variables,
    stored_shapes,
)
from service.training.model.trainable import TrainableModel
from service.training.step.train_op import TrainOp


def variables_by_file(model: TrainableModel, op: TrainOp) -> dict[str, Variables]:
    # Any job can be adjusted to `clip.auto`, but only one that has used it stores its statistics.
    unused = {} if op.clip.auto.has_begun else op.clip.auto.state
    state = {name: each for name, each in op.state.items() if name not in unused}
    averages = {AVERAGED_FILE: op.average.values} if op.average.values else {}
    return {WEIGHTS_FILE: model.tensors, STATE_FILE: state, **averages}


def with_whole_average(files: dict[str, Values]) -> dict[str, Values]:
    """The variables that are their own average are copied from the device only once."""
    if AVERAGED_FILE not in files:
        return files
    return files | {AVERAGED_FILE: files[WEIGHTS_FILE] | files[AVERAGED_FILE]}


def load_state(folder: Path, op: TrainOp) -> None:
    op.clip.auto.restart()
    unused = op.clip.auto.state.keys() - stored_shapes(folder / STATE_FILE).keys()
    load_variables(
        folder / STATE_FILE, {n: each for n, each in op.state.items() if n not in unused}
    )
    if op.average.values:
        load_variables(folder / AVERAGED_FILE, op.average.values)
