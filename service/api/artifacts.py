"""A job's checkpoints, exports and TensorBoard files."""

import re
import tempfile
from datetime import datetime
from typing import Annotated

from flask import Response, send_file
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from service.api.access import caller
from service.api.bodies import read_body
from service.api.downloads import BYTES, download
from service.api.openapi import Resource, checked
from service.api.shared import Page, PageQuery, Query, Step, context, page, reply
from service.errors import Conflict, NotFound
from service.jobs import requests
from service.jobs.checkpoints import find_checkpoint, kept_checkpoints
from service.jobs.states import get_job
from service.jobs.views import Number
from service.models import Checkpoint, Export
from service.protocol import AVERAGED_FILE, WEIGHTS_FILE
from service.specs.base import Section
from service.specs.export_formats import SAVED_MODEL, ExportFormat
from service.specs.init import CheckpointName
from trainop.documents import read_document

blueprint = Resource("artifacts", __name__)

ZIP = "application/zip"


class CheckpointView(BaseModel):
    step: int
    size: int
    metrics: dict[str, Number]
    best: bool
    export_formats: list[ExportFormat]
    created_at: datetime


class CheckpointQuery(PageQuery):
    after: Annotated[str, Field(pattern="^[0-9]{1,18}$")] | None = None
    """A step."""


class WeightsQuery(Query):
    averaged: bool = False
    """The moving average of a job with `average`, which is what its exports hold."""


class ExportRequest(Section):
    checkpoint: CheckpointName = "best"
    format: ExportFormat = SAVED_MODEL


class ExportView(BaseModel):
    step: int
    format: ExportFormat
    size: int
    url: str


class ExportQuery(Query):
    step: Step | None = None
    """Of an export that was made on demand."""
    format: ExportFormat | None = None
    """By default `saved_model`, or without `step` the one that the job ended with."""


@blueprint.operation("GET /jobs/<job_id>/checkpoints", Page[CheckpointView])
def list_checkpoints(session: Session, job_id: str, query: CheckpointQuery) -> Response:
    """List the checkpoints that are kept, by step."""
    job = get_job(session, job_id)
    best, formats = (job.best or {}).get("step"), requests.export_formats(job)
    kept = kept_checkpoints(session, job_id)

    def view(checkpoint: Checkpoint) -> CheckpointView:
        derived = {"best": checkpoint.step == best, "export_formats": formats}
        return CheckpointView.model_validate(vars(checkpoint) | derived)

    return page([each for each in kept if each.step > int(query.after or -1)], query.limit, view)


@blueprint.operation("GET /jobs/<job_id>/checkpoints/<step>/weights", BYTES)
def download_weights(job_id: str, step: str, query: WeightsQuery) -> Response:
    """Download a checkpoint's weights, as safetensors keyed by variable name.

    `step` may be `latest` or `best`.
    """
    is_number = re.fullmatch("[0-9]{1,18}", step)
    if not is_number and step not in ("best", "latest"):
        raise NotFound("a checkpoint is named by its step, latest or best")
    with context().database.read() as session:
        job = get_job(session, job_id)
        if query.averaged and not job.spec.get("average"):
            raise NotFound("the job keeps no average of its weights, as its spec has no average")
        found = find_checkpoint(session, job, int(step) if is_number else step)
    file, suffix = (AVERAGED_FILE, "-averaged") if query.averaged else (WEIGHTS_FILE, "")
    return download(f"{found.key}/{file}", f"{job_id}-step-{found.step}{suffix}.safetensors", BYTES)


@blueprint.operation("GET /jobs/<job_id>/export", ZIP)
def download_export(job_id: str, query: ExportQuery) -> Response:
    """Download an export's zip: by default the one of the best checkpoint that ended the job."""
    how = f"POST /jobs/{job_id}/exports makes one from any kept checkpoint"
    with context().database.read() as session:
        job = get_job(session, job_id)
        step = job.export_step if query.step is None else query.step
        if step is None:
            raise Conflict(f"the job's state is {job.state}, so it has no export; {how}")
        final = job.pinned.get("export_format") if query.step is None else None
        format = query.format or final or SAVED_MODEL
        export = session.get(Export, (job_id, step, format))
    if export is None:
        raise NotFound(f"the job has no export of step {step} as {format}; {how}")
    suffix = "" if export.format == SAVED_MODEL else f"-{export.format}"
    return download(export.key, f"{job_id}-step-{step}{suffix}.zip", ZIP)


@blueprint.operation(
    "POST /jobs/<job_id>/exports",
    ExportView,
    status=201,
    also={200: (ExportView,)},
    body=ExportRequest,
)
def export_checkpoint(job_id: str) -> Response:
    """Export a kept checkpoint, of a job in any state.

    The reply comes when the export is ready. A `format` that does not fit the job gets 422.
    """
    body = read_body()
    wanted = checked(ExportRequest, read_document(body) if body.strip() else {})
    export, is_new = requests.export(
        context(), job_id, wanted.checkpoint, wanted.format, caller().name
    )
    url = f"/jobs/{job_id}/export?step={export.step}"
    if export.format != SAVED_MODEL:
        url += f"&format={export.format}"
    view = ExportView(step=export.step, format=export.format, size=export.size, url=url)
    return reply(view, 201 if is_new else 200, Location=url)


@blueprint.operation("GET /jobs/<job_id>/tensorboard", ZIP)
def download_tensorboard(session: Session, job_id: str) -> Response:
    """Download the job's history so far as TensorBoard event files."""
    # Imported here, as TensorBoard loads fsspec and boto3 wherever it finds them.
    from service.metrics.tensorboard import write_event_files

    job = get_job(session, job_id)
    if not job.spec["summaries"]["tensorboard"]:
        raise NotFound("the job's spec sets summaries.tensorboard to false")
    archive = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    write_event_files(session, job, archive)
    archive.seek(0)
    return send_file(archive, ZIP, as_attachment=True, download_name=f"{job_id}-tensorboard.zip")
