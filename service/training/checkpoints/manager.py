"""A job's checkpoints: saving them, choosing which stay, and going back to one."""

import logging
import time
from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path

from service.protocol import WEIGHTS_FILE, CheckpointRef, Event, Saved, Train
from service.specs.run import Checkpointing
from service.training.checkpoints.format import (
    STATE_FILE,
    DamagedCheckpoint,
    Manifest,
    Values,
    load_weights,
    verify_checkpoint,
    write_checkpoint,
)
from service.training.checkpoints.op_state import load_state, variables_by_file, with_whole_average
from service.training.checkpoints.saver import HostCopy, Saver
from service.training.checkpoints.summary import DataSummary
from service.training.checkpoints.unchanged import check_unchanged
from service.training.link import Link
from service.training.model.build import definition_of
from service.training.model.trainable import TrainableModel
from service.training.progress import Diverged, Progress
from service.training.runner.blocks import BlockRunner

logger = logging.getLogger(__name__)

NOTICEABLE_SECONDS = 0.05


def surplus(steps: Iterable[int], policy: Checkpointing, progress: Progress) -> list[int]:
    if policy.keep == "all":
        return []
    protected = {progress.best and progress.best.step}
    for point in (progress.rollback_target, progress.candidate):
        protected |= {point.step, point.best_step} if point else set()
    every = policy.keep_every_steps
    older = sorted(steps)[: -policy.keep]
    return [step for step in older if step not in protected and not (every and step % every == 0)]


class CheckpointManager:
    def __init__(
        self, command: Train, model: TrainableModel, rows: int, runner: BlockRunner, link: Link
    ) -> None:
        self._spec, self._folder = command.inputs.spec, command.folder
        self._breaks_ties = not command.inputs.is_legacy
        self._model, self._runner, self._link = model, runner, link
        self._kept = {checkpoint.step: checkpoint for checkpoint in command.checkpoints}
        self._saves, self._data = 0, DataSummary.of(self._spec, model, rows)
        self.saver = Saver()
        # A constant such as an attention mask may hold an infinity by design.
        statistics = {each.name: each.tensor for each in model.weights if each.role == "state"}
        self._changing = statistics.keys() - HostCopy().renew(statistics)
        self._changing |= {weight.name for weight in model.weights if weight.differentiated}

    def __contains__(self, step: int) -> bool:
        return step in self._kept

    def save(self, progress: Progress, metrics: dict[str, float]) -> None:
        """Returns once the state is copied. Raises `Diverged` if that is not finite."""
        began = time.monotonic()
        bad = self.saver.copy(variables_by_file(self._model, self._runner.op))
        if bad[STATE_FILE] or bad[WEIGHTS_FILE] & self._changing:
            raise Diverged("an update overflowed the weights or the optimizer's state")
        # After a rollback the same step is saved again, while its first folder may still exist.
        self._saves += 1
        folder, progress = self._folder / f"step-{progress.step}.{self._saves}", deepcopy(progress)
        size = self.saver.size
        checkpoint = CheckpointRef(step=progress.step, folder=folder, size=size, metrics=metrics)
        self._kept[progress.step] = checkpoint
        pruned = surplus(self._kept, self._spec.checkpoint, progress)
        for step in pruned:
            del self._kept[step]

        def write(files: dict[str, Values]) -> None:
            size = self._write(folder, self._definition, progress, files)
            written = checkpoint.model_copy(update={"size": size})
            self._link.send(Saved(checkpoint=written, best=progress.best, pruned=pruned))

        self.saver.start(write)
        if (seconds := time.monotonic() - began) >= NOTICEABLE_SECONDS:
            logger.info(f"Checkpoint {progress.step} held up training for {seconds:.2f} s")

    def save_start(self, progress: Progress) -> None:
        """For a rollback that has no checkpoint to go to."""
        self.saver.copy(variables_by_file(self._model, self._runner.op))
        self.saver.start(partial(self._write, self._folder / "start", {}, progress))
        self.saver.wait()

    def restore_start(self) -> Progress:
        self._kept.clear()
        return self._load(self._folder / "start", verify_checkpoint(self._folder / "start"))

    def restore(self, up_to: int | None = None) -> Progress | None:
        """Loads the latest sound checkpoint, and forgets those after it."""
        for step in sorted(self._kept, reverse=True):
            if (up_to is None or step <= up_to) and (manifest := self._verified(step)):
                if not self._saves:
                    check_unchanged(self._kept[step].folder, manifest, self._model)
                progress = self._load(self._kept[step].folder, manifest)
                if progress.best and progress.best.step not in self._kept:
                    kept = self._scores_kept()
                    progress.best, progress.best_loss = kept.best, kept.best_loss
                return progress
            del self._kept[step]
        return None

    def best(self, progress: Progress) -> CheckpointRef:
        """Fetches the one to export: the best sound one, or the latest where none was evaluated.

        Afterwards `progress.best` names no damaged one.
        """
        while self._kept:
            step = progress.best.step if progress.best else max(self._kept)
            if self._verified(step):
                return self._kept[step]
            del self._kept[step]
            progress.best = self._scores_kept().best
        raise DamagedCheckpoint("no checkpoint of the job can be read")

    @cached_property
    def _definition(self) -> dict[str, bytes]:
        return definition_of(self._model)

    def _scores_kept(self) -> Progress:
        """As if only the checkpoints that are kept had been evaluated."""
        evaluation, found = self._spec.evaluation, Progress()
        for step, checkpoint in sorted(self._kept.items()):
            found.step = step
            score = checkpoint.metrics.get(f"eval/{evaluation.metric}", float("nan"))
            loss = checkpoint.metrics.get("eval/loss") if self._breaks_ties else None
            found.record_score(evaluation, score, loss)
        return found

    def _write(
        self,
        folder: Path,
        definition: dict[str, bytes],
        progress: Progress,
        files: dict[str, Values],
    ) -> int:
        return write_checkpoint(folder, with_whole_average(files), definition, progress, self._data)

    def _load(self, folder: Path, manifest: Manifest) -> Progress:
        self._runner.return_to(manifest.progress.step)
        load_weights(folder, self._model, averaged=False)
        load_state(folder, self._runner.op)
        return manifest.progress

    def _verified(self, step: int) -> Manifest | None:
        """Fetches a checkpoint. A damaged one is reported, and gives None."""
        self._link.fetch(self._kept[step].folder)
        try:
            return verify_checkpoint(self._kept[step].folder)
        except DamagedCheckpoint as error:
            message = f"Checkpoint {step} is damaged and was passed over: {error}."
        logger.warning(message)
        event = Event(type="checkpoint", step=step, message=message, data={"damaged": True})
        self._link.send(event)
        return None
