"""`trainop up`: the API and the workers, as child processes."""

import http.client
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from service.processes import end_with_parent, on_stop_signals

POLL_SECONDS = 0.1
RESTART_SECONDS = 1
# A child that keeps exiting sooner than this will not be mended by another start.
MIN_UPTIME_SECONDS = 5
MAX_EARLY_EXITS = 5


class Child:
    def __init__(self, arguments: list[str]) -> None:
        self.name, self._arguments, self._early_exits = arguments[0], arguments, 0
        self._start()

    def restart_if_ended(self) -> None:
        if (status := self.process.poll()) is None:
            return
        is_early = time.monotonic() - self._started < MIN_UPTIME_SECONDS and status > 0
        self._early_exits = self._early_exits + 1 if is_early else 0
        if self._early_exits >= MAX_EARLY_EXITS:
            raise click.ClickException(f"the {self.name} does not stay up; its errors are above")
        click.echo(f"The {self.name} ended with status {status}; starting it again.", err=True)
        time.sleep(RESTART_SECONDS)
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "service.cli", *self._arguments],
            stdin=subprocess.DEVNULL,
            # Each child hears of Ctrl-C from here, as SIGTERM.
            process_group=0,
            preexec_fn=partial(end_with_parent, os.getpid(), signal.SIGTERM),
        )


class Stack:
    def __init__(self, commands: list[list[str]]) -> None:
        self._signals = 0
        on_stop_signals(self._count_signal)
        self._children = [Child(arguments) for arguments in commands]

    def run(self, host: str, port: int, home: Path) -> None:
        is_ready = False
        try:
            while not self._signals:
                if not is_ready and (is_ready := _answers(host, port)):
                    click.echo(f"Trainop is up at {url_of(host, port)}, with its home in {home}")
                for child in self._children:
                    child.restart_if_ended()
                time.sleep(POLL_SECONDS)
        finally:
            self._stop()

    def _stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        # After a hang-up there is no terminal to write to.
        with suppress(OSError):
            click.echo("Stopping, once running jobs have checkpointed. Ctrl-C again stops at once.")
        while any(child.process.poll() is None for child in self._children):
            for child in self._children if self._signals > 1 else ():
                child.process.kill()
            time.sleep(POLL_SECONDS)

    def _count_signal(self, number: int, _: object) -> None:
        self._signals = self._signals + 1 if number == signal.SIGINT else max(self._signals, 1)


def url_of(host: str, port: int) -> str:
    name = "localhost" if host in ("", "127.0.0.1", "0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _answers(host: str, port: int) -> bool:
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    connection = http.client.HTTPConnection(address, port, timeout=1)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
