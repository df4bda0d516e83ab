"""The models that a worker keeps loaded, within limits of number, memory and idle time."""

import logging
import threading
import time

from sqlalchemy import literal, select

from service.context import Context
from service.jobs.live_predictions import ANSWER_SECONDS, START, Call
from service.models import Checkpoint, Job
from service.models.database import UNAVAILABLE
from service.protocol import Failed, encode
from service.worker.commands import failure_of
from service.worker.loaded_model import BUSY, LoadedModel, Reply
from service.worker.warm_pool import WarmPool

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
_LEAVING = Failed(code="worker_lost", message="the worker is stopping")


class ModelPool:
    def __init__(self, context: Context, warm_pool: WarmPool) -> None:
        self._context, self._settings, self._warm_pool = context, context.settings, warm_pool
        self._models: dict[tuple[str, str], LoadedModel] = {}
        """By job and by the checkpoint's key."""
        self._changed, self._is_closed = threading.Condition(), False

    def handle(self, request: bytes) -> bytes:
        try:
            return encode(self._answer(Call.model_validate_json(request)))
        except Exception as error:
            return encode(failure_of(error, logger))

    def run(self, closed: threading.Event) -> None:
        while not closed.wait(SWEEP_SECONDS):
            try:
                self.sweep()
            except Exception:
                logger.exception("The loaded models could not be swept")
        with self._changed:
            self._is_closed = True
            for name in list(self._models):
                self._evict(name)

    def sweep(self) -> None:
        """Evicts what has been idle too long, has lost its checkpoint, or takes too much memory."""
        with self._changed:
            gone = set(self._models)
        try:
            job_ids = [job_id for job_id, _ in gone]
            for query in (
                select(Checkpoint.job_id, Checkpoint.key).where(Checkpoint.job_id.in_(job_ids)),
                select(Job.id, literal(START)).where(Job.id.in_(job_ids)),
            ):
                gone -= set(map(tuple, self._context.database.ask(query) if gone else ()))
        except UNAVAILABLE:
            gone.clear()
        with self._changed:
            too_old = time.monotonic() - self._settings.predict_idle_seconds
            for name in self._idle():
                model = self._models[name]
                if name in gone or model.used_at < too_old or not model.is_alive:
                    self._evict(name)
            self._trim()

    def _answer(self, call: Call) -> Reply:
        deadline = time.monotonic() + ANSWER_SECONDS
        if isinstance(model := self._acquire(call, deadline), Failed):
            return model
        try:
            return model.answer(call.question, deadline)
        finally:
            with self._changed:
                model.users, model.used_at = model.users - 1, time.monotonic()
                self._changed.notify_all()

    def _acquire(self, call: Call, deadline: float) -> LoadedModel | Failed:
        name = (call.job_id, call.key)
        with self._changed:
            while not self._is_closed:
                if name in self._models and self._models[name].is_alive:
                    self._models[name].users += 1
                    return self._models[name]
                for dead in [each for each, model in self._models.items() if not model.is_alive]:
                    self._evict(dead)
                if len(self._models) < self._settings.predict_models:
                    self._trim()
                    model = LoadedModel(self._context, call, self._warm_pool.take())
                    self._models[name], model.users = model, 1
                    return model
                if idle := self._idle():
                    self._evict(idle[0])
                elif time.monotonic() > deadline:
                    return BUSY
                else:
                    self._changed.wait(SWEEP_SECONDS)
        return _LEAVING

    def _idle(self) -> list[tuple[str, str]]:
        """The one that was used longest ago comes first."""
        idle = [name for name, model in self._models.items() if model.is_idle]
        return sorted(idle, key=lambda name: self._models[name].used_at)

    def _trim(self) -> None:
        """One model stays whatever its size, or it would be loaded for every request."""
        for name in self._idle():
            used = sum(model.memory_bytes for model in self._models.values())
            if len(self._models) > 1 and used > self._settings.predict_memory_gib * 2**30:
                self._evict(name)

    def _evict(self, name: tuple[str, str]) -> None:
        self._models.pop(name).end()
