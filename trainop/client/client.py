"""The API's routes as methods."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from trainop.client import replies, streams
from trainop.client.base import CheckpointName, ReadOptions, id_of, listed, path_of
from trainop.client.downloads import OnDownload, download
from trainop.client.errors import Conflict, JobFailed
from trainop.client.fleet import FleetClient
from trainop.client.generation import GenerationClient
from trainop.client.predictions import PredictionClient
from trainop.client.replies import Checkpoint, Event, File, Job, Json, Series
from trainop.client.reports import Report
from trainop.client.rows import as_json_rows
from trainop.client.specs import Spec, StrPath, as_json
from trainop.client.sweeps import SweepClient
from trainop.client.uploads import OnUpload

SAVED_MODEL = "saved_model"


class Changes(TypedDict, total=False):
    name: str | None
    priority: int
    labels: Mapping[str, str | None]
    learning_rate_scale: float
    clip: Mapping[str, Any] | None
    resources: Mapping[str, Any]


class Client(SweepClient, PredictionClient, FleetClient, GenerationClient):
    """Talks to `url`, by default TRAINOP_URL, with `token`, by default TRAINOP_TOKEN.

    A request is tried `retries` more times. Waits and streams outlast an API that is away for up
    to `reconnect_seconds`. Lists are read `page_size` items at a time. Threads may share a client.
    """

    # Submitting

    def submit(
        self, spec: Spec, *, idempotency_key: str | None = None, on_upload: OnUpload | None = None
    ) -> Job:
        """Queues a spec, given as a file's path or as a mapping, with the local files it names."""
        return self._submit(Job, "/jobs", spec, idempotency_key, on_upload)

    def plan(self, spec: Spec, *, on_upload: OnUpload | None = None) -> replies.Plan:
        """What the job would do. Its files stay stored, so `submit` need not send them again."""
        body = self._with_stored_files(spec, on_upload)
        return self._call(
            replies.Plan, "POST", "/jobs/plan", json=body, idempotent=True, is_slow=True
        )

    # Reading

    def job(self, job: Job | str) -> Job:
        return self._call(Job, "GET", path_of("jobs", job))

    def jobs(
        self,
        *,
        state: str | Iterable[str] = (),
        name: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        created_by: str | None = None,
        q: str | None = None,
        sweep: str | None = None,
        trials: bool = False,
        sort: Literal["newest", "best"] = "newest",
        limit: int | None = None,
    ) -> list[Job]:
        """A label whose value is None matches any value. `q` holds words to search for.

        The trials of sweeps are left out, unless `sweep` or `name` is given or `trials` is true.
        """
        pairs = [k if value is None else f"{k}:{value}" for k, value in (labels or {}).items()]
        filters = {"state": listed(state), "name": name, "label": pairs, "sort": sort}
        filters |= {
            "created_by": created_by,
            "q": q,
            "sweep": sweep,
            "trials": "true" if trials else None,
        }
        return list(self._pages(Job, "/jobs", filters, limit))

    def wait(self, job: Job | str, *, timeout: float | None = None, check: bool = True) -> Job:
        """The job once it has finished. With `check`, raises `JobFailed` unless it succeeded."""
        finished = self._wait("jobs", self.job(job), timeout)
        if check and finished.state != "succeeded":
            raise JobFailed(finished)
        return finished

    def stream(
        self, job: Job | str, *others: Job | str, from_step: int = 0
    ) -> Generator[streams.Message, None, None]:
        """The jobs' past, thinned, and then what happens until they have all finished."""
        # Asked for first, so that a wrong address is an error now and not an outage to sit out.
        params = {"jobs": [self.job(job).id, *map(id_of, others)], "from_step": from_step}
        return streams.messages(self._transport, self._outage(), "/stream", params)

    def metrics(
        self,
        job: Job | str,
        names: str | Iterable[str] = (),
        *,
        from_step: int | None = None,
        to_step: int | None = None,
        max_points: int | None = None,
        attempt: int | None = None,
    ) -> dict[str, Series]:
        """Every point, unless `max_points` thins each series."""
        params: Json = {"names": listed(names), "from_step": from_step, "to_step": to_step}
        params |= {"max_points": 10**9 if max_points is None else max_points, "attempt": attempt}
        path = path_of("jobs", job, "metrics")
        return self._call(replies.Metrics, "GET", path, params=params).series

    def metrics_csv(
        self,
        job: Job | str,
        names: str | Iterable[str] = (),
        *,
        from_step: int | None = None,
        to_step: int | None = None,
        attempt: int | None = None,
    ) -> Iterator[str]:
        """Every point, as pieces of CSV text."""
        params: Json = {"names": listed(names), "from_step": from_step, "to_step": to_step}
        params |= {"attempt": attempt, "format": "csv"}
        path = path_of("jobs", self.job(job), "metrics")
        with self._transport.open("GET", path, params=params) as response:
            yield from response.iter_text()

    def events(self, job: Job | str, types: str | Iterable[str] = ()) -> list[Event]:
        return list(self._pages(Event, path_of("jobs", job, "events"), {"type": listed(types)}))

    def logs(self, job: Job | str) -> str:
        def read() -> str:
            with self._transport.open("GET", path_of("jobs", job, "logs")) as response:
                return "".join(response.iter_text())

        return self._transport.retrying(read)

    def follow_logs(self, job: Job | str) -> Generator[str, None, None]:
        """The log in pieces, until the job has finished."""
        path = path_of("jobs", self.job(job), "logs")
        return streams.followed_log(self._transport, self._outage(), path)

    def variables(self, job: Job | str) -> replies.Variables:
        return self._call(replies.Variables, "GET", path_of("jobs", job, "variables"))

    def data(self, job: Job | str) -> replies.DataDescription:
        """How the job has read its files. Raises `Conflict` until it has."""
        return self._call(replies.DataDescription, "GET", path_of("jobs", job, "data"))

    def histograms(
        self, job: Job | str, *, step: int | None = None, name: str | None = None
    ) -> list[replies.Histogram]:
        path = path_of("jobs", job, "histograms")
        return list(self._pages(replies.Histogram, path, {"step": step, "name": name}))

    def checkpoints(self, job: Job | str) -> list[Checkpoint]:
        return list(self._pages(Checkpoint, path_of("jobs", job, "checkpoints"), {}, cursor="step"))

    def report(
        self,
        job: Job | str,
        split: Literal["validation", "test"] = "validation",
        *,
        checkpoint: CheckpointName = "best",
        cells: bool = False,
    ) -> Report:
        """With `cells`, it lists rows for each cell of the confusion matrix."""
        params = {"split": split, "checkpoint": checkpoint, "cells": cells}
        return self._call(
            Report, "GET", path_of("jobs", job, "report"), params=params, is_slow=True
        )

    # Steering

    def cancel(self, job: Job | str, *, wait: bool = True) -> Job:
        """With `wait`, returns once the trainer has stopped."""
        asked = self._call(Job, "POST", path_of("jobs", job, "cancel"))
        return self._poll("jobs", asked, lambda now: not wait or now.state != "cancelling")

    def pause(self, job: Job | str, *, wait: bool = True) -> Job:
        """With `wait`, returns once the checkpoint is saved."""
        asked = self._call(Job, "POST", path_of("jobs", job, "pause"))
        return self._poll("jobs", asked, lambda now: not wait or now.state != "pausing")

    def resume(self, job: Job | str) -> Job:
        return self._call(Job, "POST", path_of("jobs", job, "resume"))

    def adjust(self, job: Job | str, **changes: Unpack[Changes]) -> Job:
        """`labels`, `clip` and `resources` are merged, and None removes an entry."""
        return self._call(
            Job, "PATCH", path_of("jobs", job), json=as_json(changes), idempotent=True
        )

    def delete(self, job: Job | str) -> None:
        self._transport.call("DELETE", path_of("jobs", job))

    # Results. `to` is a file or a folder.

    def predict(
        self,
        job: Job | str,
        rows: Iterable[Mapping[str, Any]],
        *,
        checkpoint: CheckpointName = "best",
    ) -> list[replies.RowPrediction]:
        """For up to 1,000 rows, by the training file's column names. None is a missing value.

        Give a picture as its bytes, or as a `Path`.
        """
        body = as_json_rows({"rows": [dict(row) for row in rows], "checkpoint": checkpoint})
        options: Json = {"content": body, "idempotent": True, "is_slow": True}
        options["headers"] = {"Content-Type": "application/json"}
        path = path_of("jobs", job, "predict")
        return self._call(replies.RowPredictions, "POST", path, **options).predictions

    def inputs(
        self, job: Job | str, *, checkpoint: CheckpointName = "best"
    ) -> list[replies.InputColumn]:
        """The columns that `predict` needs."""
        options: Json = {"params": {"checkpoint": checkpoint}, "is_slow": True}
        return self._call(replies.Inputs, "GET", path_of("jobs", job, "inputs"), **options).columns

    def export(
        self, job: Job | str, checkpoint: CheckpointName = "best", *, format: str = SAVED_MODEL
    ) -> replies.Export:
        """Has a worker export a kept checkpoint, of a job in any state."""
        body = {"checkpoint": checkpoint} | _unless_default(format)
        options: Json = {"json": body, "idempotent": True, "is_slow": True}
        return self._call(replies.Export, "POST", path_of("jobs", job, "exports"), **options)

    def download(
        self,
        job: Job | str,
        to: StrPath = ".",
        *,
        checkpoint: CheckpointName | None = None,
        format: str | None = None,
        overwrite: bool = True,
        on_download: OnDownload | None = None,
    ) -> Path:
        """Saves the export that a job has ended with, or makes one of `checkpoint` or `format`."""
        params: Json = {}
        if format and checkpoint is None:
            if (found := self.job(job)).state != "succeeded":
                problem = f"the job's state is {found.state}, so name a checkpoint to export"
                raise Conflict(problem, 409)
            checkpoint = (
                "best" if format != found.pinned.get("export_format", SAVED_MODEL) else None
            )
        if checkpoint is not None:
            params = _unless_default(format := format or SAVED_MODEL)
            params["step"] = self.export(job, checkpoint, format=format).step
        path = path_of("jobs", job, "export")
        return download(self._transport, path, params, to, overwrite, on_download)

    def download_weights(
        self,
        job: Job | str,
        to: StrPath = ".",
        *,
        checkpoint: CheckpointName = "best",
        averaged: bool = False,
        overwrite: bool = True,
        on_download: OnDownload | None = None,
    ) -> Path:
        """`averaged` takes the moving average of a job with `average`, which its exports hold."""
        path = path_of("jobs", job, "checkpoints", str(checkpoint), "weights")
        params = {"averaged": "true"} if averaged else {}
        return download(self._transport, path, params, to, overwrite, on_download)

    def download_tensorboard(
        self,
        job: Job | str,
        to: StrPath = ".",
        *,
        overwrite: bool = True,
        on_download: OnDownload | None = None,
    ) -> Path:
        path = path_of("jobs", job, "tensorboard")
        return download(self._transport, path, {}, to, overwrite, on_download)

    # Files, and the service

    def upload(
        self, path: StrPath, *, on_upload: OnUpload | None = None, **read: Unpack[ReadOptions]
    ) -> File:
        """Stores a file, or gives the stored one that has the same name, content and options."""
        return self._uploader(on_upload).store(Path(path), read)

    def files(self, *, limit: int | None = None) -> list[File]:
        return list(self._pages(File, "/files", {}, limit))

    def file(self, file: File | str, **read: Unpack[ReadOptions]) -> File:
        """With options, as a job with those in `data.read` would find it."""
        return self._call(
            File, "GET", path_of("files", file), params=dict(read), is_slow=bool(read)
        )

    def delete_file(self, file: File | str) -> None:
        self._transport.call("DELETE", path_of("files", file))

    def ticket(self) -> replies.Ticket:
        return self._call(replies.Ticket, "POST", "/tickets", idempotent=True)

    def readiness(self) -> replies.Readiness:
        return self._call(replies.Readiness, "GET", "/readyz")


def _unless_default(format: str) -> Json:
    """An earlier service would refuse the field."""
    return {} if format == SAVED_MODEL else {"format": format}
