"""`submit`, `plan`, `upload` and `files`."""

import sys
from functools import partial
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import (
    Pairs,
    labels_option,
    limit_option,
    read_options,
    set_fields,
    set_option,
)
from service.cli.remote import (
    client_command,
    print_reply,
    report_start,
)

SET_HELP = "Change a field of the spec, such as schedule.learning_rate=2e-4. Repeatable."


@client_command
@click.argument("spec", type=click.Path(allow_dash=True, readable=False))
@click.option("-w", "--watch", is_flag=True, help="Follow the job; exit with 3 unless it succeeds.")
@set_option(help=SET_HELP)
@click.option("--name", help="The job's name.")
@labels_option
@click.option("--idempotency-key", metavar="KEY", help="A repeat with this key gives the same job.")
def submit(
    client: "trainop.Client",
    spec: str,
    watch: bool,
    settings: Pairs,
    name: str | None,
    labels: Pairs,
    idempotency_key: str | None,
    as_json: bool,
) -> None:
    """Queue a job, and upload the files that its spec names.

    SPEC is a YAML or JSON file, or - for standard input. The job's id goes to standard output,
    and everything else to standard error.
    """
    from service.cli.watching import watch_job

    settings += [(f"labels.{key}", value) for key, value in labels]
    document = _read(spec, settings if name is None else [*settings, ("name", name)])
    with display.transfers.shown("Uploading") as on_upload:
        job = client.submit(document, idempotency_key=idempotency_key, on_upload=on_upload)
    report_start(job, partial(watch_job, client) if watch else None, as_json)


@client_command
@click.argument("spec", type=click.Path(allow_dash=True, readable=False))
@set_option(help=SET_HELP)
def plan(client: "trainop.Client", spec: str, settings: Pairs, as_json: bool) -> None:
    """Show what a job would do: its data, its rate curve and its variables.

    SPEC is a YAML or JSON file, or - for standard input. Its files stay stored, so that submit
    need not upload them again.
    """
    document = _read(spec, settings)
    with display.transfers.shown("Uploading", "A worker is building the model") as on_upload:
        planned = client.plan(document, on_upload=on_upload)
    print_reply(planned, as_json, display.plans.print_plan)


@client_command
@click.argument("file", type=click.Path(readable=False))
@read_options
def upload(client: "trainop.Client", file: str, as_json: bool, **read: Any) -> None:
    """Store a file, and show how it was read.

    The options stay with the file; what they leave open is told from it. Its id goes to standard
    output, and everything else to standard error.
    """
    with display.transfers.shown("Uploading") as on_upload:
        stored = client.upload(file, on_upload=on_upload, **read)
    print_reply(stored, as_json, display.data.print_upload)


@client_command
@limit_option
def files(client: "trainop.Client", limit: int, as_json: bool) -> None:
    """List the stored files, newest first."""
    print_reply(client.files(limit=limit), as_json, display.lists.print_files)


def _read(spec: str, settings: Pairs) -> dict[str, Any]:
    if "search" in (document := read_spec_file(spec)) and "job" in document:
        raise click.UsageError("this is a sweep's spec: give it to trainop sweep")
    set_fields(document, settings)
    return document


def read_spec_file(spec: str) -> dict[str, Any]:
    from trainop.client.specs import load_spec, read_spec

    if spec == "-" and sys.stdin is None:
        raise click.UsageError("standard input is closed")
    return read_spec(sys.stdin.buffer, "standard input") if spec == "-" else load_spec(spec)
