"""Facts about processes on this machine."""

import ctypes
import os
import signal
import socket
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def end_with_parent(parent_pid: int, signal_number: signal.Signals) -> None:
    """On Linux, has this process signalled when the thread that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal_number))
    if os.getppid() != parent_pid:
        sys.exit(1)


def on_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in STOP_SIGNALS:
        # Under nohup, a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


@cache
def pid_space() -> str:
    """Equal for two processes only if a pid means the same to both."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except ProcessLookupError:
        return False
    except OSError:
        return True
    return state != "Z"


def out_of_memory_kills() -> int:
    """How often the kernel has killed for memory: in this container, or else on this machine."""
    for counters in ("/sys/fs/cgroup/memory.events", "/proc/vmstat"):
        try:
            return int(dict(map(str.split, Path(counters).read_text().splitlines()))["oom_kill"])
        except (OSError, KeyError, ValueError):
            continue
    return 0
