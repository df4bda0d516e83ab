"""Opening the installation for a command, with errors that an operator can act on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sqlalchemy import URL

    from service.context import Context
    from service.models.database import Database


def _set_home(_: click.Context, __: click.Parameter, home: Path | None) -> None:
    # Through the environment, so that the processes which this one starts agree with it.
    if home:
        os.environ["TRAINOP_HOME"] = str(home.absolute())


home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    callback=_set_home,
    help="Where the database, storage and cache lie.  [default: TRAINOP_HOME or ~/.trainop]",
)


@contextmanager
def installation(*, migrating: bool = False) -> Iterator["Context"]:
    # Imported here, so that --help answers at once.
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError

    from service.context import Context
    from service.errors import Conflict, NotFound
    from service.listeners import STATE_LISTENERS
    from service.logs import redacted, start_logging
    from service.models.database import UNAVAILABLE
    from service.models.migrate import WrongSchema, check_schema, migrate
    from service.settings import PREFIX, Settings
    from service.specs.base import faults_of

    try:
        settings = Settings()
    except ValidationError as error:
        lines = [f"{PREFIX}{field.upper()} {message}" for field, message in faults_of(error)]
        raise click.ClickException("\n".join(lines)) from None
    start_logging(settings.log_format)
    try:
        context = Context(settings, STATE_LISTENERS)
        context.reserve.release_if_full()
        (migrate if migrating else check_schema)(context.database)
        yield context
    except ArgumentError:
        raise click.ClickException(f"{PREFIX}DATABASE_URL is not a database URL") from None
    except UNAVAILABLE as error:
        cause = redacted(str(getattr(error, "orig", error)))
        raise click.ClickException(f"the database does not answer: {cause}") from None
    except (WrongSchema, Conflict, NotFound, OSError) as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def named_database(*, migrating: bool = False) -> Iterator["Database"]:
    """Says which it is, since in another home than the service's a command succeeds in vain."""
    with installation(migrating=migrating) as context:
        # A script may capture both streams to get its token.
        if sys.stderr.isatty():
            click.echo(f"Using the database {database_name(context.database.engine.url)}", err=True)
        yield context.database


def database_name(url: "URL") -> str:
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    # The query may hold a password too.
    return url.set(query={}).render_as_string(hide_password=True)
