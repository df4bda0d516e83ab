"""`evaluate` and `predictions`, and what `predict` does with a file."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import trainop
from service.cli import display
from service.cli.options import checkpoint_option, given_options, limit_option, read_options
from service.cli.remote import (
    JOB_FAILED_STATUS,
    client_command,
    is_prediction,
    job_id,
    print_reply,
    suggested_command,
)
from service.cli.saving import print_saved, save


@client_command
@click.argument("job")
@click.argument("file")
@checkpoint_option()
@read_options
def evaluate(client: "trainop.Client", job: str, file: str, as_json: bool, **options: Any) -> None:
    """Report on a job's model for a file that has the target.

    FILE is a path, a URL, or the id of a stored file or of an earlier prediction.
    """
    job, targets = job_id(client, job), []
    # Asking to keep the target has a file without it refused before any row is scored.
    with suppress(trainop.Conflict):
        targets = [each.name for each in client.data(job).columns if each.use == "target"]
    try:
        prediction = _start(client, job, file, keep=targets, **options)
    except trainop.Invalid as error:
        faults = (("file" if at == "keep" else at, text) for at, text in error.faults)
        raise trainop.Invalid(trainop.Fault(*each) for each in faults) from None
    prediction = _follow(client, prediction, suggested_command("evaluate", job, prediction.id))
    if prediction.report is None:
        raise trainop.Conflict(f"{prediction.id} has no report, as no row had a target to use", 409)
    print_reply(prediction.report, as_json, display.reports.print_report)


@client_command
@click.argument("job")
@limit_option
def predictions(client: "trainop.Client", job: str, limit: int, as_json: bool) -> None:
    """List a job's predictions of whole files, newest first."""
    found = client.predictions(job_id(client, job), limit=limit)
    print_reply(found, as_json, display.lists.print_predictions)


def predict_file(
    client: "trainop.Client",
    job: str,
    file: str,
    output: str,
    format: Any,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    from trainop.client.predictions import ROW_FORMATS

    # Before the work, which may take hours.
    if not ((target := Path(output)).is_dir() or output.endswith("/")):
        if not (format or target.suffix.lower() in ROW_FORMATS):
            raise click.UsageError(
                "--output should end in .csv, .parquet or .jsonl; or add --format"
            )
        if target.exists() and not force:
            raise OSError(f"{output}: exists already; choose another --output, or add --force")
    prediction = _start(client, job, file, **options)
    flags = [*(["--format", format] if format else []), *(["--force"] if force else [])]
    again = suggested_command("predict", job, prediction.id, "-o", output, *flags)
    prediction = _follow(client, prediction, again)
    path = save(partial(client.download_prediction, prediction, output, format=format), force)
    if prediction.report and not as_json:
        scores = display.words.scores(prediction.report.metrics)
        terminal = display.terminal.Terminal(stderr=True)
        terminal.say(f"The file has the target: {scores}.")
        terminal.warn(prediction.report.warnings)
        terminal.hint(f"The whole report: {suggested_command('evaluate', job, prediction.id)}")
    print_saved(path, as_json, prediction=prediction)


def _start(client: "trainop.Client", job: str, file: str, **options: Any) -> "trainop.Prediction":
    if is_prediction(file) and not Path(file).exists():
        if (earlier := client.prediction(file)).job != job:
            raise trainop.Conflict(f"{file} belongs to the job {earlier.job}", 409)
        for name in given_options(options):
            raise click.UsageError(f"--{name} cannot change an earlier prediction")
        return earlier
    with display.transfers.shown("Uploading") as on_upload:
        return client.predict_file(job, file, on_upload=on_upload, **options)


def _follow(
    client: "trainop.Client", prediction: "trainop.Prediction", again: str
) -> "trainop.Prediction":
    """Exits unless it succeeds. `again` is the command that picks it up after Ctrl-C."""
    terminal = display.terminal.Terminal(stderr=True)
    try:
        with display.scoring.shown() as on_progress:
            prediction = client.wait_for_prediction(prediction, on_progress=on_progress)
    except KeyboardInterrupt:
        terminal.hint(f"The prediction goes on. To come back to it: {again}")
        terminal.hint(f"To end it: {suggested_command('cancel', prediction.id)}")
        raise
    except trainop.PredictionFailed as error:
        terminal.say((str(error), "red"))
        raise click.exceptions.Exit(JOB_FAILED_STATUS) from None
    display.scoring.print_outcome(prediction)
    return prediction
