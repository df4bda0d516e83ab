"""Which of a worker's slots and devices its attempts have taken."""

from service.devices import Device
from service.jobs.leases import Attempt
from service.scheduling.placement import FreeResources

GIB_PER_TRAINER = 1


class Slots:
    """Not thread-safe. A short job needs one core for seconds, so it keeps none of either."""

    def __init__(self, devices: tuple[Device, ...], limit: int | None) -> None:
        """`limit` is a user's `--slots`, which not even short jobs may exceed."""
        self._names = {device.name for device in devices}
        self.count = min(limit or len(devices), len(devices))
        cpu = next((each for each in devices if each.kind == "cpu"), Device())
        room = min(cpu.cores or 1, int(cpu.memory_gib // GIB_PER_TRAINER))
        self._max_attempts = self.count if limit else max(self.count, room)
        self._taken: dict[Attempt, list[str]] = {}
        self._short: set[Attempt] = set()

    def __contains__(self, attempt: Attempt) -> bool:
        return attempt in self._taken

    @property
    def is_idle(self) -> bool:
        return not self._taken

    @property
    def free(self) -> FreeResources:
        is_shared = self._max_attempts > self.count
        kept = [on for each, on in self._taken.items() if not (is_shared and each in self._short)]
        slots = min(self.count - len(kept), self._max_attempts - len(self._taken))
        return FreeResources(slots, self._names.difference(*kept))

    def has_room_beside(self, attempt: Attempt) -> bool:
        return attempt in self._short and self.free.slots > 0

    def take(self, attempt: Attempt, devices: list[str]) -> None:
        self._taken[attempt] = devices

    def mark_short(self, attempt: Attempt) -> None:
        self._short.add(attempt)

    def release(self, attempt: Attempt) -> None:
        del self._taken[attempt]
        self._short.discard(attempt)
