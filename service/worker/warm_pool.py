"""Having a trainer at hand, as importing TensorFlow takes seconds."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from service.devices.tpu import has_libtpu
from service.worker.fork_server import ForkServer
from service.worker.process import TrainerProcess


def can_fork() -> bool:
    """Neither TensorFlow's build for TPUs nor the system libraries of macOS survive a fork."""
    return sys.platform == "linux" and not has_libtpu()


class WarmPool:
    """Keeps a fork server, or where there can be none, one spare trainer."""

    def __init__(self) -> None:
        # A process dies with the thread that started it, so one lasting thread starts them all.
        self._starter = ThreadPoolExecutor(1, "trainer-starter")
        self._lock = threading.Lock()
        self._server = self._starter.submit(ForkServer).result() if can_fork() else None
        self._spare = None if self._server else self._start()

    def wait_until_ready(self) -> None:
        """Afterwards `take` does not wait for imports, which may outlast a lease."""
        with self._lock:
            self._replace_the_dead()
            server = self._server
        if server:
            server.wait_until_ready()

    def take(self, takes_tpu: bool = False) -> TrainerProcess:
        """A process takes the TPU as it imports TensorFlow, or never, so that one starts cold."""
        with self._lock:
            self._replace_the_dead()
            trainer = self._start(takes_tpu)
            if self._spare and not takes_tpu:
                trainer, self._spare = self._spare, trainer
            return trainer

    def close(self) -> None:
        with self._lock:
            for process in (self._server, self._spare):
                if process:
                    process.end()
            self._starter.shutdown()

    def _replace_the_dead(self) -> None:
        if self._server and not self._server.is_alive:
            self._server.end()
            self._server = self._starter.submit(ForkServer).result()
        if self._spare and not self._spare.is_alive:
            self._spare.end()
            self._spare = self._start()

    def _start(self, takes_tpu: bool = False) -> TrainerProcess:
        server = None if takes_tpu else self._server
        return self._starter.submit(TrainerProcess, takes_tpu, server).result()
