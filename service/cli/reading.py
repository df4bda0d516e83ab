"""`ls`, `show`, `data`, `watch`, `logs` and `events`."""

from typing import Literal

import click

import trainop
from service.cli import display
from service.cli.options import label_filters, limit_option
from service.cli.remote import (
    client_command,
    exit_unless_succeeded,
    is_sweep,
    job_id,
    job_or_sweep_id,
    print_reply,
    sweep_id,
)
from service.cli.sweeping import watch_sweep


@client_command
@click.option("-s", "--state", "states", metavar="STATE", multiple=True, help="Repeatable.")
@click.option("--name", help="Only jobs with exactly this name.")
@click.option("--label", "labels", metavar="KEY[=VALUE]", multiple=True, help="Repeatable.")
@click.option("--created-by", metavar="NAME", help="Only jobs that this token submitted.")
@click.option(
    "-q", "--search", metavar="WORDS", help="In names and labels. Exact names come first."
)
@click.option("--sweep", metavar="SWEEP", help="List its trials, which are otherwise left out.")
@click.option("--sort", type=click.Choice(["newest", "best"]), default="newest", show_default=True)
@limit_option
def ls(
    client: "trainop.Client",
    states: tuple[str, ...],
    name: str | None,
    labels: tuple[str, ...],
    created_by: str | None,
    search: str | None,
    sweep: str | None,
    sort: Literal["newest", "best"],
    limit: int,
    as_json: bool,
) -> None:
    """List jobs."""
    wanted = label_filters(labels)
    jobs = client.jobs(
        state=states,
        name=name,
        labels=wanted,
        created_by=created_by,
        q=search,
        sweep=sweep and sweep_id(client, sweep),
        sort=sort,
        limit=limit + 1,
    )
    print_reply(jobs[:limit], as_json, display.lists.print_jobs)
    if len(jobs) > limit and not as_json and display.terminal.Terminal().is_live:
        display.terminal.Terminal(stderr=True).hint("There are more; raise --limit to see them.")


@client_command
@click.argument("job")
@click.option("--spec", is_flag=True, help="Print only its spec, ready to submit again.")
def show(client: "trainop.Client", job: str, spec: bool, as_json: bool) -> None:
    """Show a job or a sweep. JOB is an id, or a name that only one of them has."""
    if is_sweep(job := job_or_sweep_id(client, job)):
        sweep = client.sweep(job)
        print_reply(
            sweep.spec if spec else sweep,
            spec or as_json,
            lambda _: display.sweeps.print_sweep(sweep),
        )
        return
    found = client.job(job)
    reply = found.spec if spec else found
    print_reply(reply, spec or as_json, lambda _: display.jobs.print_job(found))


@client_command
@click.argument("job")
def data(client: "trainop.Client", job: str, as_json: bool) -> None:
    """Show how a job has read its columns, labels and rows."""
    print_reply(client.data(job_id(client, job)), as_json, display.data.print_data)


@client_command
@click.argument("job")
def watch(client: "trainop.Client", job: str, as_json: bool) -> None:
    """Follow a job or a sweep until it ends.

    Exits with 3 if it fails or is cancelled. Ctrl-C leaves it running. With --json, each message
    of its stream is a line.
    """
    from service.cli.watching import watch_job

    if is_sweep(job := job_or_sweep_id(client, job)):
        sweep = watch_sweep(client, job, display.terminal.Terminal(stderr=as_json))
        if as_json:
            display.terminal.print_json(sweep, one_line=True)
        exit_unless_succeeded(sweep)
        return
    if not as_json:
        exit_unless_succeeded(watch_job(client, job, display.terminal.Terminal()))
        return
    kinds = {trainop.Metrics: "metrics", trainop.Event: "event", trainop.Job: "state"}
    for message in client.stream(job):
        display.terminal.print_json({"event": kinds[type(message)], "data": message}, one_line=True)
    exit_unless_succeeded(client.job(job))


@client_command
@click.argument("job")
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
def logs(client: "trainop.Client", job: str, follow: bool, as_json: bool) -> None:
    """Print the output of a job's trainer."""
    job = job_id(client, job)
    for text in client.follow_logs(job) if follow else [client.logs(job)]:
        if as_json:
            display.terminal.print_json({"text": text}, one_line=True)
        else:
            display.terminal.print_text(text)


@client_command
@click.argument("job")
@click.option(
    "-t", "--type", "types", metavar="TYPE", multiple=True, help="Such as bad_step. Repeatable."
)
def events(client: "trainop.Client", job: str, types: tuple[str, ...], as_json: bool) -> None:
    """List what happened to a job, oldest first."""
    print_reply(client.events(job_id(client, job), types), as_json, display.lists.print_events)
