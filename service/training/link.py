"""The trainer's line to its worker."""

import logging
import math
import os
import queue
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from service.protocol import (
    SILENCE_STATUS,
    WORKER_MESSAGES,
    Adjust,
    Adjustment,
    Command,
    Fetch,
    Fetched,
    Load,
    Metrics,
    Permit,
    ProgressReport,
    Question,
    Report,
    Stop,
    encode,
)

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.1
# So that short blocks do not each wake the thread that sends.
SEND_SECONDS = 0.05
MAX_UNSENT = 64


class Link:
    """Ends the process when the worker's end of the pipe closes or falls silent."""

    def __init__(self, commands: BinaryIO, reports: BinaryIO) -> None:
        self._reports, self._sending = reports, threading.Lock()
        self._unsent, self._has_unsent = deque[Report](), threading.Event()
        self._commands: queue.SimpleQueue[Command | Load | Question] = queue.SimpleQueue()
        self._adjustments: queue.SimpleQueue[Adjustment] = queue.SimpleQueue()
        self._fetched = threading.Semaphore(0)
        self._permitted_until, self._silence_left = 0.0, math.inf
        self.stop_requested = False
        threading.Thread(target=self._listen, args=[commands], daemon=True).start()
        threading.Thread(target=self._send_behind, daemon=True).start()
        threading.Thread(target=self._end_on_silence, daemon=True).start()

    def next_command(self) -> Command | Load | Question:
        return self._commands.get()

    def send(self, report: Report) -> None:
        """From any thread, and in order. Metrics and progress go out while training goes on."""
        self._unsent.append(report)
        if isinstance(report, Metrics | ProgressReport) and len(self._unsent) < MAX_UNSENT:
            self._has_unsent.set()
        else:
            self._flush()

    def request_stop(self) -> None:
        self.stop_requested = True

    @property
    def is_permitted(self) -> bool:
        """False while the worker cannot tell that the job is still its own."""
        return time.monotonic() < self._permitted_until

    def wait_for_permit(self) -> None:
        """Returns on a request to stop too."""
        logger.info("Waiting until the worker has renewed the job's lease")
        while not (self.is_permitted or self.stop_requested):
            time.sleep(WATCH_SECONDS)

    def take_adjustments(self) -> list[Adjustment]:
        """Those that have come since the last call."""
        return [self._adjustments.get() for _ in range(self._adjustments.qsize())]

    def fetch(self, folder: Path) -> None:
        """Returns once the folder holds what storage has of that checkpoint."""
        self.send(Fetch(folder=folder))
        self._fetched.acquire()

    def _flush(self) -> None:
        with self._sending:
            while self._unsent:
                self._reports.write(encode(self._unsent.popleft()))
            self._reports.flush()

    def _send_behind(self) -> None:
        # The listener hears that the worker has gone.
        with suppress(BrokenPipeError):
            while self._has_unsent.wait():
                self._has_unsent.clear()
                self._flush()
                time.sleep(SEND_SECONDS)

    def _listen(self, commands: BinaryIO) -> None:
        try:
            for line in commands:
                match WORKER_MESSAGES.validate_json(line):
                    case Stop():
                        self.request_stop()
                        logger.info("Asked to stop at the end of this block of steps")
                    case Permit(until=until, silence_seconds=silence_seconds):
                        self._permitted_until, self._silence_left = until, silence_seconds
                    case Adjust(adjustment=adjustment):
                        self._adjustments.put(adjustment)
                        logger.info("Asked to adjust from the next block of steps")
                    case Fetched():
                        self._fetched.release()
                    case command:
                        self._commands.put(command)
        except Exception:
            logger.exception("A message of the worker is unreadable")
        finally:
            os._exit(1)

    def _end_on_silence(self) -> None:
        # Counts its own ticks, so that time in which this process could not listen is not silence.
        while self._silence_left > 0:
            time.sleep(WATCH_SECONDS)
            self._silence_left -= WATCH_SECONDS
        os._exit(SILENCE_STATUS)
