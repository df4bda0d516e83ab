"""The API over HTTP, as tests and benchmarks use it."""

import io
import json
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
from safetensors.numpy import load

from tests.support.servers import wait_for

FINISHED = ("succeeded", "failed", "cancelled")


class Client:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, timeout=600, trust_env=False)

    def get(self, path, **params):
        return _checked(self.http.get(path, params=params)).json()

    def post(self, path, **options):
        return _checked(self.http.post(path, **options)).json()

    def send(self, path, spec, *files):
        """`spec` is a dict or the path of a spec file."""
        text = spec.read_bytes() if isinstance(spec, Path) else json.dumps(spec)
        with ExitStack() as opened:
            parts = [("file", (file.name, opened.enter_context(file.open("rb")))) for file in files]
            return self.http.post(path, files=[("spec", ("job.yaml", text)), *parts])

    def submit(self, spec, *files):
        return _checked(self.send("/jobs", spec, *files)).json()["id"]

    def plan(self, spec, *files):
        return _checked(self.send("/jobs/plan", spec, *files)).json()

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}")

    def wait_until(self, job_id, condition, seconds=180):
        """Returns the job once `condition` holds for it; fails if it ends first."""

        def matching():
            job = self.job(job_id)
            if condition(job):
                return job
            assert job["state"] not in FINISHED, (job["state"], job["error"], self.log(job_id))
            return None

        # Twenty requests a second would take a tenth of a core from the job.
        return wait_for(matching, f"job {job_id}", seconds, interval=0.2)

    def wait(self, job_id, state="succeeded", seconds=180):
        return self.wait_until(job_id, lambda job: job["state"] == state, seconds)

    def wait_for_sweep(self, sweep_id, seconds=600):
        def succeeded():
            sweep = self.get(f"/sweeps/{sweep_id}")
            assert sweep["state"] not in ("failed", "cancelled"), sweep["error"]
            return sweep["state"] == "succeeded" and sweep

        return wait_for(succeeded, f"sweep {sweep_id}", seconds, interval=0.2)

    def log(self, job_id):
        return _checked(self.http.get(f"/jobs/{job_id}/logs")).text

    def series(self, job_id, **params):
        return self.get(f"/jobs/{job_id}/metrics", max_points=10**9, **params)["series"]

    def events(self, job_id, kind):
        return self.get(f"/jobs/{job_id}/events", type=kind, limit=1000)["data"]

    def weights(self, job_id, step="latest"):
        return load(_checked(self.http.get(f"/jobs/{job_id}/checkpoints/{step}/weights")).content)

    def unpack_export(self, job_id, folder, **params):
        """Returns the SavedModel's folder."""
        archive = _checked(self.http.get(f"/jobs/{job_id}/export", params=params)).content
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        return folder / "saved_model" / "1"


def _checked(response):
    assert response.is_success, (response.status_code, response.text)
    return response
