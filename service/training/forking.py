"""The fork server's side: making trainers from a process that has only imported TensorFlow."""

import os
import signal
import socket

from service.processes import STOP_SIGNALS, end_with_parent
from service.protocol import FORK_REQUEST, MAX_FORK_MESSAGE, READY_LINE


def serve_forks(worker: socket.socket) -> tuple[int, int]:
    """Returns only in a new trainer, with its pipes for commands and reports.

    A request to fork is answered with the pid. Any other is a pid, and is answered with that
    trainer's exit status. If there is no such number, the answer is a space.
    """
    own_pid = os.getpid()
    # A host that shuts down signals every process, and the trainers need time to checkpoint.
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
    worker.send(READY_LINE.encode())
    while True:
        request, pipes, *_ = socket.recv_fds(worker, MAX_FORK_MESSAGE, 3)
        if not request:
            os._exit(0)
        if request != FORK_REQUEST:
            answer = _exit_status(int(request))
        elif (answer := _fork()) == 0:
            break
        for pipe in pipes:
            os.close(pipe)
        worker.send(b" " if answer is None else b"%d" % answer)

    worker.close()
    end_with_parent(own_pid, signal.SIGKILL)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    commands, reports, output = pipes
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    return commands, reports


def _fork() -> int | None:
    try:
        pid = os.fork()
    except OSError:
        return None
    if pid:
        os.setpgid(pid, pid)
    return pid


def _exit_status(pid: int) -> int | None:
    has_ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if has_ended else None
