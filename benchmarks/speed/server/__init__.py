"""The API and the worker beside MLflow's tracking server, both on SQLite."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from benchmarks.speed.server import probes
from benchmarks.speed.server.mlflow import Mlflow, running_mlflow
from benchmarks.speed.server.trainop import Trainop, running_trainop
from benchmarks.speed.turns import Bench, Findings, Ratio
from tests.support.servers import Redis

OURS = "Trainop"
PEERS = {
    "MLflow's defaults": None,
    "MLflow with 1 worker and no background jobs": 1,
    "MLflow with 2 workers and no background jobs": 2,
}
POSTING_SECONDS = 4
HISTORY_STEPS = 100_000
PACE = 10_000

Server = Trainop | Mlflow


def beside_mlflow(bench: Bench) -> Findings:
    with ExitStack() as opened:
        servers: dict[str, Server] = {}
        for name, workers in PEERS.items():
            servers[name] = opened.enter_context(running_mlflow(bench, workers))
            _signal(servers[name], signal.SIGSTOP)
        ours = servers[OURS] = opened.enter_context(running_trainop(bench.scratch / "home"))

        def compare(what: str, unit: str, measure: Callable[[Server], float], **goal: float):
            found = bench.medians({name: _alone(each, measure) for name, each in servers.items()})
            return [Ratio(f"{what}, to {n}", found[OURS], found[n], unit, **goal) for n in PEERS]

        def points(server: Server) -> float:
            return server.points_per_second(500_000 if server is ours else HISTORY_STEPS)

        def reads(server: Server) -> float:
            run = job_id if server is ours else server.logged_run
            return 1e3 / probes.milliseconds(lambda: _check_whole(server.history(run)))

        def creations(server: Server) -> float:
            server.creations_per_second(0.5)
            return server.creations_per_second(POSTING_SECONDS)

        yield from compare("Memory, idle", "MiB", _memory, at_most=0.85)
        yield from compare("Jobs created", "a second", creations, at_least=2)
        yield from compare("Points stored", "a second", points, at_least=50)
        job_id = ours.wait(ours.start(HISTORY_STEPS))
        yield from compare("Whole histories read", "a second", reads, at_least=20)
        yield from compare("Memory after that work", "MiB", _memory, at_most=0.85)


def cost_of_storing(bench: Bench) -> Findings:
    """What a worker takes from the trainer's cores."""
    redis = Redis()
    try:
        for name, settings in {"without": {}, "with": {"redis_url": redis.url}}.items():
            with running_trainop(bench.scratch / name, **settings) as ours:
                parts = [*ours.processes("worker"), *([redis.process.pid] if settings else [])]
                before = probes.cpu_seconds(parts)
                ours.wait(ours.start(10 * PACE, steps_per_second=PACE))
                share = (probes.cpu_seconds(parts) - before) / 10
                yield f"Storing {PACE:,} steps a second {name} Redis takes {share:.0%} of a core"
    finally:
        redis.stop()


def _alone(server: Server, measure: Callable[[Server], float]) -> Callable[[], float]:
    def take_turn() -> float:
        with _thawed(server):
            return measure(server)

    return take_turn


@contextmanager
def _thawed(server: Server) -> Iterator[None]:
    """Between their turns the peers are frozen, as their background jobs would slow the others."""
    _signal(server, signal.SIGCONT)
    yield
    if isinstance(server, Mlflow):
        _signal(server, signal.SIGSTOP)


def _signal(server: Server, number: int) -> None:
    for pid in server.processes():
        os.kill(pid, number)


def _memory(server: Server) -> float:
    return probes.memory_mib(server.processes())


def _check_whole(values: list[float]) -> None:
    assert len(values) == HISTORY_STEPS


GROUPS = {"mlflow": beside_mlflow, "storing": cost_of_storing}
