"""Numbers, times and states, as people read them."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from trainop import Job

STATE_STYLES = {
    "queued": "yellow",
    "running": "cyan",
    "pausing": "magenta",
    "paused": "magenta",
    "succeeded": "green",
    "failed": "red",
    "pending": "yellow",
    "delivered": "green",
    "idle": "green",
    "busy": "cyan",
    "draining": "yellow",
    "lost": "red",
}


def state(name: str) -> tuple[str, str]:
    return name, STATE_STYLES.get(name, "dim")


def number(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: int) -> str:
    """Of memory, in the units of a device's `memory_gib`."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    value = count / 1024**power
    return f"{value:.{int(power > 0 and value < 100)}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def ago(time: datetime) -> str:
    return f"{duration((datetime.now(UTC) - time).total_seconds()).split()[0]} ago"


def timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def steps(job: Job) -> str:
    return f"{job.step:,}/{job.total_steps:,}" if job.total_steps else f"{job.step:,}"


def scores(metrics: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {number(value)}" for name, value in metrics.items())


def scores_under(prefix: str, metrics: Mapping[str, float]) -> str:
    return scores({k.removeprefix(prefix): v for k, v in metrics.items() if k.startswith(prefix)})


def best(job: Job) -> str:
    if not job.best:
        return ""
    return f"{job.best.metric} {number(job.best.value)} at step {job.best.step:,}"


def settings(section: Mapping[str, Any] | None) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in (section or {}).items()
        if value is not None
    )
