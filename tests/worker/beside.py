"""A real worker with played trainers, beside an installation in the test's own process."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import wait_for

NEVER = 86_400
LIMIT_SECONDS = 60


@contextmanager
def worker_beside(site, *options, **settings):
    named = {f"TRAINOP_{name.upper()}": str(value) for name, value in settings.items()}
    environment = os.environ | named | {"TRAINOP_HOME": str(site.context.settings.home)}
    command = [sys.executable, "-m", "tests.worker.without_tensorflow", *options]
    with subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[2]) as worker:
        try:
            wait_for(lambda: site.get("/workers")["data"], "the worker")
            yield
            worker.terminate()
            assert worker.wait(LIMIT_SECONDS) == 0
        finally:
            worker.kill()
