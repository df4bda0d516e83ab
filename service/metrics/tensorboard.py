"""A job's history as TensorBoard event files.

They are made from the database when asked for, so they hold each step once, whatever restarts
and rollbacks the job has had.
"""

import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from service.metrics import history
from service.models import Histogram, Job, Json

VALIDATION_PREFIX = "eval/"
HYPERPARAMETERS = (
    "task",
    "model",
    "optimizer",
    "groups",
    "regularization",
    "schedule",
    "freeze",
    "clip",
    "average",
    "guard",
    "train",
)


def write_event_files(session: Session, job: Job, target: IO[bytes]) -> None:
    began = job.created_at.timestamp()
    names, _ = history.extent(session, job.id, history.Selection())
    timed_steps, times = zip((0, began), *history.step_times(session, job.id), strict=True)

    def event(step: int, summary: Summary) -> Event:
        return Event(step=step, wall_time=np.interp(step, timed_steps, times), summary=summary)

    def events(run: str) -> Iterator[Event]:
        yield Event(wall_time=began, file_version="brain.Event:2")
        if run == "train":
            settings = {name: job.spec.get(name) for name in HYPERPARAMETERS}
            yield event(0, hparams_pb(dict(_flattened(settings)), job.id, began))
            yield from (event(*each) for each in _histograms(session, job.id))
        for name in names:
            if name.startswith(VALIDATION_PREFIX) == (run == "validation"):
                tag = name.removeprefix(VALIDATION_PREFIX)
                points = history.read(session, job.id, history.Selection([name]))[name]
                moments = np.interp(points["step"], timed_steps, times).tolist()
                for (step, _, value), moment in zip(points.tolist(), moments, strict=True):
                    summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
                    yield Event(step=step, wall_time=moment, summary=summary)

    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for run in ("train", "validation"):
            name = f"{run}/events.out.tfevents.{int(began)}.{job.id}"
            with archive.open(name, "w", force_zip64=True) as file:
                writer = RecordWriter(file)
                for each in events(run):
                    writer.write(each.SerializeToString())


def _histograms(session: Session, job_id: str) -> Iterator[tuple[int, Summary]]:
    rows = select(Histogram.step, Histogram.histogram).where(Histogram.job_id == job_id)
    for step, each in session.execute(rows.order_by(Histogram.step, Histogram.position)):
        histogram = HistogramProto(
            min=each["edges"][0],
            max=each["edges"][-1],
            num=sum(each["counts"]),
            sum=float(each["sum"]),
            sum_squares=float(each["sum_squares"]),
            bucket_limit=each["edges"][1:],
            bucket=each["counts"],
        )
        tag = f"{each['kind']}/{each['name']}"
        yield step, Summary(value=[Summary.Value(tag=tag, histo=histogram)])


def _flattened(section: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, str(value) if isinstance(value, list) else value
