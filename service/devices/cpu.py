"""The CPU, as one or more logical devices that share its cores and memory."""

import math
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from service.devices import Device

CGROUP = Path("/sys/fs/cgroup")


def logical_cpus(count: int) -> list[Device]:
    model, memory, cores = _model(), round(usable_memory() / 2**30, 1), usable_cores()
    return [
        Device(kind="cpu", index=index, model=model, memory_gib=memory, cores=cores)
        for index in range(count)
    ]


def usable_cores() -> int:
    """Those of this process, or the container's quota, rounded up, where that is lower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def lacks_bfloat16() -> bool:
    """False where that is unknown."""
    with suppress(OSError):
        return "bf16" not in Path("/proc/cpuinfo").read_text()
    return False


def resident_bytes() -> int | None:
    """Of this process."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return None


def _model() -> str:
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return found[1].strip()
    return platform.machine() or "CPU"


def usable_memory() -> int:
    """The machine's, or the container's limit where that is lower."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        memory = min(memory, int((CGROUP / "memory.max").read_text()))
    return memory
