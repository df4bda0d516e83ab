"""Writing the zip that users download."""

import json
import math
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from service.inputs.input import Sample
from service.protocol import CheckpointRef, ExportFile
from service.specs.export_formats import EXPORT_FORMATS, SAVED_MODEL, ExportFormat
from service.specs.faults import InvalidSpec
from service.storage import flush_to_disk
from service.training.model.trainable import TrainableModel
from service.training.step.precision import computing_in

MANIFEST_FORMAT = 1
# Weights hardly compress.
_STORED = ("*.data-*", "*.safetensors", "*.keras")

Manifest = dict[str, Any]
Writer = Callable[[Path, TrainableModel, Sample, Manifest], Manifest]
"""Fills the folder, checks a fresh load of it on the sample, and adds to the manifest."""


def export(
    model: TrainableModel,
    sample: Sample,
    job_id: str,
    checkpoint: CheckpointRef,
    folder: Path,
    format: ExportFormat = SAVED_MODEL,
) -> ExportFile:
    """Exports the network as it stands, which is with the weights of `checkpoint`."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"export-{checkpoint.step}.zip"
    write: Writer = resolve_name(EXPORT_FORMATS[format])
    manifest = {
        "format": MANIFEST_FORMAT,
        "export_format": format,
        "job": job_id,
        "task": model.task.head.task,
        "step": checkpoint.step,
        "metrics": {k: v for k, v in checkpoint.metrics.items() if math.isfinite(v)},
        "labels": model.task.labels,
    }
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        computing_in("float32", model.network.root),
    ):
        contents = Path(scratch)
        manifest = write(contents, model, sample, manifest)
        (contents / "manifest.json").write_text(json.dumps(manifest, indent=2))
        _zip(contents, path)
    flush_to_disk(path, folder)
    return ExportFile(step=checkpoint.step, path=path, size=path.stat().st_size, format=format)


def export_at_end(
    model: TrainableModel, sample: Sample, job_id: str, checkpoint: CheckpointRef, folder: Path
) -> ExportFile:
    *preferred, last = model.builder.final_formats(model.network)
    for format in preferred:
        with suppress(InvalidSpec):
            return export(model, sample, job_id, checkpoint, folder, format)
    return export(model, sample, job_id, checkpoint, folder, last)


def _zip(contents: Path, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(contents.rglob("*")):
            method = zipfile.ZIP_STORED if any(map(file.match, _STORED)) else zipfile.ZIP_DEFLATED
            archive.write(file, file.relative_to(contents), method)
