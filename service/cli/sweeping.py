"""`sweep` and `sweeps`."""

import re
from functools import partial
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import (
    Pairs,
    limit_option,
    pairs_option,
    read_value,
    set_fields,
    set_option,
)
from service.cli.remote import (
    client_command,
    print_reply,
    report_start,
    suggested_command,
    watching,
)
from service.cli.submitting import read_spec_file

_RANGE = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)


def _halving(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, int] | None:
    if text is None:
        return None
    if not re.fullmatch("[0-9]{1,12}(,[0-9]{1,12})?", text):
        raise click.BadParameter("should be the steps to the first rung, such as 100 or 100,3")
    return dict(zip(("first_steps", "factor"), map(int, text.split(",")), strict=False))


@client_command
@click.argument("spec", type=click.Path(allow_dash=True, readable=False))
@pairs_option(
    "--vary",
    "varied",
    metavar="PATH=RANGE",
    help="log(1e-4,1e-1), uniform(0,0.5), int(0,4), log_int(8,512) or choice(a,b). Repeatable.",
)
@click.option("--trials", type=int, help="[default: 20, or all points of a grid]")
@click.option("--parallel", type=int, help="The most trials at once.  [default: 4]")
@click.option("--sampler", type=click.Choice(["tpe", "random", "grid"]), help="[default: tpe]")
@click.option(
    "--halving",
    metavar="STEPS[,FACTOR]",
    callback=_halving,
    help="Pause trials at this step, and go on with the best third.",
)
@click.option("--seed", type=int, help="Of the draws.  [default: 0]")
@click.option("--name", help="The sweep's name.")
@set_option(help="Change a field of the job, such as train.steps=900. Repeatable.")
@click.option("--plan", "only_plan", is_flag=True, help="Only show what it would do.")
@click.option("-w", "--watch", is_flag=True, help="Follow it; exit with 3 unless it succeeds.")
@click.option("--idempotency-key", metavar="KEY", help="A repeat with it gives the same sweep.")
def sweep(
    client: "trainop.Client",
    spec: str,
    varied: Pairs,
    settings: Pairs,
    only_plan: bool,
    watch: bool,
    idempotency_key: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Search for the best values of a job's fields.

    SPEC is a job's spec or a sweep's, or - for standard input. The sweep's id goes to standard
    output, and everything else to standard error.
    """
    document = read_spec_file(spec)
    document = document if isinstance(document.get("job"), dict) else {"job": document}
    set_fields(document["job"], settings)
    document |= {name: value for name, value in fields.items() if value is not None}
    if not isinstance(search := document.get("search") or {}, dict) or not (search or varied):
        raise click.UsageError("say what to vary: --vary 'schedule.learning_rate=log(1e-4,1e-1)'")
    document["search"] = search | {path: _range(path, text) for path, text in varied}
    if only_plan:
        with display.transfers.shown("Uploading", "A worker is building the model") as on_upload:
            planned = client.plan_sweep(document, on_upload=on_upload)
        print_reply(planned, as_json, display.sweeps.print_plan)
        return
    with display.transfers.shown("Uploading") as on_upload:
        started = client.submit_sweep(
            document, idempotency_key=idempotency_key, on_upload=on_upload
        )
    report_start(started, partial(watch_sweep, client) if watch else None, as_json)


@client_command
@click.option("-s", "--state", "states", metavar="STATE", multiple=True, help="Repeatable.")
@limit_option
def sweeps(client: "trainop.Client", states: tuple[str, ...], limit: int, as_json: bool) -> None:
    """List sweeps, newest first."""
    print_reply(client.sweeps(state=states, limit=limit), as_json, display.sweeps.print_sweeps)


def watch_sweep(
    client: "trainop.Client", sweep_id: str, terminal: "display.terminal.Terminal"
) -> "trainop.Sweep":
    """Gives the finished sweep, and says what to do next. Ctrl-C ends only the watching."""
    progress = display.sweeps.Progress(terminal)
    with watching("sweep", sweep_id, terminal):
        finished = client.wait_for_sweep(sweep_id, check=False, on_progress=progress.update)
    display.sweeps.print_result(finished, terminal)
    if finished.best and (job := finished.best.job):
        terminal.hint(f"See its spec with: {suggested_command('show', job, '--spec')}")
        terminal.hint(f"Get the model with: {suggested_command('download', job)}")
    return finished


def _range(path: str, text: str) -> dict[str, object]:
    if not (found := _RANGE.fullmatch(text)):
        message = f"{text!r} should be a range, such as log(1e-4,1e-1) or choice(adamw,lion)"
        raise click.BadParameter(message, param_hint="--vary")
    kind, values = found.groups()
    return {kind: read_value(f"[{values}]", path if kind == "choice" else f"search.{path}")}
