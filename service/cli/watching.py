"""Following a job to its end, on a terminal or in a log."""

import queue
import threading
import time

from service.cli.display.progress import Progress
from service.cli.display.terminal import Terminal
from service.cli.remote import suggested_command, watching
from trainop import Busy, Client, Event, Job, Message, Metrics, Unreachable

POLL_SECONDS = 0.5
FRAME_SECONDS = 0.1

Inbox = queue.Queue[Message | Exception | None]


def watch_job(client: Client, job_id: str, terminal: Terminal) -> Job:
    """Gives the finished job, and says what to do next. Ctrl-C ends only the watching."""
    with watching("job", job_id, terminal):
        progress = Progress(terminal, client.job(job_id))
        with progress.live():
            _follow(client, job_id, progress)
        progress.conclude(job := client.job(job_id))
    if job.state == "succeeded":
        if job.best:
            terminal.hint(f"See its scores with: {suggested_command('report', job_id)}")
        terminal.hint(f"Get the model with: {suggested_command('download', job_id)}")
    elif job.error:
        terminal.hint(f"Read its log with: {suggested_command('logs', job_id)}")
    return job


def _follow(client: Client, job_id: str, progress: Progress) -> None:
    """The stream has the history. The time left and the reason for a wait are only in the job."""
    inbox: Inbox = queue.Queue(maxsize=1000)
    threading.Thread(target=_read_stream, args=(client, job_id, inbox), daemon=True).start()
    next_poll, next_frame, has_metrics = time.monotonic() + POLL_SECONDS, 0.0, False
    while True:
        if time.monotonic() >= next_frame:
            progress.redraw()
            next_frame = time.monotonic() + FRAME_SECONDS
        try:
            message = inbox.get(timeout=FRAME_SECONDS)
        except queue.Empty:
            message = progress.job
        if message is None:
            return
        if isinstance(message, Exception):
            raise message
        # By its first metrics, a job in epochs knows its length.
        if time.monotonic() >= next_poll or (isinstance(message, Metrics) and not has_metrics):
            _poll(client, job_id, progress)
            next_poll = time.monotonic() + POLL_SECONDS
        if isinstance(message, Metrics):
            has_metrics = True
            progress.add_metrics(message)
        elif isinstance(message, Event):
            progress.add_event(message)


def _read_stream(client: Client, job_id: str, inbox: Inbox) -> None:
    try:
        for message in client.stream(job_id):
            inbox.put(message)
        inbox.put(None)
    except Exception as error:
        inbox.put(error)


def _poll(client: Client, job_id: str, progress: Progress) -> None:
    try:
        progress.update(client.job(job_id))
    except (Unreachable, Busy):
        # The stream decides when to give up.
        progress.lose_contact()
