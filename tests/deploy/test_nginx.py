"""The block of docs/deploy.md, and a bare `proxy_pass`, on a real nginx before a real API."""

import hashlib
import os
import re
import ssl
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import requests
from sqlalchemy import delete

from service.jobs.requests import EXPORT_SECONDS
from service.models import Token
from service.models.migrate import migrate
from tests.docs.pages import ROOT, fenced
from tests.support.installation import Installation
from tests.support.servers import find_program, free_port, nginx, self_signed
from tests.support.stack import Stack

(BLOCK,) = (text for language, _, text in fenced(ROOT / "docs/deploy.md") if language == "nginx")
# Stands in for nginx's default of 60 seconds, which a server block has to override in the same way.
DEFAULT_TIMEOUT_SECONDS = 0.3
LARGE = b"a,b\n" + b"".join(
    b"%d,%s\n" % (row, os.urandom(500).hex().encode()) for row in range(3000)
)


def replaced(text, replacements):
    for old, new in replacements.items():
        assert text.count(old) == 1, old
        text = text.replace(old, str(new))
    return text


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    find_program("nginx", "nginx")
    certificate, key = self_signed(folder)
    with ExitStack() as running:
        stack = running.enter_context(Stack(folder / "home"))
        running.callback((site := Installation(stack.home)).close)
        migrate(site.database)
        stack.api()
        api, ports = f"http://127.0.0.1:{stack.port}", [free_port() for _ in range(4)]
        own = {
            "listen 443": f"listen 127.0.0.1:{ports[0]}",
            "/etc/ssl/trainop/certificate.pem": certificate,
            "/etc/ssl/trainop/key.pem": key,
            "http://127.0.0.1:8700": api,
        }
        default = f"proxy_read_timeout {DEFAULT_TIMEOUT_SECONDS * 1000:.0f}ms;"
        # Said outright, so that these are the same on any version of nginx.
        others = [
            "proxy_http_version 1.0; proxy_set_header Connection close; proxy_read_timeout 60s;",
            "proxy_http_version 1.1; proxy_read_timeout 60s;",
            "",
        ]
        http = default + replaced(BLOCK, own)
        for port, options in zip(ports[1:], others, strict=True):
            location = f"location / {{ proxy_pass {api}; {options} }}"
            http += f"server {{ listen 127.0.0.1:{port}; {location} }}"
        running.enter_context(nginx(folder, http, ports[0]))
        trust = ssl.create_default_context(cafile=certificate)
        urls = [f"https://127.0.0.1:{ports[0]}", *(f"http://127.0.0.1:{p}" for p in ports[1:])]
        documented, bare, bare_in_http_1_1, impatient = (
            running.enter_context(httpx.Client(base_url=url, verify=trust, timeout=60))
            for url in urls
        )
        yield SimpleNamespace(
            api=api,
            site=site,
            documented=documented,
            bare=bare,
            bare_in_http_1_1=bare_in_http_1_1,
            impatient=impatient,
        )


@pytest.fixture
def job(servers):
    return servers.site.submit()


@pytest.fixture
def token(servers, job):
    yield servers.site.token("admin")
    with servers.site.database.write() as session:
        session.execute(delete(Token))


def test_without_tokens_a_proxys_visitors_are_refused_as_the_page_says(servers):
    for proxy, sign in ((servers.documented, "X-Forwarded-For"), (servers.bare, "HTTP/1.0")):
        for method in ("GET", "POST"):
            refused = proxy.request(method, "/jobs", headers={"Host": "localhost"})
            assert refused.status_code == 403
            assert re.search(f"{sign}.*trainop token create", refused.json()["detail"])
        assert proxy.get("/healthz").status_code == 200
    assert servers.bare_in_http_1_1.get("/jobs").status_code == 200


def test_without_tokens_local_clients_are_served(servers):
    url = f"{servers.api}/jobs"
    with urllib.request.urlopen(url) as reply:
        assert reply.status == requests.get(url).status_code == httpx.get(url).status_code == 200
    for options in ([], ["--http1.0"], ["--header", "Connection: close"]):
        subprocess.run(["curl", "--fail", *options, url], check=True, capture_output=True)


def test_a_token_is_needed_and_is_enough(servers, token):
    for proxy in (servers.documented, servers.bare, servers.bare_in_http_1_1):
        assert proxy.get("/jobs").status_code == 401
        assert proxy.get("/jobs", headers=token).status_code == 200


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_upload_arrives_whole(servers, token, is_chunked):
    form = httpx.Request("POST", servers.api, files={"file": ("large.csv", LARGE)})
    headers = token | {"Content-Type": form.headers["Content-Type"]}
    content = iter([form.read()]) if is_chunked else form.read()
    stored = servers.documented.post("/files", content=content, headers=headers)
    assert stored.status_code == 201, stored.text
    assert stored.json()["sha256"] == hashlib.sha256(LARGE).hexdigest()
    assert servers.bare.post("/files", content=form.read(), headers=headers).status_code == 413


def test_a_streams_messages_arrive_while_it_is_open(servers, job, token):
    with servers.documented.stream("GET", f"/jobs/{job}/stream", headers=token) as stream:
        lines = stream.iter_lines()
        assert any('"queued"' in line for line in lines)
        servers.documented.post(f"/jobs/{job}/cancel", headers=token).raise_for_status()
        assert '"cancelled"' in "".join(lines)


def test_a_silent_request_outlasts_nginxs_default(servers, job, token):
    def follow(proxy):
        return proxy.get(f"/jobs/{job}/logs?follow=true", headers=token).raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        followed = pool.submit(follow, servers.documented)
        try:
            with pytest.raises(httpx.HTTPError):
                follow(servers.impatient)
            time.sleep(DEFAULT_TIMEOUT_SECONDS)
            assert not followed.done()
        finally:
            servers.documented.post(f"/jobs/{job}/cancel", headers=token)
        assert followed.result().status_code == 200
    assert int(re.search(r"proxy_read_timeout (\d+)d;", BLOCK)[1]) * 86_400 > EXPORT_SECONDS
