"""Installs what one of the Dockerfile's targets needs, apart from Trainop itself.

Run it with the Python of the environment to fill. The packages come from pyproject.toml, and
their versions from constraints.txt and the target's own pins beside this file.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Target:
    own_pins: str | None = None
    left_out: tuple[str, ...] = ()
    """Of the project's dependencies."""
    added: tuple[str, ...] = ()


TARGETS = {
    "api": Target(left_out=("tensorflow", "keras")),
    "cpu": Target(),
    "gpu": Target("constraints-gpu.txt", added=("tensorflow[and-cuda]",)),
    "tpu": Target("constraints-tpu.txt", left_out=("tensorflow",), added=("tensorflow-tpu",)),
    "tpu-pins-on-cpu": Target("constraints-tpu.txt"),
}


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def requirements(target: Target) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [each for each in project["dependencies"] if name_of(each) not in target.left_out]


def pins(target: Target) -> dict[str, str]:
    """By package. pip cannot let one constraints file overrule another."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    if target.own_pins:
        lines += (ROOT / "deploy" / target.own_pins).read_text().splitlines()
    return {name_of(line): line for line in lines if name_of(line)}


def install(target: Target, also: list[str]) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as constraints:
        constraints.write("\n".join(pins(target).values()))
        constraints.flush()
        command = ["install", "--compile", "--constraint", constraints.name]
        _pip(*command, *requirements(target), *also)
        if target.added:
            _pip(*command, *target.added)


def _pip(*arguments: str) -> None:
    if status := subprocess.call([sys.executable, "-m", "pip", *arguments]):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("also", nargs="*", help="further packages, held to the same pins")
    options = parser.parse_args()
    install(TARGETS[options.target], options.also)


if __name__ == "__main__":
    main()
