"""`adjust`, `pause`, `resume`, `cancel` and `delete`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import Pairs, labels_option, read_value, set_fields, set_option
from service.cli.remote import (
    client_command,
    for_each,
    is_prediction,
    is_sweep,
    job_id,
    job_or_sweep_id,
    print_reply,
    sweep_id,
)

jobs_argument = click.argument("jobs", metavar="JOB...", nargs=-1, required=True)
no_wait_option = click.option(
    "--no-wait", is_flag=True, help="Do not wait for the trainer to stop."
)


@client_command
@click.argument("job")
@click.option(
    "--learning-rate-scale",
    "--lr-scale",
    type=float,
    metavar="FACTOR",
    help="Multiplies the schedule's rate, in place of any earlier scale.",
)
@click.option("--clip-global-norm", metavar="NORM", help="A number, or null to remove it.")
@click.option("--clip-norm", metavar="NORM", help="Of each variable's gradient.")
@click.option("--clip-value", metavar="LIMIT", help="A number, or [low,high].")
@click.option("--clip-adaptive", metavar="RATIO", help="Of each unit's gradient to its weights.")
@click.option("--clip-auto", metavar="true|false", help="A clip that sets its own limit.")
@click.option("--no-clip", is_flag=True, help="Remove every clip.")
@click.option("--priority", type=int, help="Higher runs first.")
@click.option("--trials", type=int, help="Of a sweep: how many it is to have in all.")
@click.option("--name", help="The job's name.")
@labels_option
@click.option("--remove-label", "removed", metavar="KEY", multiple=True, help="Repeatable.")
@set_option(help="Any field that can be changed, such as resources.count=2. Repeatable.")
def adjust(
    client: "trainop.Client",
    job: str,
    no_clip: bool,
    trials: int | None,
    labels: Pairs,
    removed: tuple[str, ...],
    settings: Pairs,
    as_json: bool,
    **fields: Any,
) -> None:
    """Change a job's rate, clip, priority, name or labels, or give a sweep more trials."""
    changes = {name: value for name, value in fields.items() if value is not None}
    for name in [name for name in changes if name.startswith("clip_")]:
        key = name.removeprefix("clip_")
        changes.setdefault("clip", {})[key] = read_value(changes.pop(name), f"clip.{key}")
    if no_clip:
        if "clip" in changes:
            raise click.UsageError("--no-clip cannot be combined with a clip")
        changes["clip"] = None
    if labels or removed:
        changes["labels"] = dict.fromkeys(removed) | dict(labels)
    set_fields(changes, settings)
    if trials is not None:
        if changes:
            raise click.UsageError("--trials is for a sweep, and the other changes are for a job")
        print_reply(
            client.extend_sweep(sweep_id(client, job), trials), as_json, display.sweeps.print_state
        )
        return
    if not changes:
        raise click.UsageError("say what to change, such as --learning-rate-scale 0.5")
    adjusted = client.adjust(job_id(client, job), **changes)
    print_reply(adjusted, as_json, lambda _: display.jobs.print_changes(adjusted, changes))


@client_command
@jobs_argument
@no_wait_option
def pause(client: "trainop.Client", jobs: tuple[str, ...], no_wait: bool, as_json: bool) -> None:
    """Checkpoint jobs or sweeps, and free their devices."""
    for_each(
        jobs, partial(_steer, client, client.pause, client.pause_sweep, as_json, wait=not no_wait)
    )


@client_command
@jobs_argument
def resume(client: "trainop.Client", jobs: tuple[str, ...], as_json: bool) -> None:
    """Queue paused, failed or cancelled jobs or sweeps again."""
    for_each(jobs, partial(_steer, client, client.resume, client.resume_sweep, as_json))


@client_command
@jobs_argument
@no_wait_option
def cancel(client: "trainop.Client", jobs: tuple[str, ...], no_wait: bool, as_json: bool) -> None:
    """End jobs, sweeps or predictions. A job's checkpoints stay, so it can be resumed."""

    def cancel_one(name: str) -> None:
        if is_prediction(name):
            prediction = client.cancel_prediction(name, wait=not no_wait)
            print_reply(prediction, as_json, display.scoring.print_state, one_line=True)
        else:
            _steer(client, client.cancel, client.cancel_sweep, as_json, name, wait=not no_wait)

    for_each(jobs, cancel_one)


@client_command
@click.argument("names", metavar="JOB|SWEEP|FILE_ID|PREDICTION_ID...", nargs=-1, required=True)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def delete(client: "trainop.Client", names: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Delete finished jobs or sweeps with their results, stored files, or predictions."""
    if not (yes or (sys.stdin and sys.stdin.isatty())):
        raise click.UsageError("deleting cannot be undone: add --yes")

    def delete_one(name: str) -> None:
        remove: Callable[[str], None]
        if is_prediction(name):
            found, remove, more = client.prediction(name).id, client.delete_prediction, ""
        elif name.startswith("file_") and not client.jobs(name=name, limit=1):
            found, remove, more = client.file(name).id, client.delete_file, ""
        elif is_sweep(found := job_or_sweep_id(client, name)):
            remove, more = client.delete_sweep, ", with the jobs of all its trials"
        else:
            remove = client.delete
            more = ", with its checkpoints, exports and predictions"
        if yes or click.confirm(f"Delete {found}{more}?", err=True):
            remove(found)
            deleted = {"id": found, "deleted": True}
            print_reply(deleted, as_json, lambda _: click.echo(f"Deleted {found}."), one_line=True)

    for_each(names, delete_one)


def _steer(
    client: "trainop.Client",
    change_job: Callable[..., "trainop.Job"],
    change_sweep: Callable[..., "trainop.Sweep"],
    as_json: bool,
    name: str,
    **options: bool,
) -> None:
    if is_sweep(found := job_or_sweep_id(client, name)):
        print_reply(
            change_sweep(found, **options), as_json, display.sweeps.print_state, one_line=True
        )
    else:
        print_reply(change_job(found, **options), as_json, display.jobs.print_state, one_line=True)
