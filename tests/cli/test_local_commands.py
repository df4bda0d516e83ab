"""The commands that work on an installation itself, and not through its API."""

import pytest
from sqlalchemy import make_url

from service.cli.installation import database_name
from service.cli.stack import url_of


def test_the_commands_name_the_database_that_they_work_on(run, site, monkeypatch):
    home = site.context.settings.home
    monkeypatch.setenv("TRAINOP_HOME", str(home))
    monkeypatch.setattr("service.logs.start_logging", lambda _: None)
    assert run("migrate").stderr == ""
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    created, listed = run("token", "create", "ada", "--role", "read"), run("token", "list")
    (secret,) = created.stdout.split()
    assert (
        site.client.get("/jobs", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    )
    assert listed.stdout.startswith("ada\tread")
    for result in (created, listed, run("token", "revoke", "ada"), run("migrate")):
        assert result.stderr == f"Using the database {home / 'trainop.db'}\n"


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("postgresql://ada:secret@db:5432/jobs", "postgresql://ada:***@db:5432/jobs"),
        ("postgresql://ada@db/jobs?password=secret&sslpassword=secret", "postgresql://ada@db/jobs"),
    ],
)
def test_a_database_is_named_without_its_password(url, name):
    assert database_name(make_url(url)) == name


def test_up_gives_an_address_that_it_listens_on():
    assert {url_of(host, 80) for host in ("127.0.0.1", "0.0.0.0", "::")} == {"http://localhost:80"}
    assert url_of("127.0.0.2", 80) == "http://127.0.0.2:80"
    assert url_of("::1", 80) == "http://[::1]:80"
