"""The fork server's side: making trainers from a process that has only imported TensorFlow."""

import os
import signal
import socket

from service.processes import end_with_parent
from service.protocol import FORK_REQUEST, MAX_FORK_MESSAGE, READY_LINE


def serve_forks(worker: socket.socket) -> tuple[int, int]:
    """Returns only in a new trainer, with its pipes for commands and reports.

    A request to fork is answered with the pid. Any other is a pid, and is answered with that
    trainer's exit status, or with a space if it has none yet.
    """
    own_pid = os.getpid()
    worker.send(READY_LINE.encode())
    while True:
        request, pipes, *_ = socket.recv_fds(worker, MAX_FORK_MESSAGE, 3)
        if not request:
            os._exit(0)
        if request != FORK_REQUEST:
            pid, status = os.waitpid(int(request), os.WNOHANG)
            worker.send(b"%d" % os.waitstatus_to_exitcode(status) if pid else b" ")
        elif pid := os.fork():
            os.setpgid(pid, pid)
            for pipe in pipes:
                os.close(pipe)
            worker.send(b"%d" % pid)
        else:
            worker.close()
            end_with_parent(own_pid, signal.SIGKILL)
            commands, reports, output = pipes
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            return commands, reports
