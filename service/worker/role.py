"""What the chief of an attempt and its followers have in common."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from service.devices import Device
from service.jobs import leases
from service.jobs.context import Context
from service.jobs.members import Member
from service.protocol import Outcome, Train
from service.worker.meeting import cluster_of, own_address
from service.worker.patience import Patience
from service.worker.process import TrainerProcess

logger = logging.getLogger(__name__)


class Post(NamedTuple):
    """A worker's place in an attempt."""

    claim: leases.Claim
    devices: list[Device]
    trainer: TrainerProcess
    leaving: threading.Event
    """Set when the worker stops or is drained."""


class Role(ABC):
    def __init__(self, context: Context, post: Post) -> None:
        self._context, self._settings = context, context.settings
        self._claim, self._devices, self._trainer, self._leaving = post
        self._attempt = attempt = post.claim.attempt
        self._log = logging.LoggerAdapter(
            logger, {"job": attempt.job_id, "attempt": attempt.number}
        )
        self._patience = Patience(context.settings)
        self._has_address, self._gives_up_at = False, math.inf

    @abstractmethod
    def run(self) -> Outcome | None: ...

    def _start_training(self, order: Train, members: list[Member], news: dict[str, Any]) -> bool:
        """False until all hosts have an address. This one's goes into `news`."""
        if len(members) > 1:
            if not self._has_address:
                news["address"], self._has_address = own_address(self._settings), True
            if not (cluster := cluster_of(members, self._claim.rank)):
                return False
            order = order.model_copy(update={"cluster": cluster})
        self._trainer.send(order)
        return True

    def _is_out_of_time(self, is_hurried: bool) -> bool:
        """From the first call that is hurried, there are `stop_seconds` left."""
        if is_hurried:
            limit = time.monotonic() + self._settings.stop_seconds
            self._gives_up_at = min(self._gives_up_at, limit)
        return time.monotonic() > self._gives_up_at
