"""Trying accelerators before they are offered, each in a process that it may crash or hang."""

import logging
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from service.devices import ADVICE, Device, UnusableDevice, names_of
from service.devices.cpu import usable_cores
from service.logs import redacted
from service.worker.environment import trainer_environment

logger = logging.getLogger(__name__)

MAX_SECONDS = 300
MAX_PROCESSES = 8
MAX_LINE_LENGTH = 400
# Only at these levels does TensorFlow name a library that it could not load.
_VERBOSE = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
_LOG_LINE = re.compile(r"^(?:[\d :.-]+ )?([IWEF])(?:\d{4})? .*?\.cc:\d+\] (.+)", re.MULTILINE)
_TELLING_INFO = ("Could not load dynamic", "Ignoring visible gpu", "FindAndLoadTpuLibrary failed")


def try_accelerators(devices: list[Device]) -> list[Device]:
    """The same devices, all of one kind, with those that fail as `UnusableDevice`."""
    logger.info("Trying %s with TensorFlow", names_of(devices))
    # A host's TPU chips are taken together, and by one process at a time.
    groups = [devices] if devices[0].kind == "tpu" else [[device] for device in devices]
    with ThreadPoolExecutor(min(MAX_PROCESSES, usable_cores())) as pool:
        return [
            UnusableDevice.of(device, fault) if fault else device
            for group, fault in zip(groups, pool.map(fault_of, groups), strict=True)
            for device in group
        ]


def fault_of(devices: list[Device], max_seconds: float = MAX_SECONDS) -> str | None:
    """Why TensorFlow cannot use them, in its own words, and what to do. None if it can."""
    kind = devices[0].kind
    command = [sys.executable, "-P", "-m", "service.training.device_check", str(os.getpid())]
    try:
        done = subprocess.run(
            [*command, *(device.model_dump_json() for device in devices)],
            env=trainer_environment(os.environ, takes_tpu=kind == "tpu") | _VERBOSE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=max_seconds,
        )
    except subprocess.TimeoutExpired as late:
        log = (late.stderr or b"").decode(errors="replace")
        cause = f"the check did not end within {max_seconds} seconds"
    else:
        if done.returncode == 0:
            return None
        log = done.stderr.decode(errors="replace")
        cause = _last_line(done.stdout.decode(errors="replace")) or _crash(done.returncode, log)
    quotes = " ".join(f'"{line}"' for line in complaints(log))
    parts = [f"{cause.rstrip('.')}.", quotes and f"Its log says: {quotes}.", ADVICE.get(kind)]
    return redacted(" ".join(filter(None, parts)))


def complaints(log: str) -> list[str]:
    """The first two and the last, since a missing CUDA has a line for each of its libraries."""
    lines = dict.fromkeys(
        text.partition("; LD_LIBRARY_PATH")[0][:MAX_LINE_LENGTH]
        for level, text in _LOG_LINE.findall(log)
        if level != "I" or text.startswith(_TELLING_INFO)
    )
    return [*lines][:2] + [*lines][2:][-1:]


def _crash(status: int, log: str) -> str:
    if status < 0:
        return f"TensorFlow crashed ({signal.strsignal(-status)})"
    return f"TensorFlow did not start: {_last_line(log)[:MAX_LINE_LENGTH]}"


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
