"""The routes and the page of a sweep with many trials, which are played."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.speed.turns import Bench, Check, Findings
from service.models.migrate import migrate
from tests.support.browser import chromium, serving, visit
from tests.support.installation import Installation
from tests.support.sweeps import RATE, PlayedSweep

TRIALS = 1000
SEARCH = {
    RATE: {"log": [1e-5, 1]},
    "model.dropout": {"uniform": [0, 0.5]},
    "train.batch_size": {"log_int": [8, 512]},
    "optimizer": {"choice": ["adamw", "lion", "sgd"]},
}
MAX_ROUTE_MS, MAX_PAGE_MS = 100, 1000


def _milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def many_trials(bench: Bench) -> Findings:
    site = Installation(bench.scratch)
    migrate(site.database)
    played = PlayedSweep(site, search=SEARCH, trials=TRIALS, halving={"first_steps": 10})
    yield f"playing {TRIALS:,} trials and their draws took {_milliseconds(played.run) / 1000:.0f} s"
    routes = [played.url, "/sweeps", f"/jobs?sweep={played.id}&sort=best", "/jobs"]
    timings = {each: partial(_milliseconds, partial(site.get, each)) for each in routes}
    for route, taken in bench.medians(timings).items():
        yield Check(f"GET {route} in {taken:.0f} ms, at most {MAX_ROUTE_MS}", taken <= MAX_ROUTE_MS)

    with chromium() as browser, serving(site.app) as url:

        def open_page() -> float:
            with visit(browser, url) as page:

                def load() -> None:
                    page.goto(f"/#{played.url}")
                    page.get_by_text("The winner's spec").wait_for()
                    page.evaluate("new Promise(requestAnimationFrame)")

                return _milliseconds(load)

        (taken,) = bench.medians({"the page": open_page}).values()
    yield Check(f"its whole page in {taken:.0f} ms, at most {MAX_PAGE_MS}", taken <= MAX_PAGE_MS)
