"""One checkpoint, kept loaded on the CPU by a trainer process of its own."""

import logging
import threading
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from service import protocol
from service.context import Context
from service.files.sources import Sources, gather
from service.jobs.live_predictions import ANSWER_SECONDS, START, Call
from service.models import Checkpoint, Job, new_id
from service.models.database import UNAVAILABLE
from service.protocol import Failed, ModelReply, Question
from service.storage import StorageError
from service.storage.keys import request_key
from service.worker.commands import checkpoint_inputs, failure_of
from service.worker.process import OUTPUT_TAIL, TrainerProcess
from service.worker.threads import in_background

logger = logging.getLogger(__name__)

LOAD_SECONDS = 3600
_CHECK_SECONDS = 0.1
BUSY = Failed(code="timeout", message="the worker's models are busy; try again")
_LOADING = Failed(code="timeout", message="the model is still being loaded; try again")
_GONE = Failed(code="storage", message="it is no longer in storage")

Reply = ModelReply | Failed


class LoadedModel:
    """Loads in the background, so a request that gives up leaves the model for the next."""

    def __init__(self, context: Context, call: Call, trainer: TrainerProcess) -> None:
        self.users, self.used_at = 0, time.monotonic()
        self._context, self._trainer, self._turn = context, trainer, threading.Lock()
        self._loaded = in_background(lambda: self._load(call))

    @property
    def is_alive(self) -> bool:
        return self._trainer.is_alive

    @property
    def is_idle(self) -> bool:
        return not self.users and self._loaded.done()

    @property
    def memory_bytes(self) -> int:
        """What is its own, and so without the libraries that all trainers share."""
        with suppress(OSError):
            status = Path(f"/proc/{self._trainer.pid}/status").read_text()
            return 1024 * int(status.partition("RssAnon:")[2].partition("kB")[0] or 0)
        return 0

    def answer(self, question: Question | None, deadline: float) -> Reply:
        if not wait([self._loaded], deadline - time.monotonic()).done:
            return _LOADING
        if isinstance(loaded := self._loaded.result(), Failed) or question is None:
            return loaded
        if not self._turn.acquire(timeout=max(deadline - time.monotonic(), 0)):
            return BUSY
        try:
            return self._ask(question, ANSWER_SECONDS)
        finally:
            self._turn.release()

    def end(self) -> None:
        self._trainer.end()

    def _load(self, call: Call) -> Reply:
        key, storage = request_key(new_id("request")), self._context.storage
        try:
            answer = self._load_through(key, call)
        except FileNotFoundError:
            answer = _GONE
        except StorageError as error:
            answer = Failed(code="worker_lost", message=f"the storage failed: {error}")
        except UNAVAILABLE:
            answer = Failed(code="worker_lost", message="the database is away")
        except Exception as error:
            answer = failure_of(error, logger)
        storage.remove(key)
        if isinstance(answer, Failed):
            self.end()
        self.used_at = time.monotonic()
        return answer

    def _load_through(self, key: str, call: Call) -> Reply:
        with self._context.database.read() as session:
            job = session.get(Job, call.job_id)
            kept = session.get(Checkpoint, (call.job_id, call.step))
            if job is None or (kept is None and call.key != START):
                return _GONE
            sources = Sources.of(job).model_copy(update={"working_key": key})
        if call.key == START:
            sources.files = [each for each in sources.files if not each.field.startswith("data.")]
            load = protocol.Load(inputs=gather(sources, self._context), checkpoint=None)
            return self._ask(load, LOAD_SECONDS)
        # Its own job may prune it at any time.
        self._context.storage.copy_folder(call.key, key)
        folder = self._context.storage.fetch(key)
        checkpoint = protocol.CheckpointRef(step=call.step, folder=folder, size=0, metrics={})
        inputs = checkpoint_inputs(self._context, sources, folder)
        return self._ask(protocol.Load(inputs=inputs, checkpoint=checkpoint), LOAD_SECONDS)

    def _ask(self, message: protocol.Load | Question, seconds: float) -> Reply:
        deadline, output = time.monotonic() + seconds, ""
        self._trainer.send(message)
        while time.monotonic() < deadline:
            entry = self._trainer.next_entry(_CHECK_SECONDS)
            if isinstance(entry, Reply):
                return entry
            if isinstance(entry, str):
                output = (output + entry)[-OUTPUT_TAIL:]
            if entry is None and not self.is_alive:
                self.end()
                cause = self._trainer.explain_exit()
                if cause.code == "out_of_memory":
                    return Failed(code=cause.code, message="the model ran out of memory")
                output += "".join(e for e in self._trainer.take_entries() if isinstance(e, str))
                logger.warning("A loaded model has ended: %s\n%s", cause.message, output)
                return Failed(code="worker_lost", message="the model's process has ended")
        self.end()
        return Failed(code="timeout", message=f"the model gave no answer in {seconds} seconds")
