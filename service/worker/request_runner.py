"""Answering plans, exports and reports on demand, in a trainer process on the CPU alone."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

from service import protocol
from service.context import Context, open_storage
from service.files.sources import gather
from service.jobs import requests
from service.jobs.recording import Entry, add_export, was_rewound
from service.jobs.requests import ExportOf, Payload
from service.models import Export, Job
from service.models.database import UNAVAILABLE
from service.protocol import Answer, Failed, Finished
from service.storage import StorageError
from service.storage.keys import job_key, request_key, requested_export_key
from service.worker.commands import checkpoint_inputs, failure_of
from service.worker.process import TrainerProcess
from service.worker.threads import in_background
from service.worker.warm_pool import WarmPool

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.02
RETRY_SECONDS = 1
CHECK_SECONDS = 0.5
# People plan several times in a row; after that, the process's memory is better given back.
IDLE_SECONDS = 120
MAX_USES = 50
MAX_OUTPUT_LOGGED = 20_000
GAVE_UP = Failed(code="worker_lost", message="the worker gave up before it was done")
VOIDED = Failed(code="storage", message="the checkpoint was voided meanwhile")


class RequestRunner:
    def __init__(
        self, context: Context, worker_id: str, warm_pool: WarmPool, leaving: threading.Event
    ) -> None:
        self._context, self._worker_id = context, worker_id
        self._warm_pool, self._leaving = warm_pool, leaving
        # With working copies of its own, which the end of a job's attempt does not evict.
        self._exports = open_storage(context.settings, context.stores)
        self._trainer: TrainerProcess | None = None
        self._uses, self._used_at, self._woken = 0, 0.0, threading.Event()

    def wake(self, _message: object = None) -> None:
        self._woken.set()

    def run(self) -> None:
        while not self._leaving.is_set():
            self._woken.wait(self._context.settings.poll_seconds)
            self._woken.clear()
            try:
                while self._serve_next():
                    self._used_at = time.monotonic()
            except UNAVAILABLE:
                pass
            except Exception:
                logger.exception("A request could not be served")
            if time.monotonic() - self._used_at > IDLE_SECONDS:
                self._retire()
        self._retire()

    def _serve_next(self) -> bool:
        database = self._context.database
        if self._leaving.is_set() or not requests.has_open(database):
            return False
        with database.write() as session:
            taken = requests.take(session, self._worker_id)
        if taken is None:
            return False
        request_id, payload, seconds = taken
        answer = self._answer(request_id, payload, time.monotonic() + seconds)
        if payload.export and isinstance(answer, Failed):
            self._exports.remove(_export_key(payload.export, request_id))
        while True:
            try:
                self._deliver(request_id, payload.export, answer)
                return True
            except UNAVAILABLE:
                if self._leaving.wait(RETRY_SECONDS):
                    raise

    def _answer(self, request_id: str, payload: Payload, until: float) -> Answer:
        try:
            answer = self._run(request_id, payload, until)
            if isinstance(answer, Finished):
                self._exports.publish(self._exports.key(answer.export.path))
            return answer
        except StorageError as error:
            # Like the loss of a worker, this is no fault of the request, which may be repeated.
            return Failed(code="worker_lost", message=f"the storage failed: {error}")
        except Exception as error:
            return failure_of(error, logger)
        finally:
            self._context.storage.evict(request_key(request_id))
            if payload.export:
                self._exports.evict(job_key(payload.export.job_id))

    def _command(self, request_id: str, payload: Payload) -> protocol.Command:
        key, of = request_key(request_id), payload.export
        sources = payload.sources.model_copy(update={"working_key": key})
        if report := payload.report:
            folder, inputs = self._context.storage.fetch(key), gather(sources, self._context)
            checkpoint = protocol.CheckpointRef(step=report.step, folder=folder, size=0, metrics={})
            return protocol.Evaluate(inputs=inputs, checkpoint=checkpoint, split=report.split)
        if of is None:
            return protocol.Plan(inputs=gather(sources, self._context))
        checkpoint = protocol.CheckpointRef(
            step=of.step, folder=self._context.storage.fetch(key), size=0, metrics=of.metrics
        )
        inputs = checkpoint_inputs(self._context, sources, checkpoint.folder)
        folder = self._exports.path(_export_key(of, request_id))
        return protocol.Export(
            job_id=of.job_id, inputs=inputs, checkpoint=checkpoint, folder=folder, format=of.format
        )

    def _run(self, request_id: str, payload: Payload, deadline: float) -> Answer:
        # A download may outlast the request, or the worker.
        prepared = in_background(partial(self._command, request_id, payload))
        is_wanted = self._is_wanted(request_id, deadline)
        while not wait([prepared], POLL_SECONDS).done:
            if not next(is_wanted):
                return GAVE_UP
        command = prepared.result()
        if self._trainer and (not self._trainer.is_alive or self._uses >= MAX_USES):
            self._retire()
        trainer = self._trainer = self._trainer or self._warm_pool.take()
        self._uses += 1
        trainer.send(command)
        entries: list[Entry] = []
        while trainer.is_alive:
            entries += trainer.take_entries()
            if _answer_among(entries):
                break
            self._leaving.wait(POLL_SECONDS)
            if not next(is_wanted):
                self._retire()
                return GAVE_UP
        if (answer := _answer_among(entries)) and not _is_unexpected(answer):
            return answer
        self._retire()
        entries += trainer.take_entries()
        if _is_unexpected(answer := _answer_among(entries) or trainer.explain_exit()):
            # A request has no log of its own.
            output = "".join(each for each in entries if isinstance(each, str))
            logger.error("The trainer of a request has failed: %s", output[-MAX_OUTPUT_LOGGED:])
        return answer

    def _is_wanted(self, request_id: str, deadline: float) -> Iterator[bool]:
        """Whether to go on, each time that it is asked. The database is asked less often."""
        checked = time.monotonic()
        while not self._leaving.is_set() and time.monotonic() <= deadline:
            if time.monotonic() - checked > CHECK_SECONDS:
                checked = time.monotonic()
                with suppress(*UNAVAILABLE):
                    if not requests.is_awaited(self._context.database, request_id):
                        break
            yield True
        yield False

    def _deliver(self, request_id: str, of: ExportOf | None, answer: Answer) -> None:
        with self._context.database.write(of.by if of else None) as session:
            if not (of and isinstance(answer, Finished)):
                requests.give_answer(session, request_id, answer)
                return
            job = session.get(Job, of.job_id, with_for_update=True)
            if not job or was_rewound(session, job.id, of.step, of.sequence):
                requests.give_answer(session, request_id, VOIDED)
            elif requests.give_answer(session, request_id, answer):
                add_export(session, self._exports, job, answer.export)
                return
            # After a commit whose reply was lost, the export is recorded already.
            made = session.get(Export, (of.job_id, of.step, of.format))
            if not (made and made.key == self._exports.key(answer.export.path)):
                self._exports.remove(_export_key(of, request_id))

    def _retire(self) -> None:
        if self._trainer:
            self._trainer.end()
        self._trainer, self._uses = None, 0


def _answer_among(entries: list[Entry]) -> Answer | None:
    return next((each for each in entries if isinstance(each, Answer)), None)


def _is_unexpected(answer: Answer) -> bool:
    return isinstance(answer, Failed) and answer.code == "internal"


def _export_key(of: ExportOf, request_id: str) -> str:
    return requested_export_key(of.job_id, request_id)
