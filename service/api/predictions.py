"""`/predictions`: the answers for whole files."""

import io
from itertools import chain

from flask import Response, request, send_file
from sqlalchemy import select
from sqlalchemy.orm import Session

from service.api.access import caller, check_owner
from service.api.bodies import read_mapping, read_parts
from service.api.openapi import MULTIPART, Resource, checked
from service.api.shared import Page, PageQuery, Query, checkpoint_named, context, newest_page, reply
from service.errors import Conflict
from service.files.uploads import Upload
from service.jobs.full_disk import write_despite_full_disk
from service.jobs.predictions import states, submission
from service.jobs.predictions.downloads import DOWNLOADS, FormatName, stored_batches
from service.jobs.predictions.submission import PredictionOptions
from service.jobs.predictions.views import (
    PredictionSummary,
    PredictionView,
    summarize,
    view_prediction,
)
from service.jobs.states import get_job
from service.models import Json, Prediction, State
from service.scheduling.capacity import Capacity
from service.specs.base import Name
from service.specs.data import Read
from service.specs.faults import refuse
from trainop.documents import read_document

blueprint = Resource("predictions", __name__)


class PredictionRequest(PredictionOptions):
    file: Name
    """The id of a stored file, or a URL as in `data.train`."""


class PredictionForm(Read):
    keep: str | None = None
    """Columns of the file to copy beside the answers: joined by commas, or as a JSON list."""
    checkpoint: str = "best"
    """`best`, `latest` or a step."""


class PredictionQuery(Query):
    cells: bool = False
    """In the report, also list rows for each cell of the confusion matrix."""


class RowsQuery(Query):
    format: FormatName = "csv"


def _view(session: Session, prediction: Prediction, cells: bool = False) -> PredictionView:
    return view_prediction(prediction, Capacity(session).waiting_reason(prediction), cells)


@blueprint.operation(
    "POST /jobs/<job_id>/predictions",
    PredictionView,
    status=201,
    body=PredictionRequest,
    form=PredictionForm,
)
def submit_prediction(job_id: str) -> Response:
    """Queue the prediction of a whole file, by a kept checkpoint of a job in any state.

    A file that comes with the request may have broken rows, and is not kept afterwards.
    """
    with context().database.read() as session:
        get_job(session, job_id)
    file, options = _read_form() if request.mimetype == MULTIPART else _read_document()
    prediction = submission.submit(context(), job_id, file, options, caller().name)
    with context().database.read() as session:
        return reply(_view(session, prediction), 201, Location=f"/predictions/{prediction.id}")


def _read_document() -> tuple[str, PredictionOptions]:
    wanted = checked(PredictionRequest, read_mapping('{"file": "file_..."}'))
    return wanted.file, wanted


def _read_form() -> tuple[Upload, PredictionOptions]:
    spec, uploads, fields = read_parts(PredictionForm.model_fields)
    if spec is not None:
        raise refuse("spec", "has no place here: send keep and checkpoint as fields of the form")
    if len(uploads) != 1:
        raise refuse("file", f"send one file in each request, not {len(uploads)}")
    keep, checkpoint = fields.pop("keep", ""), fields.pop("checkpoint", "best")
    names = [name.strip() for name in keep.split(",") if name.strip()]
    options: Json = {
        "keep": read_document(keep.encode()) if keep.startswith("[") else names,
        "checkpoint": checkpoint_named(checkpoint),
        "read": checked(Read, fields),
    }
    return uploads[0], checked(PredictionOptions, options)


@blueprint.operation("GET /jobs/<job_id>/predictions", Page[PredictionSummary])
def list_predictions(session: Session, job_id: str, query: PageQuery) -> Response:
    """List a job's predictions, newest first, without their reports."""
    own = select(Prediction).where(Prediction.job_id == get_job(session, job_id).id)
    capacity = Capacity(session)
    return newest_page(
        session,
        own,
        Prediction.id,
        query,
        lambda each: summarize(each, capacity.waiting_reason(each)),
    )


@blueprint.operation("GET /predictions/<prediction_id>", PredictionView)
def get_prediction(session: Session, prediction_id: str, query: PredictionQuery) -> Response:
    """Show a prediction: its progress, and in the end its report."""
    return reply(_view(session, states.get_prediction(session, prediction_id), query.cells))


@blueprint.operation(
    "GET /predictions/<prediction_id>/rows", *(each.media_type for each in DOWNLOADS.values())
)
def download_rows(prediction_id: str, query: RowsQuery) -> Response:
    """Download one row for each row of the file, in its order.

    The columns are those in `keep`, the task's, and `error`, which says why a row has no answer.
    """
    with context().database.read() as session:
        state = states.get_prediction(session, prediction_id).state
        keys = [part.key for part in states.stored_parts(session, prediction_id)]
    if state != State.SUCCEEDED:
        raise Conflict(f"the prediction's state is {state}, so it has no rows to download")
    media_type, write = DOWNLOADS[query.format]
    pieces, name = write(stored_batches(context().storage, keys)), f"{prediction_id}.{query.format}"
    response = send_file(io.BytesIO(), media_type, True, name, conditional=False)
    del response.headers["Content-Length"]
    # The first is made now, while a failure can still be answered as one.
    response.response = chain([next(pieces)], pieces)
    return response


@blueprint.operation("POST /predictions/<prediction_id>/cancel", PredictionView)
def cancel_prediction(prediction_id: str) -> Response:
    """End a prediction, and drop the rows that it has scored."""

    def cancel(session: Session) -> Response:
        prediction = states.get_prediction(session, prediction_id, lock=True)
        submission.cancel(session, context(), prediction)
        return reply(_view(session, prediction))

    return write_despite_full_disk(context(), caller().name, cancel, deletes=False)


@blueprint.operation("DELETE /predictions/<prediction_id>", status=204)
def delete_prediction(session: Session, prediction_id: str) -> Response:
    """Delete a finished prediction, with its rows and its report."""
    prediction = states.get_prediction(session, prediction_id, lock=True)
    check_owner(prediction)
    submission.delete(session, context(), prediction)
    return Response(status=204)
