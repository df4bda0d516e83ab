"""A sweep: its plan, its progress and its leaderboard."""

import json
from collections.abc import Callable
from typing import Any

from service.cli.display import words
from service.cli.display.tables import (
    Cell,
    Column,
    age_cell,
    fitted,
    print_table,
    widen_if_plain,
)
from service.cli.display.terminal import Terminal
from trainop import Sweep, SweepPlan, SweepSummary, Trial

LEADERS_SHOWN = 10


def print_sweeps(sweeps: list[SweepSummary]) -> None:
    def best(sweep: SweepSummary) -> Cell | str:
        if not sweep.best:
            return ""
        return Cell(f"{sweep.metric} {words.number(sweep.best.score)}", plain=str(sweep.best.score))

    columns: list[Column[SweepSummary]] = [
        Column("ID", lambda each: each.id),
        Column("NAME", lambda each: each.name or "", drop_rank=1, shrinks_to=12),
        Column("STATE", lambda each: Cell(*words.state(each.state))),
        Column(
            "TRIALS",
            lambda each: f"{sum(each.counts.values())}/{each.spec['trials']}",
            is_number=True,
        ),
        Column("BEST", best, drop_rank=2),
        Column("CREATED", lambda each: age_cell(each.created_at), is_number=True, drop_rank=3),
    ]
    print_table(columns, sweeps, "No sweeps. Start one with trainop sweep.")


def print_plan(plan: SweepPlan) -> None:
    terminal, spec = Terminal(), plan.spec
    goal = f"the {'lowest' if plan.mode == 'min' else 'highest'} {plan.metric}"
    trials = f"{words.counted(plan.trials, 'trial')} by {spec['sampler']}"
    terminal.say(
        (spec["name"] or "The sweep", "bold"),
        f": {trials}, {spec['parallel']:,} at once, for {goal}",
    )
    terminal.say()
    numbered = list(enumerate(plan.draws))
    columns: list[Column[Any]] = [Column("TRIAL", lambda each: str(each[0]), is_number=True)]
    columns += [_param_column(path, lambda each: each[1]) for path in spec["search"]]
    terminal.print(fitted(columns, numbered, widen_if_plain(terminal).width), crop=False)
    if more := plan.trials - len(plan.draws):
        terminal.say(f"and {more:,} more")
    terminal.say()
    for rung in plan.rungs:
        terminal.say(
            f"{rung.trials:,} train to step {rung.step:,}, and the best {rung.promoted:,} go on."
        )
    if plan.steps and plan.steps_without_halving:
        share = plan.steps / plan.steps_without_halving
        saving = f": {share:.0%} of the {plan.steps_without_halving:,} without halving"
        terminal.say((f"{plan.steps:,} steps in all", "bold"), saving * bool(plan.rungs), ".")
    terminal.warn(plan.warnings)


def print_state(sweep: SweepSummary) -> None:
    drawn = f"{sum(sweep.counts.values()):,} of {words.counted(sweep.spec['trials'], 'trial')}"
    Terminal().say(f"{sweep.id} is ", words.state(sweep.state), f", with {drawn} drawn.")


def print_sweep(sweep: Sweep) -> None:
    print_state(sweep)
    Terminal().warn(sweep.warnings)
    print_result(sweep, Terminal(), len(sweep.trials))


def print_result(sweep: Sweep, terminal: Terminal, leaders: int = LEADERS_SHOWN) -> None:
    columns: list[Column[Trial]] = [
        Column("TRIAL", lambda each: str(each.number), is_number=True),
        Column(
            sweep.metric.upper(),
            lambda each: _shown(each.score) if each.score is not None else "",
            is_number=True,
        ),
        Column("STEP", lambda each: f"{each.step:,}", is_number=True, drop_rank=2),
        Column("STATE", lambda each: Cell(*words.state(each.state)), drop_rank=1),
        *(_param_column(path, lambda each: each.params) for path in sweep.spec["search"]),
        Column("JOB", lambda each: Cell(each.job or "", "dim"), drop_rank=3),
    ]
    if sweep.trials:
        terminal.print(
            fitted(columns, sweep.leaderboard[:leaders], widen_if_plain(terminal).width), crop=False
        )
    if sweep.error:
        terminal.say((f"Failed ({sweep.error.code}): ", "bold red"), sweep.error.message)
    elif sweep.status_message:
        terminal.say(f"{sweep.status_message}.")
    if best := sweep.best:
        score = f"{sweep.metric} {words.number(best.score)}"
        terminal.say(
            (f"Best: trial {best.number}", "bold green"), f", {score}, {_params(best.params)}"
        )


class Progress:
    """A line for each trial that reaches a rung or its end."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._state = terminal, ""
        self._said: set[tuple[int, int | None]] = set()

    def update(self, sweep: Sweep) -> None:
        if not self._state:
            self._terminal.warn(sweep.warnings)
        if sweep.state != self._state and not sweep.has_finished:
            self._terminal.say("The sweep is ", words.state(sweep.state), ".")
        self._state = sweep.state
        for trial in sweep.trials:
            for rung in trial.rungs:
                self._say(
                    trial, rung.step, f"{sweep.metric} {_shown(rung.score)} at step {rung.step:,}"
                )
            if trial.error:
                self._say(trial, None, f"failed ({trial.error.code}): {trial.error.message}", "red")
            elif trial.state == "succeeded":
                self._say(trial, None, f"{sweep.metric} {_shown(trial.score)} at its end", "green")

    def _say(self, trial: Trial, step: int | None, text: str, style: str = "") -> None:
        if (trial.number, step) not in self._said:
            self._said.add((trial.number, step))
            self._terminal.say(
                (f"trial {trial.number:>3}  ", "dim"),
                (text, style),
                (f"  {_params(trial.params)}", "dim"),
            )


def _param_column(path: str, params_of: Callable[[Any], dict[str, Any]]) -> Column[Any]:
    return Column(path, lambda each: _shown(params_of(each)[path]), shrinks_to=10, wraps=True)


def _params(params: dict[str, Any]) -> str:
    return ", ".join(f"{path}={_shown(value)}" for path, value in params.items())


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value)
