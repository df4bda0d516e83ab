"""What the commands that call the API share: their options, their client and their errors."""

import functools
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TypeVar

import click

import trainop
from service.cli import display

# Few, because someone is waiting to hear that the server is away.
RETRIES = 3
MAX_MATCHES_LISTED = 5
JOB_FAILED_STATUS = 3
INTERRUPTED_STATUS = 130

Reply = TypeVar("Reply")
Work = TypeVar("Work", "trainop.Job", "trainop.Sweep")


def client_command(function: Callable[..., None]) -> click.Command:
    """The function gets a client first, and `as_json` among its options."""

    @functools.wraps(function)
    def run(url: str | None, **options: Any) -> None:
        with _plain_errors(), trainop.Client(url, retries=RETRIES) as client:
            function(client, **options)

    command = click.command()(run)
    command.params += [
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON, for scripts."),
        click.Option(
            ["--url"],
            metavar="URL",
            help="The API's address.  [default: TRAINOP_URL or http://localhost:8700]",
        ),
    ]
    return command


def print_reply(
    reply: Reply, as_json: bool, print_plain: Callable[[Reply], object], *, one_line: bool = False
) -> None:
    if as_json:
        display.terminal.print_json(reply, one_line=one_line)
    else:
        print_plain(reply)


def job_id(client: "trainop.Client", job: str) -> str:
    """From an id, or from a name that only one job has."""
    if job.startswith("job_"):
        with suppress(trainop.NotFound):
            return client.job(job).id
    return _only("job", job, client.jobs(name=job, limit=MAX_MATCHES_LISTED + 1), "ls")


def job_or_sweep_id(client: "trainop.Client", name: str) -> str:
    """A name is a sweep's only if no job has it."""
    if is_sweep(name):
        return name
    try:
        return job_id(client, name)
    except trainop.NotFound:
        with suppress(trainop.NotFound):
            return sweep_id(client, name)
        raise


def sweep_id(client: "trainop.Client", name: str) -> str:
    if is_sweep(name):
        return name
    return _only("sweep", name, client.sweeps(name=name, limit=MAX_MATCHES_LISTED + 1), "sweeps")


def _only(
    noun: str, name: str, matches: Sequence["trainop.Job | trainop.SweepSummary"], lister: str
) -> str:
    if not matches:
        message = f'no {noun} has the id or the name "{name}"; trainop {lister} lists them'
        raise trainop.NotFound(message, 404)
    if len(matches) > 1:
        ids = [f"{each.id} ({each.state})" for each in matches[:MAX_MATCHES_LISTED]]
        ids += ["and older ones"] * (len(matches) > len(ids))
        message = "\n  ".join([f'several {noun}s are named "{name}"; give an id:', *ids])
        raise trainop.Conflict(message, 409)
    return matches[0].id


def is_sweep(name: str) -> bool:
    return bool(re.fullmatch("sweep_[0-9a-f]{24}", name))


def is_prediction(name: str) -> bool:
    return bool(re.fullmatch("prediction_[0-9a-f]{24}", name))


def for_each(names: tuple[str, ...], act: Callable[[str], None]) -> None:
    """Goes on after a refusal, and then exits with 1."""
    refusals = 0
    for name in dict.fromkeys(names):
        try:
            act(name)
        except (trainop.Conflict, trainop.NotFound) as error:
            _say_error(str(error) if name in str(error) else f"{name}: {error}")
            refusals += 1
    if refusals:
        raise click.exceptions.Exit(1)


def report_start(
    work: Work, watch: Callable[[str, "display.terminal.Terminal"], Work] | None, as_json: bool
) -> None:
    """Its id goes to standard output, and everything else to standard error."""
    notes = display.terminal.Terminal(stderr=True)
    if not as_json:
        click.echo(work.id)
    if watch:
        work = watch(work.id, notes)
    else:
        notes.warn(work.warnings)
        if not as_json and notes.is_live:
            notes.hint(f"Follow it with: {suggested_command('watch', work.id)}")
    if as_json:
        display.terminal.print_json(work)
    if watch:
        exit_unless_succeeded(work)


@contextmanager
def watching(noun: str, work_id: str, terminal: "display.terminal.Terminal") -> Iterator[None]:
    """On Ctrl-C, says that the work goes on."""
    try:
        yield
    except KeyboardInterrupt:
        terminal.say(f"Stopped watching; the {noun} goes on.")
        terminal.hint(f"Follow it with: {suggested_command('watch', work_id)}")
        terminal.hint(f"End it with:    {suggested_command('cancel', work_id)}")
        raise


def exit_unless_succeeded(work: "trainop.Job | trainop.Sweep") -> None:
    if work.state != "succeeded":
        raise click.exceptions.Exit(JOB_FAILED_STATUS)


def suggested_command(command: str, *arguments: str) -> str:
    """A command to suggest, for the same API as the running one."""
    context = click.get_current_context(silent=True)
    url = context.params.get("url") if context else None
    return shlex.join(["trainop", command, *arguments, *(["--url", url] if url else [])])


@contextmanager
def _plain_errors() -> Iterator[None]:
    display.terminal.tolerate_any_encoding()
    try:
        yield
    except trainop.TrainopError as error:
        _fail(_explained(error))
    except BrokenPipeError:
        raise  # click ends quietly.
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause)
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED_STATUS) from None


def _explained(error: "trainop.TrainopError") -> str:
    match error:
        case trainop.Invalid(faults=faults) if len(faults) > 1:
            return f"{len(faults)} things are wrong:\n  " + str(error).replace("\n", "\n  ")
        case trainop.Unreachable():
            return f"{error}\nStart the service with trainop up, or check --url and TRAINOP_URL."
        case trainop.AccessDenied(status=401) if "TRAINOP_TOKEN" not in str(error):
            return f"{error}; check TRAINOP_TOKEN"
    return str(error)


def _say_error(message: str) -> None:
    text = display.terminal.styled(("Error: ", "bold red"), message, keep="\n")
    display.terminal.Terminal(stderr=True).print(text, soft_wrap=True)


def _fail(message: str) -> NoReturn:
    _say_error(message)
    raise click.exceptions.Exit(1)
