import os
import shutil
import subprocess
import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from deploy import install
from tests.deploy.container_files import ROOT


def test_the_pins_satisfy_the_extra_and_all_that_tensorflow_asks_of_cuda():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [each for each in requires("tensorflow") if "and-cuda" in each]
    pins = install.pins(install.TARGETS["gpu"])
    assert wanted
    for requirement in map(Requirement, [*wanted, *project["optional-dependencies"]["gpu"]]):
        assert pins[install.name_of(requirement.name)].split("==")[1] in requirement.specifier


@pytest.mark.parametrize(
    ("status", "options", "takes_it"),
    [(0, [], True), (9, [], False), (0, ["GPU=0"], False), (9, ["GPU=1"], True)],
)
def test_make_install_takes_the_extra_where_a_driver_answers(tmp_path, status, options, takes_it):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    command = [shutil.which("make"), "--dry-run", "--always-make", "install", *options]
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert ("constraints-gpu.txt --editable '.[gpu]'" in printed) == takes_it
