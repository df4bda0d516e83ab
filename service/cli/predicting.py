"""`predict`."""

from pathlib import Path
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import Pairs, checkpoint_option, given_options, pairs_option, read_options
from service.cli.remote import client_command, job_id, print_reply
from service.cli.saving import force_option, output_option
from service.cli.whole_files import predict_file
from trainop.picture_folders import PICTURE_SUFFIXES


@client_command
@click.argument("job")
@click.argument("file", required=False)
@pairs_option(
    "--row",
    "cells",
    metavar="COLUMN=VALUE",
    help="One cell of the row, written as in the training file, or a picture's path. Repeatable.",
)
@checkpoint_option()
@output_option(help="A file or a folder, for the answers to FILE.  [default: the current folder]")
@click.option(
    "--format",
    type=click.Choice(["csv", "parquet", "jsonl"]),
    help="By default as the output's name ends, or else csv.",
)
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy it from FILE, such as an id. Repeatable."
)
@force_option
@read_options
def predict(
    client: "trainop.Client",
    job: str,
    file: str | None,
    cells: Pairs,
    checkpoint: "trainop.client.base.CheckpointName",
    as_json: bool,
    **of_file: Any,
) -> None:
    """Predict with a job's model, for a whole file or for one row.

    FILE is a path, a URL, or the id of a stored file or of an earlier prediction. Without FILE and
    --row, lists the columns that the model reads.
    """
    if file is not None and cells:
        raise click.UsageError("give either FILE or --row")
    job = job_id(client, job)
    if file is not None:
        predict_file(client, job, file, as_json=as_json, checkpoint=checkpoint, **of_file)
        return
    for name in given_options(of_file):
        raise click.UsageError(f"--{name} needs a FILE")
    if not cells:
        columns = client.inputs(job, checkpoint=checkpoint)
        print_reply(columns, as_json, display.predictions.print_inputs)
        return
    row: dict[str, str | Path] = {}
    names_files = any(value.lower().endswith(PICTURE_SUFFIXES) for _, value in cells)
    columns = client.inputs(job, checkpoint=checkpoint) if names_files else []
    pictures = {each.name for each in columns if each.type == "image"}
    for name, value in cells:
        if name in row:
            raise click.BadParameter(f"{name!r} is given twice", param_hint="--row")
        row[name] = Path(value).expanduser() if name in pictures else value
    try:
        (prediction,) = client.predict(job, [row], checkpoint=checkpoint)
    except trainop.Invalid as error:
        raise trainop.Invalid([_as_option(fault) for fault in error.faults]) from None
    print_reply(prediction, as_json, display.predictions.print_prediction)


def _as_option(fault: "trainop.Fault") -> "trainop.Fault":
    column = fault.field.removeprefix("rows[0]").removeprefix(".")
    message = fault.message.replace("give null", "leave it empty after the =")
    return trainop.Fault(f"--row {column}".strip(), message)
