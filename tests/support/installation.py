"""An installation in the test's own process: the API, a migrated database, and played attempts."""

import io
import json
import shutil
from contextlib import contextmanager

import pytest
from sqlalchemy import delete, update

from service import protocol
from service.api.app import create_app
from service.auth import tokens
from service.context import Context
from service.data.description import DataDescription
from service.devices import Device, UnusableDevice
from service.jobs import leases
from service.jobs.recording import Recorder
from service.listeners import STATE_LISTENERS
from service.models import Base, Job
from service.models.database import Database
from service.models.migrate import migrate
from service.scheduling import fleet
from service.scheduling.placement import FreeResources
from service.scheduling.requirements import WorkerResources
from service.settings import Settings
from service.storage.keys import attempt_key

LEASE_SECONDS = 600
ONE_CPU = WorkerResources(None, (Device(),))
WITHOUT_ITS_GPU = ONE_CPU._replace(
    left_out=(UnusableDevice(kind="gpu", model="Z1", reason="no <b>cuDNN</b>."),)
)
TABLE = b"length,colour,species\n1.5,red,a\n2.5,blue,b\n3.5,red,a\n"
TEXT_TABLE = b"size,colour,species\nbig,red,a\nsmall,blue,b\nbig,red,a\n"
"""Its first row could as well be data."""
DESCRIPTION = DataDescription(
    columns=[
        {"name": "length", "type": "number", "use": "feature", "reason": "it holds numbers"},
        {"name": "<i>\x1b[2J", "type": "category", "use": "unused", "reason": "it is an id"},
        {"name": "species", "type": "category", "use": "target", "reason": "it holds text"},
    ],
    rows={"train": 1200, "validation": 30},
    labels=[{"label": "007", "count": 1100, "validation": 28}, {"label": "<b>", "count": 100}],
    examples=[{"file": "table.csv", "row": 2, "inputs": {"length": -1.25}, "target": "007"}],
    files=[
        {
            "field": "data.train",
            "name": "table.csv",
            "format": "csv",
            "read": {"header": True, "separator": ";", "encoding": "cp1251"},
        }
    ],
)
PLANNED = protocol.Planned(
    steps=10,
    steps_per_epoch=5,
    learning_rate=protocol.Curve(steps=[1, 10], values=[0.1, 0.01]),
    parameters=protocol.ParameterCounts(total=6, trained=6, frozen=0, state=0, optimizer_state=12),
    variables=[
        protocol.VariableRow(
            name="head/kernel",
            shape=[3, 2],
            dtype="float32",
            parameters=6,
            role="trained",
            decayed=True,
        )
    ],
    warnings=["The table is small."],
    pinned=protocol.Pinned(compile=True),
    data=DESCRIPTION,
    memory=protocol.Memory(
        weights=24, optimizer_state=48, gradients=24, activations=3 * 2**20, total=3 * 2**20 + 96
    ),
)

LANGUAGE_MODEL = {
    "task": "language_modeling",
    "model": {"type": "pretrained", "name": "some/decoder"},
    "data": {"train": "table.csv", "text": "species"},
}

on_both_databases = pytest.mark.parametrize("backend", ["sqlite", "postgresql"])


def spec(file="table.csv", **sections):
    return {
        "task": "classification",
        "model": {"type": "mlp"},
        "data": {"train": file, "target": "species"},
        "train": {"steps": 10},
        **sections,
    }


def strict_loads(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def body_of(response, status=200):
    assert response.status_code == status, response.text
    return strict_loads(response.data)


def refusal(response, status):
    """The detail of a problem document."""
    problem = body_of(response, status)
    if response.request.path.startswith("/v1/"):
        return problem["error"]["message"]
    assert (response.mimetype, problem["status"]) == ("application/problem+json", status)
    return problem["detail"]


def faults(response):
    refusal(response, 422)
    return {fault["field"]: fault["message"] for fault in response.json["errors"]}


def histogram(name, kind="variable"):
    return protocol.Histogram(
        name=name, kind=kind, edges=[0, 1, 2], counts=[3, 1], non_finite=0, sum=3, sum_squares=4
    )


class Installation:
    def __init__(self, home, listeners=(), **settings):
        self.context = Context(Settings(home=home, **settings), [*STATE_LISTENERS, *listeners])
        self.database, self.storage = self.context.database, self.context.storage
        self.app = create_app(self.context)
        self.client = self.app.test_client()

    def close(self):
        self.database.engine.dispose()

    def clear(self):
        with self.database.write() as session:
            for table in reversed(Base.metadata.sorted_tables):
                session.execute(delete(table))

    def get(self, path, **query):
        return body_of(self.client.get(path, query_string=query or None))

    def upload(self, content=TABLE, name="table.csv", **read):
        return self.client.post("/files", data={"file": (io.BytesIO(content), name), **read})

    def post(self, document, files=None, path="/jobs", **options):
        """As `curl -F spec=@job.json -F file=@table.csv` would."""
        files = {"table.csv": TABLE} if files is None else files
        parts = {
            "spec": (io.BytesIO(json.dumps(document).encode()), "job.json"),
            "file": [(io.BytesIO(content), name) for name, content in files.items()],
        }
        return self.app.test_client().post(path, data=parts, **options)

    def submit(self, **sections):
        return body_of(self.post(spec(**sections)), 201)["id"]

    def steer(self, job_id, action):
        return self.client.post(f"/jobs/{job_id}/{action}")

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}")

    def worker(self, worker_id):
        return next(each for each in self.get("/workers")["data"] if each["id"] == worker_id)

    def stored_files(self):
        return sorted(path.name for path in self.storage.path("").rglob("*") if path.is_file())

    def token(self, role, name=None):
        """The headers that carry a new token."""
        with self.database.write() as session:
            secret = tokens.create_token(session, name or role, tokens.Role[role.upper()])
        return {"Authorization": f"Bearer {secret}"}

    def add_worker(self, worker_id="worker_a", resources=ONE_CPU):
        with self.database.write() as session:
            fleet.check_in(session, worker_id, len(resources.devices), resources, LEASE_SECONDS)
        return worker_id

    def claim(self, worker_id="worker_a"):
        self.add_worker(worker_id)
        with self.database.write() as session:
            claim = leases.claim(session, worker_id, FreeResources(1, ["cpu:0"]), LEASE_SECONDS)
        return claim and PlayedAttempt(self, claim.attempt)

    def start(self, **sections):
        job_id, attempt = self.submit(**sections), self.claim()
        assert attempt.job_id == job_id
        return attempt

    def start_fork(self, **sections):
        """Its parent had an accuracy of 0.875, and it has scored 0.5 before its first step."""
        parent = self.start(name="parent")
        parent.save(4, scores={"eval/accuracy": 0.875})
        parent.finish(4)
        child = self.start(init={"job": "parent"}, **sections)
        child.report(PLANNED, protocol.InitialScores(step=0, metrics={"eval/accuracy": 0.5}))
        return child

    def make_legacy(self, job_id):
        with self.database.write() as session:
            session.execute(update(Job).where(Job.id == job_id).values(is_legacy=True))

    def expire(self, job_id):
        with self.database.write() as session:
            session.execute(update(Job).where(Job.id == job_id).values(lease_expires=0))
            leases.take_back_if_expired(session, job_id)


class PlayedAttempt:
    """Reports what a trainer would, and stores it as its supervisor would."""

    def __init__(self, installation, attempt):
        self._context, self._attempt = installation.context, attempt
        self._recorder, self._saves = Recorder(installation.storage), 0
        self._folder = installation.storage.path(attempt_key(*attempt))
        self.job_id, self.number = attempt
        self.url = f"/jobs/{self.job_id}"

    def report(self, *entries):
        with self._context.database.write() as session:
            job = leases.hold(session, self._attempt, LEASE_SECONDS)
            self._recorder.record(session, job, entries)
        metrics = [entry for entry in entries if isinstance(entry, protocol.Metrics)]
        self._context.live.announce(self.job_id, self.number, metrics)

    def train(self, first, losses, **others):
        steps = list(range(first, first + len(losses)))
        self.report(
            protocol.Metrics(steps=steps, values={"loss": losses, **others}),
            protocol.ProgressReport(step=steps[-1], epoch=1, skipped_steps=0, eta_seconds=1),
        )

    def find(self, step, *messages):
        """Of nearly every step being clipped."""
        findings = [
            {"type": "mostly_clipped", "field": "clip.norm", "message": each} for each in messages
        ]
        self.report(
            protocol.ProgressReport(
                step=step,
                epoch=1,
                skipped_steps=0,
                eta_seconds=1,
                clipped_share=0.975,
                findings=findings,
            )
        )

    def save(self, step, best=None, pruned=(), scores=()):
        """`best` is a step and its score."""
        self._saves += 1
        folder = self._folder / f"step-{step}.{self._saves}"
        folder.mkdir(parents=True)
        size = (folder / protocol.WEIGHTS_FILE).write_bytes(b"weights of step %d" % step)
        checkpoint = protocol.CheckpointRef(
            step=step, folder=folder, size=size, metrics={"loss": 1, **dict(scores)}
        )
        self.report(protocol.Saved(checkpoint=checkpoint, best=_best(best), pruned=list(pruned)))

    def rewind(self, step, best=None, rollback=None):
        self.report(
            protocol.Rewound(step=step, best=_best(best), message="Went back.", rollback=rollback)
        )

    def finish(self, step=10, test_metrics=(), reports=()):
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / "export.zip"
        size = path.write_bytes(b"export of step %d" % step)
        export = protocol.ExportFile(step=step, path=path, size=size)
        self.report(
            protocol.Finished(export=export, test_metrics=dict(test_metrics), reports=reports)
        )

    def fail(self, code="diverged", message="The loss is NaN."):
        self.report(protocol.Failed(code=code, message=message))

    def stop(self):
        self.report(protocol.Stopped())


def _best(best):
    return best and protocol.Best(metric="accuracy", step=best[0], value=best[1])


@contextmanager
def database_at(url):
    database = Database(Settings(database_url=url).sqlalchemy_url)
    try:
        yield database
    finally:
        database.engine.dispose()


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "trainop.db"
    with database_at(f"sqlite:///{path}") as database:
        migrate(database)
    return path


@pytest.fixture(scope="session")
def migrated_postgres(postgres):
    url = postgres.new_database()
    with database_at(url) as database:
        migrate(database)
    return url


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture
def install(backend, request, tmp_path):
    """Opens this test's installation, with further settings."""
    home, opened, url = tmp_path / "home", [], None
    home.mkdir()
    if backend == "sqlite":
        shutil.copy(request.getfixturevalue("migrated_sqlite"), home)
    else:
        url = request.getfixturevalue("migrated_postgres")

    def open_installation(**settings):
        opened.append(Installation(home, **{"database_url": url, **settings}))
        return opened[-1]

    if url:
        open_installation().clear()
    yield open_installation
    for installation in opened:
        installation.close()


@pytest.fixture
def site(install):
    return install()
