"""One job, in full or in a line."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from rich.filesize import decimal
from rich.table import Table

from service.cli.display import words
from service.cli.display.terminal import Part, Terminal, styled
from trainop import Job

HEADLINE_METRICS = ("loss", "learning_rate", "grad_norm", "examples_per_second")


def print_job(job: Job) -> None:
    terminal = Terminal()
    fields = [(name, value) for name, value in _fields(job, terminal.is_live) if value]
    if not terminal.is_live:
        for name, value in fields:
            terminal.say(f"{name}: ", value)
        return
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in fields:
        grid.add_row(name, styled(value))
    terminal.print(grid)


def print_state(job: Job) -> None:
    reason = f": {job.status_message.rstrip('.')}" if job.status_message else ""
    Terminal().say(f"{job.id} is ", words.state(job.state), f" at step {job.step:,}{reason}.")


def print_changes(job: Job, names: Iterable[str]) -> None:
    values = {
        "name": job.name,
        "priority": str(job.priority),
        "labels": words.settings(job.labels),
        "learning_rate_scale": words.number(job.learning_rate_scale),
        "clip": words.settings(job.clip),
        "resources": words.settings(job.spec.get("resources")),
    }
    terminal = Terminal()
    terminal.say(f"Adjusted {job.id}.")
    for name in names:
        terminal.say((f"  {name}: ", "dim"), values.get(name) or "none")


def _fields(job: Job, is_live: bool) -> Iterator[tuple[str, Part]]:
    def when(time: datetime | None) -> str:
        if time is None or not is_live:
            return words.timestamp(time) if time else ""
        return f"{time.astimezone():%Y-%m-%d %H:%M:%S} ({words.ago(time)})"

    spec, metrics = job.spec, job.metrics
    yield "id", job.id
    yield "name", (job.name, "bold") if job.name else ""
    yield "sweep", job.sweep or ""
    yield "state", words.state(job.state)
    yield "status", job.status_message or ""
    yield "error", (f"{job.error.code}: {job.error.message}", "red") if job.error else ""
    yield "step", words.steps(job) + (f", epoch {job.epoch:,}" if job.epoch else "")
    yield "time left", "" if job.eta_seconds is None else words.duration(job.eta_seconds)
    yield "metrics", words.scores({k: metrics[k] for k in HEADLINE_METRICS if k in metrics})
    if initial := job.initial_scores:
        yield "parent", words.scores_under("eval/", initial.parent_metrics)
        yield "before training", words.scores_under("eval/", initial.metrics)
    yield "evaluation", words.scores_under("eval/", metrics)
    yield "best", words.best(job)
    yield "test", words.scores_under("test/", metrics)
    yield "task", spec["task"]
    yield "model", spec["model"].get("name") or spec["model"]["type"]
    yield "optimizer", f"{spec['optimizer']['type']}, {spec['schedule']['type']} schedule"
    yield "rate scale", words.number(job.learning_rate_scale) * (job.learning_rate_scale != 1)
    yield "clip", words.settings(job.clip)
    yield "clipped", "" if job.clipped_share is None else f"{job.clipped_share:.1%} of the steps"
    yield "average", words.settings(spec.get("average"))
    yield "legacy", "it reads its data and its model as version 0.1.0 did" * job.is_legacy
    yield "labels", words.settings(job.labels)
    yield "priority", str(job.priority or "")
    yield "attempt", str(job.attempt or "")
    for host in job.hosts:
        yield "host", f"{host.host} ({', '.join(host.devices)}), {host.worker}"
    yield "stored", decimal(job.stored_bytes) if job.stored_bytes else ""
    yield "created", when(job.created_at) + (f" by {job.created_by}" if job.created_by else "")
    yield "started", when(job.started_at)
    yield "finished", when(job.finished_at)
    for warning in job.warnings:
        yield "warning", (warning, "yellow")
