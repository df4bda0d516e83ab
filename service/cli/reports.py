"""`report`."""

from typing import Literal

import click

import trainop
from service.cli import display
from service.cli.options import checkpoint_option
from service.cli.remote import client_command, job_id, print_reply


@client_command
@click.argument("job")
@click.option(
    "--split", type=click.Choice(["validation", "test"]), default="validation", show_default=True
)
@checkpoint_option()
@click.option(
    "--cell",
    nargs=2,
    metavar="TRUE PREDICTED",
    help="List the rows in this cell of the confusion matrix.",
)
def report(
    client: "trainop.Client",
    job: str,
    split: Literal["validation", "test"],
    checkpoint: Literal["best", "latest"] | int,
    cell: tuple[str, str] | None,
    as_json: bool,
) -> None:
    """Show a job's scores beside a baseline, and its mistakes."""
    found = client.report(job_id(client, job), split, checkpoint=checkpoint, cells=bool(cell))
    if cell is None:
        print_reply(found, as_json, display.reports.print_report)
        return
    if found.confusion is None:
        raise click.BadParameter("this report has no confusion matrix", param_hint="--cell")
    for label in cell:
        if label not in found.confusion.labels:
            raise click.BadParameter(f"the matrix has no label {label!r}", param_hint="--cell")
    cells = (each for each in found.cells or [] if (each.target, each.prediction) == cell)
    empty = trainop.client.reports.CellRows(target=cell[0], prediction=cell[1], count=0, rows=[])
    print_reply(next(cells, empty), as_json, display.reports.print_cell)
