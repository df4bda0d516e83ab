"""How well a job's model does."""

from flask import Response

from service.api.openapi import Resource
from service.api.shared import CheckpointText, Query, checkpoint_named, context, reply
from service.jobs.reports import get_report
from service.reports.report import Report, Split

blueprint = Resource("reports", __name__)


class ReportQuery(Query):
    split: Split = "validation"
    checkpoint: CheckpointText = "best"
    """`best`, `latest` or a step."""
    cells: bool = False
    """Also list rows for each cell of the confusion matrix."""


@blueprint.operation("GET /jobs/<job_id>/report", Report)
def get_job_report(job_id: str, query: ReportQuery) -> Response:
    """Report on a checkpoint: scores beside a baseline, classes, curves and the worst rows.

    A job that has succeeded has that of its best checkpoint ready. A worker makes any other, and
    the reply waits for it.
    """
    report = get_report(context(), job_id, checkpoint_named(query.checkpoint), query.split)
    return reply(report if query.cells else report.model_copy(update={"cells": None}))
