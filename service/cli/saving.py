"""What the commands that save a file share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from service.cli import display
from service.cli.remote import print_reply


def _output(_: click.Context, __: click.Parameter, output: str) -> str:
    if output == "-":
        raise click.UsageError("--output should be a file or a folder")
    return output


output_option = partial(
    click.option, "-o", "--output", type=click.Path(readable=False), default=".", callback=_output
)
force_option = click.option("--force", is_flag=True, help="Replace a file that exists.")


def save(download: Callable[..., Path], force: bool) -> Path:
    """`download` is a method of the client, with all but `overwrite` and `on_download` given."""
    try:
        with display.transfers.shown("Downloading", meanwhile="Preparing the file") as on_download:
            return download(overwrite=force, on_download=on_download)
    except FileExistsError as error:
        hint = "; choose another --output" + ", or add --force" * (not force)
        raise OSError(f"{error.filename}: {error.strerror}{hint}") from None


def print_saved(path: Path, as_json: bool, **more: object) -> None:
    saved = {"path": str(path), "size": path.stat().st_size, **more}
    print_reply(saved, as_json, lambda _: display.terminal.print_text(f"{path}\n"))
