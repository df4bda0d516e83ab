"""Starting a new interpreter that imports TensorFlow."""

import os
import subprocess
import sys

from service.worker.environment import trainer_environment


def spawn(
    *arguments: str, pipes: tuple[int, ...], output: int, takes_tpu: bool = False
) -> subprocess.Popen[bytes]:
    """It dies with the thread that calls this."""
    # -P: a folder named `service` in the working directory must not stand in for ours.
    module = [sys.executable, "-P", "-m", "service.training"]
    return subprocess.Popen(
        [*module, *arguments, *map(str, pipes), str(os.getpid())],
        pass_fds=pipes,
        env=trainer_environment(os.environ, takes_tpu),
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        # Ctrl-C is for the worker, which has the trainer checkpoint first.
        process_group=0,
    )
