"""With this folder on PYTHONPATH, a worker's trainers only report: they train nothing.

They use the real link and messages, with blocks of 128 steps and a trainer's six metrics. A job's
labels may set `steps_per_second`, and the step of a `spike` in the loss.
"""

import os
import socket
import sys
import time

BLOCK_STEPS = 128
SPIKE = 1000.0


def report(link, order) -> None:
    import numpy as np

    from service import protocol

    labels, total = order.inputs.spec.labels, order.inputs.spec.train.steps
    pace, spike = float(labels.get("steps_per_second", "inf")), int(labels.get("spike", 0))
    block, dice = int(min(BLOCK_STEPS, pace / 10)), np.random.default_rng(0)
    link.wait_for_permit()
    began = time.monotonic()
    for first in range(1, total + 1, block):
        steps = np.arange(first, min(first + block, total + 1))
        last, noise = int(steps[-1]), dice.random((3, len(steps)), np.float32)
        columns = {
            "loss": np.where(steps == spike, SPIKE, noise[0]),
            "learning_rate": (1e-3 * (1 - steps / total)).astype(np.float32),
            "grad_norm": noise[1],
            "grad_scale": noise[2],
            "has_nan_or_inf": np.zeros(len(steps)),
            "skipped": np.zeros(len(steps)),
        }
        values = {name: column.tolist() for name, column in columns.items()}
        link.send(protocol.Metrics(steps=steps.tolist(), values=values))
        link.send(protocol.ProgressReport(step=last, epoch=1, skipped_steps=0, eta_seconds=None))
        if last // pace > (first - 1) // pace:
            link.send(protocol.Event(type="epoch", step=last, message="A second has passed."))
        if link.stop_requested:
            return link.send(protocol.Stopped())
        if (early := began + last / pace - time.monotonic()) > 0:
            time.sleep(early)
    order.folder.mkdir(parents=True, exist_ok=True)
    (export := order.folder / "export.zip").touch()
    return link.send(protocol.Finished(export=protocol.ExportFile(step=total, path=export, size=0)))


if "service.training" in sys.orig_argv:
    from service.training.forking import serve_forks
    from service.training.link import Link

    orders, reports = serve_forks(socket.socket(fileno=int(sys.orig_argv[-2])))
    pipe = Link(os.fdopen(orders, "rb"), os.fdopen(reports, "wb"))
    report(pipe, pipe.next_command())
    os._exit(0)
