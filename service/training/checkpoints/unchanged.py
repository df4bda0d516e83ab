"""Whether a model that was built from the job's files is still that of a checkpoint."""

from pathlib import Path

from service.protocol import PREPROCESSING_FILE
from service.specs.faults import refuse
from service.training.checkpoints.format import Manifest, read_definition
from service.training.model.build import read_preprocessing
from service.training.model.trainable import TrainableModel


def check_unchanged(folder: Path, manifest: Manifest, model: TrainableModel) -> None:
    """Only a folder on disk can change: uploads cannot, and the hub's revision is pinned."""
    stored, builder = read_definition(folder, manifest), model.builder
    repository = builder.spec.repository()
    if not (stored and repository) or builder.revision:
        return
    _, then, _ = read_preprocessing(stored[PREPROCESSING_FILE])
    if changes := list(builder.changes_since(stored, then, model.input)):
        raise refuse(
            repository[0],
            f"has changed since checkpoint {manifest.progress.step} was saved: "
            f"{', and '.join(changes)}. Put its files back as they were, or start a new job",
        )
