import pytest

import trainop
from tests.support import disks
from tests.support.faults import LEASE_SECONDS, STEPS, Result, gated_spec
from tests.support.gates import Gates
from tests.support.servers import Postgres, Redis
from tests.support.stack import Stack

SECRETS = {"AWS_SECRET_ACCESS_KEY": "s3cr3t", "WAREHOUSE": "postgresql://me:s3cr3t@localhost/db"}


@pytest.fixture(scope="session")
def gates(tmp_path_factory):
    return Gates(tmp_path_factory.mktemp("gates"))


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def small_disk(tmp_path_factory):
    """A folder with 48 MiB of its own, where this user may mount one."""
    with disks.small_disk(tmp_path_factory.mktemp("disk")) as folder:
        yield folder


@pytest.fixture(scope="session")
def shared_stack(small_disk, gates, data_root):
    """For every test that harms only trainers, and so leaves the API and the worker running."""
    with Stack(small_disk, gates.environment | SECRETS, data_roots=data_root) as stack:
        stack.up("--slots", 2)
        yield stack


@pytest.fixture(scope="session")
def undisturbed(shared_stack, penguins):
    client = shared_stack.client
    job_id = client.submit(gated_spec("undisturbed"), penguins)
    assert client.wait(job_id)["attempt"] == 1
    result = Result.of(client, job_id)
    assert result.history["loss"]["steps"] == list(range(1, STEPS + 1))
    return result


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture
def database():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def stack(tmp_path, gates, redis, database):
    """Over servers of its own, which the test may stop. Nothing is started yet."""
    settings = {"redis_url": redis.url, "database_url": database.new_database()}
    with Stack(tmp_path, gates.environment, lease_seconds=LEASE_SECONDS, **settings) as stack:
        stack.run("migrate")
        yield stack


@pytest.fixture(scope="module")
def client(shared_stack):
    with trainop.Client(shared_stack.client.url) as opened:
        yield opened
