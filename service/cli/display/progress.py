"""A job as it runs: lines of its history, and on a terminal a bar below them."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from service.cli.display import words
from service.cli.display.terminal import Part, Terminal, styled
from trainop import Event, Job, Metrics
from trainop.client.replies import FINISHED

STEP_METRICS = {"loss": "loss", "learning_rate": "rate", "grad_norm": "grad norm"}
EVENT_STYLES = {
    "evaluation": "",
    "bad_step": "red",
    "rewind": "yellow",
    "adjusted": "magenta",
    "thawed": "blue",
}
LINES_OF_A_KIND = 10
MAX_SILENCE_SECONDS = 60
MAX_BAD_STEPS_SHOWN = 10
MAX_BAR_WIDTH = 40
MIN_BAR_WIDTH = 5
MIN_TEXT_WIDTH = 20


class Throttle:
    """Lets a line through at the start, at each tenth of the job, and after a long silence."""

    def __init__(self) -> None:
        self.step, self._time = 0, time.monotonic()

    def allows(self, step: int, total_steps: int | None) -> bool:
        stride = math.ceil((total_steps or 0) / LINES_OF_A_KIND) or 1000
        is_due = step // stride > self.step // stride or not self.step or step == total_steps
        if is_due or time.monotonic() - self._time > MAX_SILENCE_SECONDS:
            self.step, self._time = step, time.monotonic()
            return True
        return False


class Progress:
    def __init__(self, terminal: Terminal, job: Job) -> None:
        self._terminal, self._steps, self._evaluations = terminal, Throttle(), Throttle()
        self._spinner = Spinner("line" if terminal.options.ascii_only else "dots", style="cyan")
        self._warnings: set[str] = set()
        self._findings: set[str] = set()
        self._status: str | None = None
        self._bad_steps = 0
        self.update(job)
        # Drawn by the thread that prints: rich's own would leave pieces of the bar among the lines.
        self._bar = Live(
            console=terminal,
            get_renderable=self._render,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )

    def live(self) -> AbstractContextManager[object]:
        return self._bar if self._terminal.is_live else nullcontext()

    def redraw(self) -> None:
        if self._bar.is_started:
            self._bar.refresh()

    def update(self, job: Job) -> None:
        self.job, self._is_lost = job, False
        # The warning that counts the bad steps changes with each of them.
        settled = [text for text in job.warnings if job.has_finished or "bad_step" not in text]
        # So does a finding's evidence, which is shown when it is found and again at the end.
        for finding in job.findings:
            if finding.type in self._findings and not job.has_finished:
                settled = [text for text in settled if text != finding.message]
            self._findings.add(finding.type)
        self._terminal.warn(text for text in settled if text not in self._warnings)
        self._warnings.update(settled)
        if not job.has_finished:
            self._note(f"{job.state}: {job.status_message}" if job.status_message else None)

    def lose_contact(self) -> None:
        self._is_lost = True
        self._note("The API does not answer; trying again.")

    def add_metrics(self, metrics: Metrics) -> None:
        series = metrics.series
        for step in series["loss"].steps if "loss" in series else ():
            if self._steps.allows(step, self.job.total_steps):
                # In a thinned past, each name has steps of its own.
                values = {
                    name: series[name].values[series[name].steps.index(step)]
                    for name in STEP_METRICS
                    if name in series and step in series[name].steps
                }
                self._say_at(step, *_readings(values, width=9 * (self._terminal.width > 64)))

    def add_event(self, event: Event) -> None:
        style = "dim" if event.is_clean_resume else EVENT_STYLES.get(event.type, "dim")
        match event.type:
            case "state" if event.data["from"] and event.data["to"] not in FINISHED:
                self._say_at(event.step, (event.message, style))
            case "evaluation" if "parent_metrics" in event.data:
                self._say_at(event.step, ("evaluation: ", "green"), event.message)
            case "evaluation" if self._evaluations.allows(event.step, self.job.total_steps):
                self._say_at(event.step, ("evaluation: ", "green"), event.message)
            case "bad_step":
                self._add_bad_step(event)
            case "rewind" | "adjusted" | "thawed":
                self._say_at(event.step, (event.message, style))
        if event.type == "rewind":
            self._steps.step = self._evaluations.step = event.step

    def conclude(self, job: Job) -> None:
        self.update(job)
        ending = f" at step {job.step:,}"
        if job.started_at and job.finished_at:
            seconds = (job.finished_at - job.started_at).total_seconds()
            ending += f", after {words.duration(seconds)}"
        state, style = words.state(job.state)
        code = f" ({job.error.code})" if job.error else ""
        self._terminal.say((state.capitalize() + code, f"bold {style}"), f"{ending}.")
        if explanation := job.error.message if job.error else job.status_message:
            self._terminal.say(explanation, keep="\n")
        if job.best:
            self._terminal.say(f"Best evaluation: {words.best(job)}.")
        if scores := words.scores_under("test/", job.metrics):
            self._terminal.say(f"On the test rows: {scores}.")

    def _add_bad_step(self, event: Event) -> None:
        self._bad_steps += 1
        if self._bad_steps <= MAX_BAD_STEPS_SHOWN:
            self._say_at(event.step, (event.message, "red"))
        elif self._bad_steps == MAX_BAD_STEPS_SHOWN + 1:
            self._say_at(event.step, ("More bad steps follow; trainop events lists them.", "red"))

    def _say_at(self, step: int, *parts: Part) -> None:
        width = max(len(f"{self.job.total_steps or 0:,}"), 6)
        terminal, label, text = self._terminal, f"step {step:>{width},}  ", styled(*parts)
        room = max(terminal.width - len(label), MIN_TEXT_WIDTH)
        for line in text.wrap(terminal, room) if terminal.is_live else [text]:
            line.rstrip()
            terminal.print(Text.assemble((label, "dim"), line), soft_wrap=True)
            label = " " * len(label)

    def _note(self, status: str | None) -> None:
        """Where there is no bar to show it."""
        if status and status != self._status and not self._terminal.is_live:
            self._terminal.say(status)
        self._status = status

    def _render(self) -> RenderableType:
        job, width = self.job, self._terminal.width
        head = styled(("reconnecting", "yellow") if self._is_lost else words.state(job.state))
        tail = styled(words.steps(job))
        if job.eta_seconds is not None:
            tail.append(f"  {words.duration(job.eta_seconds)} left")
        row: list[RenderableType] = [self._spinner.render(time.monotonic()), head, tail]
        room = min(width - head.cell_len - tail.cell_len - 4, MAX_BAR_WIDTH)
        if room >= MIN_BAR_WIDTH:
            row.insert(2, ProgressBar(job.total_steps or 1, job.step, room, complete_style="cyan"))
        grid = Table.grid(padding=(0, 1))
        grid.add_row(*row)
        return Group(grid, *self._details(job))

    def _details(self, job: Job) -> Iterator[Text]:
        parts = _readings({name: job.metrics[name] for name in STEP_METRICS if name in job.metrics})
        scored = f"eval/{job.spec['evaluation']['metric']}"
        if scored in job.metrics:
            parts += [(f"{scored} ", "dim"), f"{words.number(job.metrics[scored])}  "]
        if job.skipped_steps:
            parts.append((f"{job.skipped_steps:,} skipped", "red"))
        if parts:
            yield styled("  ", *parts)
        if job.status_message:
            yield styled("  ", (job.status_message, "yellow"))


def _readings(values: dict[str, float], width: int = 0) -> list[Part]:
    parts: list[Part] = []
    for name, value in values.items():
        style = "" if math.isfinite(value) else "red"
        parts += [(f"{STEP_METRICS[name]} ", "dim"), (f"{words.number(value):{width}}  ", style)]
    return parts
