"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic_core
from sqlalchemy import (
    Connection,
    Double,
    Engine,
    Executable,
    Row,
    Text,
    create_engine,
    event,
    exc,
    make_url,
    select,
    text,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from service import strict_json

UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
"""What is raised while the database is away, full or too busy."""

MAX_CONNECTIONS = 25

_SCHEMA_LOCK = 0x7472_6169_6E6F_70
_POSTGRES_DISK_FULL = "53100"
_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
    "postgresql": "date_part('epoch', clock_timestamp())",
}
_POSTGRES_CONNECTION = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
}


class Database:
    def __init__(self, url: str, lease_seconds: float = 30) -> None:
        self.engine = _engine(url)
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        file = self.engine.url.database if self._is_sqlite else None
        self.folder = Path(file).parent if file else None
        """Where SQLite's file lies."""
        self._lease_seconds = lease_seconds
        self.state_listeners: Sequence[Callable[[Session, Any], None]] = ()
        if self._is_sqlite:
            self._writer = _beginning_with("BEGIN IMMEDIATE", self.engine)
            self._reader = _beginning_with("BEGIN", self.engine)
        else:
            self._writer = self.engine
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def ask(self, query: Executable, **parameters: object) -> Sequence[Row[Any]]:
        """One query for columns, at a fraction of the cost of a session."""
        with self.engine.connect() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Sees one moment of the database."""
        with Session(self._reader, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self, by: str | None = None) -> Iterator[Session]:
        """`by` is the name of the token that asked for the changes, which their events carry."""
        with Session(self._writer, expire_on_commit=False) as session:
            session.info.update(state_listeners=self.state_listeners, by=by)
            with session.begin():
                if not self._is_sqlite:
                    # A process that freezes in a transaction must not keep its rows locked.
                    limit = int(max(self._lease_seconds, 5) * 1000)
                    session.execute(
                        text(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")
                    )
                yield session
            run_after_commit_actions(session)

    @contextmanager
    def alter(self) -> Iterator[Connection]:
        """A transaction for changes of the schema, one at a time."""
        with self._writer.connect() as connection:
            if self._is_sqlite:
                # SQLite alters a table by dropping it for a copy, which would cascade to its rows'
                # dependants. The setting stays with the connection, so that is not used again.
                connection.detach()
                connection.connection.execute("PRAGMA foreign_keys = OFF")
            with connection.begin():
                if not self._is_sqlite:
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})"))
                yield connection


def after_commit(session: Session, action: Callable[[], object]) -> None:
    session.info.setdefault("after_commit", []).append(action)


def run_after_commit_actions(session: Session) -> None:
    for action in session.info.pop("after_commit", ()):
        action()


def is_out_of_room(error: BaseException) -> bool:
    """Whether the database refused a write because its disk is full."""
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlite_errorcode", None) or getattr(cause, "sqlstate", None)
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, _POSTGRES_DISK_FULL)


class Clock(FunctionElement[float]):
    """The database's time in seconds, so that leases do not depend on the hosts' clocks."""

    type = Double()
    inherit_cache = True


@compiles(Clock)
def _spell_clock(_: Clock, compiler: Any, **__: Any) -> str:
    return _CLOCKS[compiler.dialect.name]


class Folded(FunctionElement[str]):
    """Text in lower case. SQLite's own `lower` knows only ASCII."""

    type = Text()
    inherit_cache = True


@compiles(Folded)
def _spell_folded(element: Folded, compiler: Any, **options: Any) -> str:
    function = "unicode_lower" if compiler.dialect.name == "sqlite" else "lower"
    return f"{function}({compiler.process(element.clauses, **options)})"


_TIME = select(Clock())


def clock(session: Session) -> float:
    return session.connection().execute(_TIME).scalar_one()


def _engine(url: str) -> Engine:
    parsed = make_url(url)
    is_sqlite = parsed.get_backend_name() == "sqlite"
    if is_sqlite and parsed.database:
        Path(parsed.database).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url,
        json_serializer=lambda value: strict_json.dumps(value).decode(),
        json_deserializer=pydantic_core.from_json,
        hide_parameters=True,
        pool_pre_ping=not is_sqlite,
        # Opening SQLite means parsing its schema, and an idle connection costs no server anything.
        pool_size=MAX_CONNECTIONS if is_sqlite else 5,
        max_overflow=0 if is_sqlite else MAX_CONNECTIONS - 5,
        pool_use_lifo=True,
        connect_args={"timeout": 30} if is_sqlite else _POSTGRES_CONNECTION,
    )
    if is_sqlite:
        event.listen(engine, "connect", _set_up_sqlite)
    else:
        event.listen(engine, "handle_error", _as_unavailable)
    return engine


def _set_up_sqlite(connection: Any, _: object) -> None:
    # The driver's own transactions begin too late, and lose concurrent updates.
    connection.isolation_level = None
    connection.create_function("unicode_lower", 1, _lower, deterministic=True)
    # FULL, because files are removed after a commit, which a power cut must then not undo.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    # Some builds overwrite each freed page, and a deletion then needs as much room as it frees.
    connection.execute("PRAGMA secure_delete = FAST")


def _lower(text: str | None) -> str | None:
    return text and text.lower()


def _beginning_with(statement: str, engine: Engine) -> Engine:
    """It shares the engine's connections."""
    derived = engine.execution_options()
    event.listen(derived, "begin", lambda connection: connection.exec_driver_sql(statement))
    return derived


def _as_unavailable(context: Any) -> Exception | None:
    """A connection that the server ended is reported under many names."""
    if context.is_disconnect and not context.is_pre_ping:
        return exc.OperationalError(None, None, context.original_exception)
    return None
