"""Measures Trainop beside other tools, and against itself as it grows. Run it on idle cores.

    make bench DATA=FOLDER [ONLY="mlp start"]

The folder holds banking77/{train,test}.csv, tinyshakespeare.txt, winequality-red.csv,
telco-churn.csv, coffee-chat/train.jsonl and clothing/train.zip. The models are downloaded from the
Hugging Face Hub.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import (
    endurance,
    growth,
    language,
    pictures,
    predictions,
    server,
    short_jobs,
    tables,
    training,
)
from benchmarks.speed.turns import Bench

GROUPS = training.GROUPS | endurance.GROUPS | server.GROUPS | growth.GROUPS | predictions.GROUPS
GROUPS |= short_jobs.GROUPS | language.GROUPS | pictures.GROUPS | tables.GROUPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"by default all: {', '.join(GROUPS)}")
    parser.add_argument("--data", type=Path, help="without it, what needs its files is left out")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"))
    parser.add_argument("--rounds", type=int, default=5)
    options, misses = parser.parse_args(), 0
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"unknown: {', '.join(unknown)}; there are {', '.join(GROUPS)}")
    for name in options.groups or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), options.peers.absolute(), options.data, options.rounds)
            for finding in GROUPS[name](bench):
                print(f"{name}: {finding}", flush=True)
                misses += not getattr(finding, "holds", True)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
