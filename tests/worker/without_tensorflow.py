"""`trainop worker`, real but for its trainers, which answer at once and never load TensorFlow."""

import sys
import time

from service import protocol
from service.cli import main
from service.devices import cpu
from service.worker import warm_pool
from tests.support.installation import PLANNED


class PlayedTrainer:
    """A job saves one checkpoint, and then runs until it is stopped."""

    is_alive = True

    def __init__(self, takes_tpu, server):
        self._entries = []

    def send(self, message):
        match message:
            case protocol.Train(folder=folder, inputs=inputs):
                self._entries += [protocol.Short()] * (inputs.spec.name == "short")
                (folder := folder / "step-1.1").mkdir(parents=True)
                size = (folder / protocol.WEIGHTS_FILE).write_bytes(b"weights")
                saved = protocol.CheckpointRef(step=1, folder=folder, size=size, metrics={})
                self._entries += [PLANNED, protocol.Saved(checkpoint=saved, best=None, pruned=[])]
            case protocol.Plan():
                self._entries.append(PLANNED)
            case protocol.Export(folder=folder):
                folder.mkdir(parents=True)
                size = (path := folder / "export.zip").write_bytes(b"export")
                export = protocol.ExportFile(step=1, path=path, size=size)
                self._entries.append(protocol.Finished(export=export))
            case protocol.Stop():
                self._entries.append(protocol.Stopped())

    def take_entries(self):
        entries, self._entries = self._entries, []
        return entries

    def wait(self, seconds):
        time.sleep(seconds)

    def wake(self, cause):
        pass

    def end(self):
        pass


if __name__ == "__main__":
    warm_pool.TrainerProcess, warm_pool.can_fork = PlayedTrainer, lambda: False
    cpu.usable_cores = lambda: 3
    main(["worker", "--devices=cpu", *sys.argv[1:]])
