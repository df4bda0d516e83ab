"""`download`, `metrics` and `checkpoints`."""

from functools import partial
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import checkpoint_option
from service.cli.remote import client_command, job_id, print_reply, suggested_command
from service.cli.saving import force_option, output_option, print_saved, save
from service.specs.export_formats import EXPORT_FORMATS

STEP = click.IntRange(0)


@client_command
@click.argument("job")
@output_option(help="A file or a folder.  [default: the current folder]")
@checkpoint_option(None, "Any kept checkpoint, of a job in any state.")
@click.option(
    "--format",
    type=click.Choice(list(EXPORT_FORMATS)),
    help="Of the export.  [default: the job's own, or with --checkpoint saved_model]",
)
@click.option("--weights", is_flag=True, help="The weights, as safetensors.")
@click.option("--averaged", is_flag=True, help="The weights' moving average, as safetensors.")
@click.option("--tensorboard", is_flag=True, help="A zip of TensorBoard's event files.")
@force_option
def download(
    client: "trainop.Client",
    job: str,
    output: str,
    checkpoint: str | int | None,
    format: str | None,
    weights: bool,
    averaged: bool,
    tensorboard: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Save a job's export, its weights or its TensorBoard files.

    Prints the path of the file.
    """
    weights = weights or averaged
    if tensorboard and (weights or checkpoint is not None):
        raise click.UsageError("--tensorboard cannot be combined with --weights or --checkpoint")
    if format and (weights or tensorboard):
        raise click.UsageError("--format cannot be combined with --weights or --tensorboard")
    found = client.job(job_id(client, job))
    if not (weights or tensorboard or checkpoint is not None or found.state == "succeeded"):
        chosen = ["--format", format] if format else []
        other = suggested_command("download", found.id, "--checkpoint", "latest", *chosen)
        message = f"the job's state is {found.state}, so it has no export. To make one: {other}"
        raise trainop.Conflict(message, 409)
    options: dict[str, Any] = {} if checkpoint is None else {"checkpoint": checkpoint}
    options |= {"format": format} if format else {}
    options |= {"averaged": True} if averaged else {}
    method: Any = client.download_weights if weights else client.download
    method = client.download_tensorboard if tensorboard else method
    print_saved(save(partial(method, found, output, **options), force), as_json)


@client_command
@click.argument("job")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--from-step", type=STEP, metavar="STEP")
@click.option("--to-step", type=STEP, metavar="STEP")
@click.option("--attempt", type=STEP, metavar="NUMBER", help="With what a rewind has voided.")
def metrics(
    client: "trainop.Client", job: str, names: tuple[str, ...], as_json: bool, **selection: Any
) -> None:
    """Print a job's metrics as CSV. It has every point of each NAME, or of all."""
    job = job_id(client, job)
    if as_json:
        display.terminal.print_json(client.metrics(job, names, **selection), one_line=True)
        return
    for text in client.metrics_csv(job, names, **selection):
        display.terminal.print_text(text)


@client_command
@click.argument("job")
def checkpoints(client: "trainop.Client", job: str, as_json: bool) -> None:
    """List a job's kept checkpoints."""
    print_reply(client.checkpoints(job_id(client, job)), as_json, display.lists.print_checkpoints)
