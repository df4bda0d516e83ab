"""What the chief of an attempt and its followers have in common."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from service.context import Context
from service.devices import Device, UnusableDevice
from service.jobs import leases
from service.protocol import DeviceCommand, Outcome
from service.scheduling.members import Member
from service.worker.process import TrainerProcess
from service.worker.rendezvous import cluster_of, own_address
from service.worker.retry import Retrier

logger = logging.getLogger(__name__)


class AttemptContext(NamedTuple):
    """What a worker is given for its part in an attempt."""

    claim: leases.Claim
    devices: list[Device]
    trainer: TrainerProcess
    is_called_off: Callable[[], bool]
    """Whether the worker stops, or has been drained since the claim."""
    left_out: tuple[UnusableDevice, ...]
    mark_short: Callable[[], object] = lambda: None
    """Lets the worker start other work beside this."""


class Role(ABC):
    def __init__(self, context: Context, attempt: AttemptContext) -> None:
        self._context, self._settings = context, context.settings
        self._claim, self._devices, self._trainer, self._is_called_off, self._left_out, _ = attempt
        self._attempt = self._claim.attempt
        fields = {"job": self._claim.job.id, "attempt": self._attempt.number}
        if self._claim.prediction:
            fields["prediction"] = self._claim.prediction.id
        self._log = logging.LoggerAdapter(logger, fields)
        self._retrier = Retrier(context.settings)
        self._has_address, self._gives_up_at = False, math.inf

    @abstractmethod
    def run(self) -> Outcome | None: ...

    def _start(
        self, command: DeviceCommand, members: list[Member], changes: dict[str, Any]
    ) -> bool:
        """False until all hosts have an address. This one's goes into `changes`."""
        if len(members) > 1:
            if not self._has_address:
                changes["address"], self._has_address = own_address(self._settings), True
            if not (cluster := cluster_of(members, self._claim.rank)):
                return False
            command = command.model_copy(update={"cluster": cluster})
        self._trainer.send(command)
        return True

    def _is_out_of_time(self, is_cancelled: bool = False) -> bool:
        """Once the worker leaves or the job is cancelled, there are `stop_seconds` left."""
        if is_cancelled or self._is_called_off():
            limit = time.monotonic() + self._settings.stop_seconds
            self._gives_up_at = min(self._gives_up_at, limit)
        return time.monotonic() > self._gives_up_at
