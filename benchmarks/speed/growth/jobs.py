"""Listing, filtering and claiming among 100,000 jobs, beside the same among 1,000."""

import random
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sqlalchemy import insert, select, text

from benchmarks.speed.server import probes
from benchmarks.speed.server.trainop import Trainop, running_trainop
from benchmarks.speed.turns import Bench, Findings, Ratio
from service.context import Context
from service.devices import Device
from service.jobs.reaper import Reaper
from service.listeners import STATE_LISTENERS
from service.models import Job, Label
from service.settings import Settings
from tests.support.fleet import PlayedWorker
from tests.support.servers import Postgres

MANY, FEW = 100_000, 1000
OLDEST = 120
"""So many of the oldest jobs have a state, a name and a label of their own, at either size."""
SEARCHES = (
    "",
    "state=succeeded",
    "state=failed",
    "state=queued,running,paused",
    "name=usual",
    "name=oldest",
    "label=team:a",
    "label=sweep:oldest",
    "label=sweep",
    "label=team:a&state=failed",
    "sort=best",
    "sort=best&state=queued",
    "sort=best&label=team:a",
    "sort=best&label=sweep:oldest",
)
TIMES = 9


class Site:
    """An API whose database has many copies of a submitted job."""

    def __init__(self, ours: Trainop, settings: Settings, count: int) -> None:
        self._ours, self._context = ours, Context(settings, STATE_LISTENERS)
        ours.start(10)
        with self._context.database.write() as session:
            row = session.execute(select(Job.__table__)).one()
            copies = list(_copies(row._asdict(), count - 1))
            session.execute(insert(Job.__table__), [job for job, _ in copies])
            session.execute(insert(Label), [label for _, labels in copies for label in labels])
        if settings.database_url:
            # As its autovacuum would within a minute.
            engine = self._context.database.engine.execution_options(isolation_level="AUTOCOMMIT")
            with engine.connect() as connection:
                connection.execute(text("VACUUM ANALYZE"))
        self._worker = PlayedWorker(self._context, "claiming", [Device()])

    def get(self, path: str) -> float:
        return probes.milliseconds(partial(self._ours.line.ask, path), TIMES)

    def claim(self) -> float:
        """With a worker's own code, but without a trainer."""
        taken = []
        for _ in range(TIMES):
            taken.append(probes.milliseconds(self._worker.claim))
            (job_id,) = self._worker.running
            self._worker.end(job_id)
        return statistics.median(taken)

    def reap(self) -> float:
        return probes.milliseconds(Reaper(self._context).reap, TIMES)


def many_jobs(bench: Bench) -> Findings:
    yield from _compare(bench, "SQLite", dict)
    server = Postgres()
    try:
        yield from _compare(bench, "PostgreSQL", lambda: {"database_url": server.new_database()})
    finally:
        server.remove()


def _compare(bench: Bench, database: str, new_settings: Callable[[], dict]) -> Findings:
    with ExitStack() as opened:
        sites = {
            count: _open(opened, bench.scratch / f"{database}-{count}", new_settings(), count)
            for count in (MANY, FEW)
        }

        def times(measure: Callable[[Site], float]) -> list[float]:
            turns = {f"{count:,} jobs": partial(measure, site) for count, site in sites.items()}
            return list(bench.medians(turns).values())

        for search in SEARCHES:
            found = times(partial(Site.get, path=f"/jobs?{search}"))
            yield Ratio(f"{database}, GET /jobs?{search}".rstrip("?"), *found, "ms", at_most=2)
        yield Ratio(f"{database}, a claim", *times(Site.claim), "ms", at_most=2)
        yield Ratio(f"{database}, a look for expired leases", *times(Site.reap), "ms", at_most=2)
        many, few = times(partial(Site.get, path="/metrics"))
        yield f"{database}, GET /metrics, which counts the jobs: {many:.3g} / {few:.3g} ms"


def _open(opened: ExitStack, home: Path, settings: dict, count: int) -> Site:
    ours = opened.enter_context(running_trainop(home, workers=0, **settings))
    return Site(ours, Settings(home=home, **settings), count)


def _copies(model: dict, count: int) -> Iterator[tuple[dict, list[dict]]]:
    """As rows, since the API would take minutes for them. The newest three in ten are queued."""
    draw = random.Random(0)
    for number in range(count):
        job_id, is_oldest = f"job_{number:024x}", number < OLDEST
        state = "failed" if is_oldest else "queued" if number > 0.7 * count else "succeeded"
        value = None if state == "queued" else draw.random()
        job = {
            "id": job_id,
            "state": state,
            "name": "oldest" if is_oldest else draw.choice(["usual", f"run {number}"]),
            "priority": draw.randrange(3),
            "best": value and {"metric": "loss", "value": value, "step": 10},
            "best_metric": value and "loss",
            "best_rank": value,
        }
        labels = {
            "team": "a" if is_oldest else draw.choice("abcd"),
            "sweep": "oldest" if is_oldest else str(number // 100),
        }
        yield model | job, [{"job_id": job_id, "key": k, "value": v} for k, v in labels.items()]
