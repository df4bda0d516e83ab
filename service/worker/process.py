"""A trainer process, and its pipes."""

import codecs
import os
import queue
import signal
import subprocess
import threading
from contextlib import suppress
from typing import IO

from service.jobs.recording import Entry
from service.processes import out_of_memory_kills
from service.protocol import (
    READY_LINE,
    REPORTS,
    SILENCE_STATUS,
    Answer,
    Command,
    Failed,
    Fetch,
    ProgressReport,
    WorkerMessage,
    encode,
)
from service.worker.fork_server import ForkServer
from service.worker.spawning import spawn
from service.worker.threads import start_thread

OUTPUT_TAIL = 2000
UNREADABLE_REPORT = "The trainer sent a report that the worker cannot read; see the log."
KILL_GROUP_AT_END_OF_INPUT = ["/bin/sh", "-c", "trap '' INT TERM HUP; read _; kill -s KILL 0"]


class TrainerProcess:
    """Dies with its fork server, or without one with the thread that makes it."""

    def __init__(self, takes_tpu: bool = False, server: ForkServer | None = None) -> None:
        (messages_in, messages_out), (reports_in, reports_out) = os.pipe(), os.pipe()
        pipes, (output_in, output_out) = (messages_in, reports_out), os.pipe()
        # What keeps a fork server from starting shows in the log of a spawned trainer.
        forked = server.fork([*pipes, output_out]) if server else None
        self._process = forked or spawn(pipes=pipes, output=output_out, takes_tpu=takes_tpu)
        # The kernel ends the trainer of a killed worker, but not the processes that it started.
        self._guard = subprocess.Popen(
            KILL_GROUP_AT_END_OF_INPUT,
            stdin=subprocess.PIPE,
            env={},
            process_group=self._process.pid,
        )
        for pipe in (*pipes, output_out):
            os.close(pipe)
        self.pid = self._process.pid
        self._kills_before, self._has_ended = out_of_memory_kills(), False
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._entries: queue.SimpleQueue[Entry] = queue.SimpleQueue()
        self._tail, self._needs_worker = "", threading.Event()
        self._readers = [
            start_thread(self._read_reports, os.fdopen(reports_in, "rb")),
            start_thread(self._read_output, os.fdopen(output_in, "rb")),
        ]
        start_thread(self._write, os.fdopen(messages_out, "wb"))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: WorkerMessage) -> None:
        """Never waits, even for a trainer that has frozen."""
        if isinstance(message, Command):
            self._kills_before = out_of_memory_kills()
        self._messages.put(encode(message))

    def take_entries(self) -> list[Entry]:
        return [self._entries.get() for _ in range(self._entries.qsize())]

    def next_entry(self, seconds: float) -> Entry | None:
        with suppress(queue.Empty):
            return self._entries.get(timeout=seconds)
        return None

    def wait(self, seconds: float) -> None:
        """Returns early at the trainer's first step, its answer or a fetch, and on `wake`."""
        self._needs_worker.wait(seconds)
        self._needs_worker.clear()

    def wake(self, _cause: object = None) -> None:
        self._needs_worker.set()

    def end(self) -> None:
        """Afterwards the process is gone, and all that it wrote can be taken."""
        if self._has_ended:
            return
        self._has_ended = True
        # Also after its own exit, for the processes that it started.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._guard.communicate()
        self._messages.put(None)
        for reader in self._readers:
            reader.join(timeout=5)

    def explain_exit(self) -> Failed:
        """After `end`, for a trainer that died without saying why."""
        status = self._process.wait()
        was_killed_for_memory = (
            status == -signal.SIGKILL and out_of_memory_kills() > self._kills_before
        )
        if was_killed_for_memory or "std::bad_alloc" in self._tail:
            return Failed.out_of_memory()
        if status == SILENCE_STATUS:
            return Failed(code="worker_lost", message="the trainer lost touch with its worker")
        if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            message = f"the trainer was killed by {signal.Signals(-status).name}"
            return Failed(code="worker_lost", message=message)
        cause = f"exit status {status}"
        if -status in list(signal.Signals):
            cause = signal.Signals(-status).name
        last_lines = [line for line in self._tail.splitlines() if line.strip()][-1:]
        ending = f" Its log ends with: {last_lines[0][:300]}" if last_lines and status > 0 else ""
        return Failed(
            code="internal", message=f"The trainer crashed with {cause}; see the log.{ending}"
        )

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:
            while (line := self._messages.get()) is not None:
                pipe.write(line)
                pipe.flush()

    def _read_reports(self, pipe: IO[bytes]) -> None:
        has_stepped = False
        with pipe:
            # A trainer that is killed may leave half a line.
            for line in (each for each in pipe if each.endswith(b"\n")):
                try:
                    report = REPORTS.validate_json(line)
                except ValueError as error:
                    self._add_output(f"{error}\n")
                    report = Failed(code="internal", message=UNREADABLE_REPORT)
                self._entries.put(report)
                is_first_step = not has_stepped and isinstance(report, ProgressReport)
                has_stepped |= is_first_step
                if is_first_step or isinstance(report, Answer | Fetch):
                    self.wake()

    def _read_output(self, pipe: IO[bytes]) -> None:
        decoder, start_up = codecs.getincrementaldecoder("utf-8")("replace"), ""
        is_ready = False
        with pipe:
            while data := os.read(pipe.fileno(), 65536):
                text = decoder.decode(data)
                if not is_ready:
                    start_up, ready_line, text = (start_up + text).partition(READY_LINE)
                    is_ready = bool(ready_line)
                self._add_output(text)
        if not is_ready:
            self._add_output(start_up)

    def _add_output(self, text: str) -> None:
        if text:
            self._tail = (self._tail + text)[-OUTPUT_TAIL:]
            self._entries.put(text)
