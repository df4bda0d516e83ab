"""Single requests whose cost could outgrow them, each at one size and at ten times that size."""

import gc
import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.speed.turns import Bench, Findings, Ratio
from service.models.migrate import migrate
from tests.support.installation import Installation, body_of, spec
from tests.support.servers import Postgres

GROWTH = 10
# Timings of a few milliseconds differ by this much between rounds.
TOLERANCE = 1.25
ROWS = 30
JOBS = 200

Request = Callable[[], object]
"""It must not be answered from what an earlier one left in a cache."""

_numbers = itertools.count(1)


def _table(names: list[str], cell: str = "{}") -> bytes:
    rows = (",".join(cell.format(row + at) for at in range(len(names))) for row in range(ROWS))
    return "\n".join([",".join(names), *rows, ""]).encode()


def _names(count: int) -> list[str]:
    return [f"measurement_{number}" for number in range(count)]


def _refused(site: Installation, data: dict, **sections: object) -> Request:
    def request() -> object:
        document = spec(data=data, model={"type": "mlp", "hidden": [next(_numbers)]}, **sections)
        return body_of(site.client.post("/jobs", json=document), 422)

    return request


def number_columns(site: Installation, size: int) -> Request:
    table = _table(_names(size))
    return lambda: body_of(site.upload(table), 201)


def text_columns(site: Installation, size: int) -> Request:
    table = _table(_names(size), "word {} and more")
    return lambda: body_of(site.upload(table), 201)


def misspelt_features(site: Installation, size: int) -> Request:
    names = _names(10 * size)
    file = body_of(site.upload(_table(names)), 201)["id"]
    features = [name.replace("sure", "sur") for name in names[1 : size + 1]]
    return _refused(site, {"train": file, "target": names[0], "features": features})


def header_in_capitals(site: Installation, size: int) -> Request:
    names = _names(size)
    train, validation = (
        body_of(site.upload(_table(each)), 201)["id"]
        for each in (names, [name.upper() for name in names])
    )
    data = {"train": train, "validation": validation, "target": names[0], "features": names[1:]}
    # A fault elsewhere in the spec, so that the columns are checked and no job is stored.
    return _refused(site, data, max_attempts=0)


def unknown_fields(site: Installation, size: int) -> Request:
    return _refused(site, {}, **{f"x{number}": 1 for number in range(size)})


def label_filters(site: Installation, size: int) -> Request:
    labels = [f"key{number}:value" for number in range(size)]
    return lambda: [
        site.get("/jobs", label=labels, sort=sort, limit=5) for sort in ("newest", "best")
    ]


def labels_with_colons(site: Installation, size: int) -> Request:
    labels = [f"key{number}{':a' * 70}" for number in range(size)]
    return lambda: [
        site.get("/jobs", label=labels, sort=sort, limit=5) for sort in ("newest", "best")
    ]


OF_SPECS = {
    number_columns: 40,
    text_columns: 40,
    misspelt_features: 200,
    header_in_capitals: 2000,
    unknown_fields: 5000,
}
OF_LISTS = {label_filters: 10, labels_with_colons: 3}


def large_requests(bench: Bench) -> Findings:
    with ExitStack() as opened:
        opened.callback((postgres := Postgres()).remove)
        sqlite = _open(opened, bench.scratch / "sqlite")
        for make, size in OF_SPECS.items():
            yield _growth(bench, sqlite, make, size, "")
        other = _open(opened, bench.scratch / "other", database_url=postgres.new_database())
        for name, site in (("SQLite", sqlite), ("PostgreSQL", other)):
            labels = {f"key{number}": "value" for number in range(100)}
            for _ in range(JOBS):
                site.submit(labels=labels)
            for make, size in OF_LISTS.items():
                yield _growth(bench, site, make, size, f" on {name}")


def _open(opened: ExitStack, home: Path, **settings: str) -> Installation:
    site = opened.enter_context(closing(Installation(home, **settings)))
    migrate(site.database)
    return site


def _growth(
    bench: Bench, site: Installation, make: Callable[..., Request], size: int, place: str
) -> Ratio:
    def timed(request: Request, repeats: int) -> Callable[[], float]:
        def measure() -> float:
            began = time.perf_counter()
            for _ in range(repeats):
                request()
            return 1000 * (time.perf_counter() - began) / repeats

        return measure

    small, large = make(site, size), make(site, GROWTH * size)
    # Or a collection would charge this request for the imports, and for what earlier ones cached.
    gc.collect()
    gc.freeze()
    # The same work on both sides, so that the small one meets its share of garbage collections.
    medians = bench.medians({"small": timed(small, GROWTH), "large": timed(large, 1)})
    what = f"{make.__name__.replace('_', ' ')}{place}, {GROWTH * size:,} against {size:,}"
    return Ratio(what, medians["large"], medians["small"], "ms", at_most=GROWTH * TOLERANCE)
