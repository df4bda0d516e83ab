"""Someone who types a page's examples, in a folder of their own, against a running service."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from unittest import mock

from sqlalchemy import delete

from service.auth import tokens
from service.models import Token
from tests.docs.pages import ROOT
from tests.support.installation import Installation
from tests.support.pictures import photos, write_folder, write_vision_model
from tests.support.servers import find_program
from tests.support.tiny_decoders import write_chats
from trainop import Client, Conflict, load_spec

COMMAND_SECONDS = 300
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Nothing else is on the path, so a new kind of line fails before it can touch this machine.
TOOLS = (
    "awk",
    "cat",
    "cp",
    "cut",
    "grep",
    "head",
    "ls",
    "mkdir",
    "sed",
    "sort",
    "tail",
    "unzip",
)
ADDRESS = re.compile(
    r"(https?://)?(localhost|127\.0\.0\.1):8700|https?://[\w.-]*\bexample(\.com|\.org)?\b(:\d+)?"
)
HOST = re.compile(r"\b(?:https?|s3|gs|rediss?|postgresql)://[\w.:@\[\]-]*[\w\]]")
JOB = re.compile(r"\bJOB_ID\b|\$JOB\b|\$\{JOB\}")
# What a job must have been through for a command to be possible. Others get one that succeeded.
NEEDS = {
    r"\bresume\b": ["pause"],
    r"\bdelete\b|DELETE": ["cancel"],
    r"\b(pause|cancel|adjust)\b|PATCH": [],
}


class Service:
    """The stack, and a job on it that has succeeded."""

    def __init__(self, stack, table, chat_model):
        self.chat_model = chat_model.as_uri()
        self.vision_model = write_vision_model(chat_model / "resnet", "resnet").as_uri()
        self.stack, self.table, self.url = stack, table, stack.client.url
        self.inside, self.spec = (
            Installation(stack.home),
            load_spec(ROOT / "examples/penguins.yaml"),
        )
        with self.client() as client:
            self.spec["data"]["train"] = client.upload(table).id
            self.job_id = client.wait(client.submit(self.spec), timeout=COMMAND_SECONDS).id

    def client(self):
        """With every right, also where a page has created a token."""
        with self.inside.database.write() as session:
            is_locked, name = session.scalar(tokens.ANY_TOKEN), uuid.uuid4().hex
            secret = tokens.create_token(session, name, tokens.Role.ADMIN) if is_locked else ""
        return Client(self.url, secret)

    def job_for(self, command):
        for pattern, actions in NEEDS.items():
            if re.search(pattern, command.partition(" #")[0]):
                with self.client() as client:
                    job = client.submit(self.spec | {"resources": {"pool": "without-workers"}})
                    for action in actions:
                        getattr(client, action)(job)
                return job.id
        return self.job_id

    def cancel_jobs(self):
        with self.client() as client:
            for job in client.jobs(state=["queued", "running", "pausing", "paused"]):
                # It may finish first.
                with contextlib.suppress(Conflict):
                    client.cancel(job, wait=False)

    def forget_tokens(self):
        with self.inside.database.write() as session:
            session.execute(delete(Token))


class Reader:
    def __init__(self, service, folder):
        self._service, self._folder, self._names = service, folder / "work", {}
        self._state, self._bash = folder / "environment", find_program("bash", "bash")
        self._spare_table = shutil.copyfile(service.table, folder / "spare.csv")
        self._lay_out_files()
        self._environment = service.stack.environment | {
            "PATH": str(self._lay_out_programs()),
            "HOME": str(self._folder),
            "TRAINOP_URL": service.url,
            "TRAINOP_TOKEN": "",
        }

    def run(self, example):
        text = self._filled_in(example.text)
        other_hosts = set(HOST.findall(text)) - {self._service.url}
        assert not other_hosts, f"it would contact {other_hosts}"
        (self._run_python if example.is_python else self._run_shell)(text)

    def end_block(self):
        """Jobs that the page has kept no id of would only hold up those that it waits for."""
        holds_ids = any(value.startswith("job_") for value in self._environment.values())
        if not (holds_ids or self._names):
            self._service.cancel_jobs()

    def _run_python(self, text):
        with contextlib.chdir(self._folder), mock.patch.dict(os.environ, self._environment):
            exec(compile(text, "the example", "exec"), self._names)

    def _run_shell(self, text):
        """Variables and the current folder carry over to the next command."""
        env = find_program("env", "coreutils")
        script = f"set -aeuo pipefail\n{text}\n[ $? = 0 ] || exit 1\n{env} -0 > '{self._state}'"
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        options |= {"stderr": subprocess.STDOUT, "errors": "replace", "start_new_session": True}
        with subprocess.Popen(
            [self._bash, "-c", script], cwd=self._folder, env=self._environment, **options
        ) as shell:
            try:
                output = shell.communicate(timeout=COMMAND_SECONDS)[0]
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        assert shell.returncode == 0, f"exit status {shell.returncode}:\n{output[-2000:]}"
        variables = self._state.read_text().split("\0")[:-1]
        self._environment = dict(each.split("=", 1) for each in variables)
        self._folder = self._folder / self._environment["PWD"]

    def _filled_in(self, text):
        service = self._service
        text = ADDRESS.sub(service.url, text).replace(CHAT_MODEL, service.chat_model)
        if JOB.search(text):
            job_id, is_set = service.job_for(text), "JOB" in self._environment
            text = JOB.sub(lambda name: name[0] if is_set and "$" in name[0] else job_id, text)
        text = text.replace("RECEIVER_URL", f"{service.url}/receiver")
        if "WORKER_ID" in text:
            # Not the real one, which the other pages need undrained.
            text = text.replace("WORKER_ID", service.inside.add_worker())
        if "FILE_ID" in text:
            with service.client() as client:
                text = text.replace("FILE_ID", client.upload(self._spare_table).id)
        return text

    def _lay_out_files(self):
        """What the pages take for granted: a checkout after `make demo`, a spec and its table."""
        folder, table = self._folder, self._service.table
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / ".trainop").mkdir()
        for name in ("train.csv", ".trainop/penguins.csv"):
            shutil.copyfile(table, folder / name)
        spec = (ROOT / "examples" / "penguins.yaml").read_text()
        (folder / ".trainop/penguins.yaml").write_text(spec)
        (folder / "job.yaml").write_text(spec.replace("penguins.csv", "train.csv"))
        chat = (ROOT / "examples" / "chat.yaml").read_text()
        (folder / "chat.yaml").write_text(chat.replace(CHAT_MODEL, self._service.chat_model))
        write_chats(folder / "chats.jsonl")
        pictures = {name.replace("red", "hat"): content for name, content in photos().items()}
        write_folder(folder / "photos", pictures)
        job = {"name": "photos", "task": "classification", "data": {"train": "photos"}}
        job |= {"model": {"type": "pretrained", "name": self._service.vision_model}}
        (folder / "photos.yaml").write_text(json.dumps(job | {"train": {"steps": 2}}))

    def _lay_out_programs(self):
        programs, port = self._folder / ".venv" / "bin", self._service.stack.port
        programs.mkdir(parents=True)
        commands = {name: found for name in TOOLS if (found := shutil.which(name))}
        commands |= {
            "python": f"'{sys.executable}'",
            "trainop": f"'{sys.executable}' -m trainop",
            # An HTTP error fails the line, and no line reaches anything but the service.
            "curl": f"{find_program('curl', 'curl')} -q --fail --no-progress-meter "
            f"--noproxy '*' --connect-to ::127.0.0.1:{port}",
        }
        for name, command in commands.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (programs / name).chmod(0o755)
        return programs
