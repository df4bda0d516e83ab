import httpx
import psycopg
import pytest
import redis

from tests.deploy.container_files import ADDED, CENTRAL, example_variables, services
from tests.deploy.local_containers import Host
from tests.support.client import Client

PASSWORDS = {"POSTGRES_PASSWORD": "0f3a9c51e7b2", "REDIS_PASSWORD": "77d1be04a6c8"}


@pytest.fixture(scope="module")
def central(tmp_path_factory):
    variables = example_variables(CENTRAL) | PASSWORDS
    with Host(tmp_path_factory.mktemp("hosts") / "central", services(CENTRAL, variables)) as host:
        host.up("api")
        host.wait_until_healthy("api")
        yield host


@pytest.fixture(scope="module")
def client(central):
    status, token = central.run("api", "trainop", "token", "create", "ops", "--role", "admin")
    assert status == 0, token
    client = Client(f"http://127.0.0.1:{central.ports['api']}")
    client.http.headers["Authorization"] = f"Bearer {token.strip()}"
    return client


def test_no_server_serves_without_its_secret(central, client):
    assert httpx.get(f"{client.url}/jobs", trust_env=False).status_code == 401
    assert client.get("/readyz")["redis"] is True
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://127.0.0.1:{central.ports['redis']}").ping()
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(f"postgresql://trainop:wrong@127.0.0.1:{central.ports['postgres']}")


def test_the_central_worker_and_an_added_one_each_finish_a_job(central, client, penguins, tmp_path):
    urls = central.services["api"]["environment"]
    variables = example_variables(ADDED) | {
        "TRAINOP_DATABASE_URL": urls["TRAINOP_DATABASE_URL"],
        "TRAINOP_REDIS_URL": urls["TRAINOP_REDIS_URL"],
        "TRAINOP_STORAGE_URL": str(central.folder / "storage"),
        "WORKER_POOL": "added",
    }
    spec = {
        "task": "classification",
        "model": {"type": "mlp", "hidden": [8]},
        "data": {"train": penguins.name, "target": "species"},
        "train": {"steps": 5},
    }
    jobs = [client.submit(spec | {"resources": {"pool": p}}, penguins) for p in (None, "added")]
    assert not central.is_healthy("worker")

    with Host(tmp_path / "added", services(ADDED, variables), central.ports) as added:
        central.up("worker")
        added.up("worker")
        central.wait_until_healthy("worker")
        workers = [client.wait(job)["hosts"][0]["worker"] for job in jobs]
        assert len(set(workers)) == 2
        assert client.weights(jobs[1]).keys() == client.weights(jobs[0]).keys()
        assert central.stop("worker") == 0
        assert added.is_healthy("worker")

    assert not added.is_healthy("worker")
    logs = "".join(central.log(name) for name in ("migrate", "api", "worker")) + added.log("worker")
    assert not [password for password in PASSWORDS.values() if password in logs]
