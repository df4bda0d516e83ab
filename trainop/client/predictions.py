"""Predictions of whole files: their replies as typed objects, and their routes as methods."""

import json
import os
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal, Unpack

from trainop.client.base import BaseClient, CheckpointName, ReadOptions, listed, path_of
from trainop.client.downloads import OnDownload, download
from trainop.client.errors import TrainopError
from trainop.client.replies import FINISHED, File, Host, Job, JobError, Json, Reply, State
from trainop.client.reports import Report
from trainop.client.specs import StrPath
from trainop.client.uploads import OnUpload, send_with

ROW_FORMATS = {".csv": "csv", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_FILE_ID = re.compile("file_[0-9a-f]{24}")


class Prediction(Reply):
    id: str
    job: str
    checkpoint: int
    file: str
    file_id: str | None = None
    read: Json = {}
    keep: list[str] = []
    state: State
    status_message: str | None = None
    attempt: int = 0
    hosts: list[Host] = []
    rows: int
    """Those that are done, whether or not they could be scored."""
    failed_rows: int = 0
    total_rows: int | None = None
    metrics: dict[str, float] | None = None
    report: Report | None = None
    """If the file has the target. A list of predictions leaves it out."""
    warnings: list[str] = []
    error: JobError | None = None
    created_by: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def has_finished(self) -> bool:
        return self.state in FINISHED


class PredictionFailed(TrainopError):
    """The prediction has failed or was cancelled."""

    def __init__(self, prediction: Prediction) -> None:
        super().__init__(prediction)
        self.prediction = prediction

    def __str__(self) -> str:
        if error := self.prediction.error:
            return f"{self.prediction.id} failed ({error.code}): {error.message}"
        return f"{self.prediction.id} was cancelled"


class PredictionClient(BaseClient):
    def predict_file(
        self,
        job: Job | str,
        file: StrPath | File,
        *,
        keep: str | Iterable[str] = (),
        checkpoint: CheckpointName = "best",
        on_upload: OnUpload | None = None,
        **read: Unpack[ReadOptions],
    ) -> Prediction:
        """Queues a local file, a stored file or its id, or a URL. `keep` names columns to copy."""
        route, name = (
            path_of("jobs", job, "predictions"),
            file.id if isinstance(file, File) else os.fspath(file),
        )
        is_id = isinstance(file, File) or (_FILE_ID.fullmatch(name) and not Path(name).exists())
        if is_id or "://" in name:
            body = {"file": name, "keep": listed(keep), "checkpoint": checkpoint, "read": read}
            return self._call(Prediction, "POST", route, json=body, is_slow=True)
        fields = {
            "keep": json.dumps(listed(keep), ensure_ascii=False),
            "checkpoint": checkpoint,
            **read,
        }
        answer = send_with(self._transport, route, Path(name), fields, on_upload)
        return self._transport.parse(Prediction, answer)

    def prediction(self, prediction: Prediction | str, *, cells: bool = False) -> Prediction:
        """With `cells`, its report lists rows for each cell of the confusion matrix."""
        path = path_of("predictions", prediction)
        return self._call(Prediction, "GET", path, params={"cells": cells})

    def predictions(self, job: Job | str, *, limit: int | None = None) -> list[Prediction]:
        return list(self._pages(Prediction, path_of("jobs", job, "predictions"), {}, limit))

    def wait_for_prediction(
        self,
        prediction: Prediction | str,
        *,
        timeout: float | None = None,
        check: bool = True,
        on_progress: Callable[[Prediction], object] | None = None,
    ) -> Prediction:
        """Once it has finished. With `check`, raises `PredictionFailed` unless it succeeded."""
        finished = self._wait("predictions", self.prediction(prediction), timeout, on_progress)
        if check and finished.state != "succeeded":
            raise PredictionFailed(finished)
        return finished

    def download_prediction(
        self,
        prediction: Prediction | str,
        to: StrPath = ".",
        *,
        format: Literal["csv", "parquet", "jsonl"] | None = None,
        overwrite: bool = True,
        on_download: OnDownload | None = None,
    ) -> Path:
        """Saves its rows, by default in the format that the end of `to` names, or else as CSV."""
        params = {"format": format or ROW_FORMATS.get(Path(to).suffix.lower())}
        path = path_of("predictions", prediction, "rows")
        return download(self._transport, path, params, to, overwrite, on_download)

    def cancel_prediction(self, prediction: Prediction | str, *, wait: bool = True) -> Prediction:
        asked = self._call(Prediction, "POST", path_of("predictions", prediction, "cancel"))
        return self._poll("predictions", asked, lambda now: not wait or now.state != "cancelling")

    def delete_prediction(self, prediction: Prediction | str) -> None:
        self._transport.call("DELETE", path_of("predictions", prediction))
