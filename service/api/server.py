"""Serving the app with gunicorn."""

import gc
import logging
import resource
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

from service.api.app import create_app
from service.api.sockets import ClientSocket
from service.api.watcher import MAX_STREAMS
from service.context import Context
from service.jobs.preemptor import run_preemptor
from service.jobs.reaper import Reaper
from service.listeners import STATE_LISTENERS
from service.processes import end_with_parent
from service.settings import Settings
from service.sweeps.scheduler import Scheduler
from service.webhooks.sender import Sender

# Each open stream holds a thread, and these are left for the other requests, stalled ones included.
# A thread starts only when it is needed.
REQUEST_THREADS = 1000
MAX_CONNECTIONS = 2000
MAX_OPEN_FILES = 8192
SENDER_SECONDS = SWEEP_SECONDS = 3


def use_root_logger() -> None:
    """gunicorn quotes the URLs of failed requests, and those may hold a ticket."""
    logger = logging.getLogger("gunicorn.error")
    logger.handlers, logger.propagate = [], True


class LingeringWorker(ThreadWorker):  # type: ignore[misc]
    """Waits in the request's own thread for a client to close its end.

    gunicorn waits in the loop that all requests depend on, up to two seconds for each client.
    """

    def handle(self, conn: Any) -> object:
        if not (stays_open := super().handle(conn)):
            with suppress(OSError):
                close_graceful(conn.sock.dup())
                conn.sock.shutdown(socket.SHUT_RD)
        return stays_open


class TimeoutWorker(LingeringWorker):
    """Gives up on a client that stalls in a request or in reading the reply."""

    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(fileno=conn.sock.detach())
        conn.sock.seconds = seconds = self.app.settings.client_timeout_seconds
        conn.sock.deadline = time.monotonic() + seconds
        super().enqueue_req(conn)

    def handle_request(self, req: Any, conn: Any) -> object:
        conn.sock.deadline = None
        conn.sock.setblocking(True)
        return super().handle_request(req, conn)


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(MAX_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, host: str, port: int) -> None:
        self.settings = settings
        self._address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        super().__init__()

    def load_config(self) -> None:
        options: dict[str, Any] = {
            "bind": self._address,
            "workers": 1,
            "worker_class": TimeoutWorker,
            "threads": MAX_STREAMS + REQUEST_THREADS,
            "worker_connections": MAX_CONNECTIONS,
            "timeout": 120,
            # Streams never end by themselves, and their readers reconnect where they left off.
            "graceful_timeout": 2,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "control_socket_disable": True,
            "on_starting": lambda _: use_root_logger(),
            # A collection would visit all that was imported, and copy the pages that it lies in.
            "pre_fork": lambda _, __: gc.freeze(),
            # Or an orphan would hold the port against the next start.
            "post_fork": lambda arbiter, _: end_with_parent(arbiter.pid, signal.SIGKILL),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        _allow_open_files()
        context = Context(self.settings, STATE_LISTENERS)
        context.reserve.hold()
        # A team most needs to hear of a failed job when no worker is left to tell of it.
        sender = Sender(context.database, SENDER_SECONDS, delay_seconds=SENDER_SECONDS)
        # Nor should a sweep wait for a worker to be cancelled.
        sweeps = Scheduler(context, SWEEP_SECONDS)
        preempt = partial(run_preemptor, context.database)
        for run in (Reaper(context).run, preempt, sender.run, sweeps.run):
            threading.Thread(target=run, args=[threading.Event()], daemon=True).start()
        return create_app(context)
