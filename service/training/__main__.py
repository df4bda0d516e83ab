"""The trainer process: `python -m service.training COMMANDS_FD REPORTS_FD WORKER_PID`.

With `fork SOCKET_FD WORKER_PID`, it is a fork server, whose children are trainers.
"""

import faulthandler
import gc
import logging
import os
import signal
import socket
import sys

from service.processes import end_with_parent
from service.protocol import READY_LINE, DeviceCommand, Load, Question
from service.training.distribution.visibility import show_only
from service.training.forking import serve_forks
from service.training.link import Link


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%F %T"))
    logger = logging.getLogger("service")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _look_for_devices_if_none_is_held() -> None:
    """Without a GPU the search prints an error, which would alarm the reader of a job's log."""
    import tensorflow as tf

    if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))):
        tf.config.list_physical_devices()


def _import_everything() -> None:
    # TensorFlow's modules hold a million objects, which no collection needs to visit.
    gc.disable()
    from service.training.preloading import preload

    preload()
    _look_for_devices_if_none_is_held()
    gc.freeze()
    gc.enable()


def _open_link(commands: int, reports: int) -> Link:
    return Link(os.fdopen(commands, "rb"), os.fdopen(reports, "wb"))


def main() -> None:
    first, second, worker_pid = sys.argv[1:]
    # The closing pipe says so too, but goes unheard while native code holds the GIL.
    end_with_parent(int(worker_pid), signal.SIGKILL)
    faulthandler.enable()
    _log_to_stderr()
    if first == "fork":
        _import_everything()
        link = _open_link(*serve_forks(socket.socket(fileno=int(second))))
    else:
        # First, so that the link's guards hold during the seconds that the imports take.
        link = _open_link(int(first), int(second))
        _import_everything()
    sys.stderr.write(READY_LINE)
    _run_commands(link)


def _run_commands(link: Link) -> None:
    from service.training.commands import run_command
    from service.training.serving import serve

    while True:
        command = link.next_command()
        if isinstance(command, DeviceCommand):
            signal.signal(signal.SIGTERM, lambda *_: link.request_stop())
        # Plans, exports and live predictions leave the accelerators to the jobs.
        show_only(command.devices if isinstance(command, DeviceCommand) else [])
        assert not isinstance(command, Question)
        if isinstance(command, Load):
            serve(command, link)
            continue
        answer = run_command(command, link)
        sys.stdout.flush()
        link.send(answer)
        if isinstance(command, DeviceCommand):
            os._exit(0)


if __name__ == "__main__":
    main()
