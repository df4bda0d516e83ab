"""Sweeps: their replies as typed objects, and their routes as methods."""

from collections.abc import Callable, Iterable
from datetime import datetime

from trainop.client.base import BaseClient, listed, path_of
from trainop.client.errors import TrainopError
from trainop.client.replies import FINISHED, JobError, Json, Plan, Reply, State
from trainop.client.specs import Spec
from trainop.client.uploads import OnUpload


class RungScore(Reply):
    step: int
    score: float | None


class Trial(Reply):
    number: int
    job: str | None
    params: Json
    state: State
    step: int
    score: float | None
    rungs: list[RungScore] = []
    status_message: str | None = None
    error: JobError | None = None


class BestTrial(Reply):
    number: int
    job: str | None
    params: Json
    score: float


class SweepSummary(Reply):
    id: str
    name: str | None
    labels: dict[str, str] = {}
    state: State
    status_message: str | None = None
    spec: Json
    metric: str
    mode: str
    counts: dict[str, int]
    """Of the trials that have been drawn, by their states."""
    best: BestTrial | None
    warnings: list[str] = []
    error: JobError | None = None
    created_by: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def has_finished(self) -> bool:
        return self.state in FINISHED


class Sweep(SweepSummary):
    trials: list[Trial]

    @property
    def leaderboard(self) -> list[Trial]:
        """The trials that have succeeded, and then those that came furthest, each by score."""
        sign, best = 1 if self.mode == "min" else -1, self.best and self.best.number

        def place(trial: Trial) -> tuple[object, ...]:
            progress = trial.number != best, trial.score is None, trial.state != "succeeded"
            rungs = 0 if trial.state == "succeeded" else len(trial.rungs)
            return *progress, -rungs, sign * (trial.score or 0)

        return sorted(self.trials, key=place)


class PlannedRung(Reply):
    step: int
    trials: int
    promoted: int


class SweepPlan(Reply):
    spec: Json
    metric: str
    mode: str
    trials: int
    draws: list[Json]
    rungs: list[PlannedRung]
    steps: int | None
    steps_without_halving: int | None
    job: Plan
    warnings: list[str]


class SweepFailed(TrainopError):
    """The sweep has failed or was cancelled."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep)
        self.sweep = sweep

    def __str__(self) -> str:
        if error := self.sweep.error:
            return f"{self.sweep.id} failed ({error.code}): {error.message}"
        return f"{self.sweep.id} was cancelled"


class SweepClient(BaseClient):
    def submit_sweep(
        self, spec: Spec, *, idempotency_key: str | None = None, on_upload: OnUpload | None = None
    ) -> Sweep:
        """Starts a sweep, given as a file's path or as a mapping, with the local files it names."""
        return self._submit(Sweep, "/sweeps", spec, idempotency_key, on_upload)

    def plan_sweep(self, spec: Spec, *, on_upload: OnUpload | None = None) -> SweepPlan:
        body = self._with_stored_files(spec, on_upload)
        return self._call(
            SweepPlan, "POST", "/sweeps/plan", json=body, idempotent=True, is_slow=True
        )

    def sweep(self, sweep: SweepSummary | str) -> Sweep:
        return self._call(Sweep, "GET", path_of("sweeps", sweep))

    def sweeps(
        self, *, state: str | Iterable[str] = (), name: str | None = None, limit: int | None = None
    ) -> list[SweepSummary]:
        return list(
            self._pages(SweepSummary, "/sweeps", {"state": listed(state), "name": name}, limit)
        )

    def wait_for_sweep(
        self,
        sweep: SweepSummary | str,
        *,
        timeout: float | None = None,
        check: bool = True,
        on_progress: Callable[[Sweep], object] | None = None,
    ) -> Sweep:
        """Once it has finished. With `check`, raises `SweepFailed` unless it succeeded."""
        finished = self._wait("sweeps", self.sweep(sweep), timeout, on_progress)
        if check and finished.state != "succeeded":
            raise SweepFailed(finished)
        return finished

    def extend_sweep(self, sweep: SweepSummary | str, trials: int) -> Sweep:
        """To this many trials in all."""
        return self._call(
            Sweep, "PATCH", path_of("sweeps", sweep), json={"trials": trials}, idempotent=True
        )

    def cancel_sweep(self, sweep: SweepSummary | str, *, wait: bool = True) -> Sweep:
        asked = self._call(Sweep, "POST", path_of("sweeps", sweep, "cancel"))
        return self._poll("sweeps", asked, lambda now: not wait or now.state != "cancelling")

    def pause_sweep(self, sweep: SweepSummary | str, *, wait: bool = True) -> Sweep:
        asked = self._call(Sweep, "POST", path_of("sweeps", sweep, "pause"))
        return self._poll("sweeps", asked, lambda now: not wait or now.state != "pausing")

    def resume_sweep(self, sweep: SweepSummary | str) -> Sweep:
        return self._call(Sweep, "POST", path_of("sweeps", sweep, "resume"))

    def delete_sweep(self, sweep: SweepSummary | str) -> None:
        """With the jobs of all its trials."""
        self._transport.call("DELETE", path_of("sweeps", sweep), is_slow=True)
