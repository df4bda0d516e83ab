"""A process that has imported TensorFlow and run nothing, and forks a trainer on request."""

import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from service.processes import is_running
from service.protocol import FORK_REQUEST, MAX_FORK_MESSAGE
from service.worker.spawning import spawn

# For the imports, and for any answer. A server that takes longer is ended.
MAX_SILENCE_SECONDS = 120
POLL_SECONDS = 0.002


class ForkServer:
    """Dies with the thread that makes it, and its trainers die with it."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = spawn("fork", pipes=(theirs.fileno(),), output=subprocess.DEVNULL)
        self._socket.settimeout(MAX_SILENCE_SECONDS)
        self._lock, self._has_imported = threading.Lock(), False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        """Or until it has died."""
        with self._lock:
            self._has_imported = self._has_imported or bool(self._receive())

    def fork(self, pipes: Sequence[int]) -> "ForkedProcess | None":
        """With the pipes for commands, reports and output. None if the server cannot fork."""
        self.wait_until_ready()
        pid = self.ask(FORK_REQUEST, pipes).strip()
        return ForkedProcess(self, int(pid)) if pid else None

    def ask(self, request: bytes, pipes: Sequence[int] = ()) -> bytes:
        """The answer is empty if the server has died."""
        with self._lock:
            with suppress(OSError):
                socket.send_fds(self._socket, [request], pipes)
            return self._receive()

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        with self._lock:
            self._socket.close()

    def _receive(self) -> bytes:
        with suppress(OSError):
            if answer := self._socket.recv(MAX_FORK_MESSAGE):
                return answer
        self._process.kill()
        self._process.wait()
        return b""


class ForkedProcess:
    """As much of `subprocess.Popen` as a trainer needs. Only its parent learns how it ended."""

    def __init__(self, server: ForkServer, pid: int) -> None:
        self._server, self._lock, self.pid = server, threading.Lock(), pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        with self._lock:
            if self.returncode is None and not is_running(self.pid):
                status = self._server.ask(b"%d" % self.pid)
                if not status.isspace():
                    self.returncode = int(status or -signal.SIGKILL)
            return self.returncode

    def wait(self) -> int:
        while (status := self.poll()) is None:
            time.sleep(POLL_SECONDS)
        return status
