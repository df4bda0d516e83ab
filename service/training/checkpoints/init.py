"""Starting from another job's checkpoint, or from a file of weights."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from service.data.examples import Dataset
from service.data.parent import OLD_CHECKPOINT
from service.job_spec.spec import JobSpec
from service.networks.network import refresh_copies
from service.protocol import AVERAGED_FILE, JobInputs
from service.specs.faults import listing, refuse
from service.specs.patterns import is_required, matching
from service.specs.schedule import Plateau
from service.training.checkpoints.format import (
    STATE_FILE,
    load_variables,
    mismatches,
    other_base,
    read_manifest,
    stored_base,
    stored_shapes,
    weights_file,
)
from service.training.checkpoints.inheritance import Growth, Inheritance, restores_head
from service.training.checkpoints.summary import DataSummary
from service.training.model.trainable import TrainableModel
from service.training.progress import Progress
from service.training.runner.blocks import BlockRunner
from service.training.step.optimizer import MISSED_UPDATES, slot_key, state_sizes

_NEW_BASE = "To go on from a job's whole model, give its transformers export as model.name"


def load_initial_weights(
    inputs: JobInputs,
    model: TrainableModel,
    dataset: Dataset | None,
    last_step: int | None,
    inheritance: Inheritance | None,
) -> list[str]:
    """Checks all of `init`, and returns its warnings. Without a `dataset`, it only loads."""
    spec, init = inputs.spec, inputs.spec.init
    if init is None:
        return []
    variables = model.tensors
    if init.match:
        chosen = matching(init.match, variables)
        if any(not matching([each], variables) for each in init.match if is_required(each)):
            raise refuse("init.match", f"names only weights that model.lora freezes. {_NEW_BASE}")
        variables = {name: each for name, each in variables.items() if name in chosen}
    warnings: list[str] = []
    growth = inheritance.growth(model) if inheritance else Growth()
    if folder := inputs.init_checkpoint:
        field, manifest = "init.job", read_manifest(folder)
        path = weights_file(folder, averaged=init.restore == "weights")
        if dataset and init.restore == "all":
            _check_continuation(spec, model, folder, manifest.progress.step, last_step)
        _check_base(folder, model, is_whole=not init.match)
        data = DataSummary.of(spec, model, len(dataset.train) if dataset else 0)
        manifest.data.check_column_order(data)
        if dataset and dataset.is_whole:
            is_kept, gives_head = bool(inheritance), restores_head(init, folder, manifest.data)
            warnings += manifest.data.changes_to(data, init, is_kept=is_kept, gives_head=gives_head)
    else:
        field, path = "init.file", inputs.files["init.file"][0].path
    with _under_our_names(path, model) as (path, doubts):
        if problems := list(mismatches(path, variables, growth.shape)):
            way_out = "" if init.match else ". To restore only some variables, set init.match"
            way_out += f". {OLD_CHECKPOINT}" if inheritance and not inheritance.input else ""
            raise refuse(field, f"does not fit this model: {'; '.join(problems)}{way_out}")
        load_variables(path, variables, growth.weights)
        if not init.match and (unused := stored_shapes(path).keys() - variables.keys()):
            warnings.append(f"This model has no use for {listing(sorted(unused))} of {field}.")
    refresh_copies(model.network.root)
    return [*warnings, *doubts]


@contextmanager
def _under_our_names(path: Path, model: TrainableModel) -> Iterator[tuple[Path, list[str]]]:
    if (translated := model.builder.translate(path, model.network, model.task.head)) is None:
        yield path, []
        return
    with tempfile.NamedTemporaryFile() as copy:
        values = {name: np.ascontiguousarray(each) for name, each in translated.values.items()}
        copy.write(safetensors.numpy.save(values))
        copy.flush()
        yield Path(copy.name), translated.warnings


def _check_base(folder: Path, model: TrainableModel, is_whole: bool) -> None:
    stored, own = stored_base(folder), model.builder.base
    if problem := other_base(folder, model):
        raise refuse("init.job", f"does not fit model.name: {problem}")
    if stored and own and not math.isclose(stored.scale, own.scale):
        problem = f"alpha / rank is {own.scale:g}, and init.job trained with {stored.scale:g}"
        raise refuse("model.lora.alpha", problem)
    if is_whole and bool(stored) != bool(own):
        which = "has model.lora, and this job has not" if stored else "has no model.lora"
        raise refuse("init.job", f"{which}. {_NEW_BASE}")


def load_initial_state(
    inputs: JobInputs, model: TrainableModel, runner: BlockRunner, inheritance: Inheritance | None
) -> Progress:
    init, folder = inputs.spec.init, inputs.init_checkpoint
    if not (init and folder and init.restore == "all"):
        return Progress()
    before = read_manifest(folder).progress
    runner.return_to(before.step)
    # A spike tracker, an average or a loss scale that the other job lacked starts afresh.
    op, stored = runner.op, stored_shapes(folder / STATE_FILE)
    growth = inheritance.growth(model) if inheritance else Growth()
    state = {name: each for name, each in op.state.items() if name in stored}
    copies = {name: state.pop(name) for name in op.average.state if name in stored}
    load_variables(folder / STATE_FILE, state, growth.state)
    load_variables(folder / STATE_FILE, copies, growth.weights)
    if copies:
        load_variables(folder / AVERAGED_FILE, op.average.values, growth.weights)
    progress = Progress(step=before.step)
    if isinstance(inputs.spec.schedule, Plateau):
        progress.plateau = before.plateau
    return progress


def steps_before_average(inputs: JobInputs) -> int:
    """An average begins afresh in a job that goes on from one without."""
    init, folder = inputs.spec.init, inputs.init_checkpoint
    if not (init and folder and init.restore == "all") or (folder / AVERAGED_FILE).exists():
        return 0
    return read_manifest(folder).progress.step


def _check_continuation(
    spec: JobSpec, model: TrainableModel, folder: Path, step: int, end: int | None
) -> None:
    if end and end <= step:
        raise refuse(
            "train.steps" if spec.train.steps else "train.epochs",
            f"the job ends at step {end}, and init goes on from step {step}",
        )
    stored, weights = stored_shapes(folder / STATE_FILE), model.at_step(step, spec.freeze).weights
    needs = "all needs the other job's optimizer and freeze"
    if missing := [name for name in state_sizes(weights) if name not in stored]:
        raise refuse("init.restore", f"{needs}: its state lacks {listing(missing)}")
    # Their count of updates, and so their bias correction, would jump.
    for has_thawed, verb in ((False, "thawed"), (True, "did not thaw")):
        if differing := [
            each.name
            for each in weights
            if each.role != "frozen"
            and each.has_thawed == has_thawed != (slot_key(MISSED_UPDATES, each.name) in stored)
        ]:
            raise refuse("init.restore", f"{needs}: it {verb} {listing(differing)}")
