"""What `make install` asks of uv, in a copy of the Makefile whose .venv installs nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.deploy.container_files import ROOT

MIRROR = "https://ada:pa$$#word@mirror.invalid/simple"
PIP_CONF = f"[global]\nindex-url = {MIRROR}\nextra-index-url = https://extra.invalid\n"
PROGRAMS = {
    "python": f'[ "$3" = install ] || exec "{sys.executable}" "$@"',
    "uv": 'echo "$UV_DEFAULT_INDEX" > index',
}


@pytest.mark.parametrize(
    ("variables", "index"),
    [
        ({}, MIRROR),
        ({"PIP_INDEX_URL": "https://pip.invalid"}, "https://pip.invalid"),
        ({"UV_DEFAULT_INDEX": "https://uv.invalid"}, "https://uv.invalid"),
    ],
    ids=["pip's file", "pip's variable", "uv's variable"],
)
def test_uv_gets_the_index_that_the_user_has_set(tmp_path, variables, index):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    for name, script in PROGRAMS.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    (tmp_path / "pip.conf").write_text(PIP_CONF)
    environment = {"PATH": os.defpath, "PIP_CONFIG_FILE": "pip.conf"} | variables
    command = [shutil.which("make"), "install", "GPU=0", f"PYTHON={sys.executable}"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert (tmp_path / "index").read_text() == f"{index}\n"
    assert index not in printed
