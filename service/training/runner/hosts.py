"""The chief's commands, which keep the other hosts of a job in step with its loop."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, Self

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.networks.network import refresh_copies
from service.protocol import Record
from service.specs.gradients import Clip
from service.training.distribution.channel import Channel
from service.training.model.trainable import TrainableModel
from service.training.runner.blocks import BlockRunner
from service.training.step.floats import Gradients
from service.training.step.train_op import StepResult

BUCKET_BYTES = 2**26


class Command(Record):
    """`take_state` is followed by the bytes of the variables."""

    kind: Literal["run", "differentiate", "return_to", "take_state", "end"]
    step: int = 0
    rates: list[float] = []
    clip: Clip = Clip()


class _Host(BlockRunner):
    def connect(self, channel: Channel, model: TrainableModel) -> Self:
        self._channel, self._model = channel, model
        return self

    def _buckets(self) -> list[list[tf.Variable]]:
        """All variables, in groups whose copies take little memory."""
        buckets, filled = defaultdict[int, list[tf.Variable]](list), 0
        for part in (self._model.tensors, self.op.state, self.op.average.values):
            for variable in part.values():
                buckets[filled // BUCKET_BYTES].append(variable)
                filled += variable.shape.num_elements() * variable.dtype.size
        return list(buckets.values())


class Chief(_Host):
    """Has the other hosts do whatever it does."""

    _is_in_sync = True

    def run(self, first: int, rates: NDArray[np.float32], clip: Clip) -> StepResult:
        with self._commanding(Command(kind="run", step=first, rates=rates.tolist(), clip=clip)):
            return super().run(first, rates, clip)

    def gradients(self, step: int) -> Gradients:
        with self._commanding(Command(kind="differentiate", step=step)):
            return super().gradients(step)

    def return_to(self, step: int) -> None:
        # Hosts make their variables together.
        with self._commanding(Command(kind="return_to", step=step)):
            super().return_to(step)

    def share_state(self) -> None:
        with self._commanding(Command(kind="take_state")):
            for bucket in self._buckets():
                self._channel.broadcast(b"".join(each.numpy().tobytes() for each in bucket))

    def close(self) -> None:
        """By now, a lost host can do no harm."""
        super().close()
        if self._is_in_sync:
            with suppress(tf.errors.OpError), self._commanding(Command(kind="end")):
                self._channel.broadcast(b"")

    @contextmanager
    def _commanding(self, command: Command) -> Iterator[None]:
        # After an error the others are still within this command, and would hear no other.
        self._is_in_sync = False
        self._channel.broadcast(command.model_dump_json().encode())
        yield
        self._is_in_sync = True


class Follower(_Host):
    def follow(self) -> None:
        while True:
            command = Command.model_validate_json(self._channel.broadcast(None))
            match command.kind:
                case "run":
                    self.run(command.step, np.array(command.rates, np.float32), command.clip)
                case "differentiate":
                    self.gradients(command.step)
                case "return_to":
                    self.return_to(command.step)
                case "take_state":
                    self._take_state()
                case "end":
                    # No host leaves before all have heard this command.
                    with suppress(tf.errors.OpError):
                        self._channel.broadcast(None)
                    return

    def _take_state(self) -> None:
        for bucket in self._buckets():
            data, offset = self._channel.broadcast(None), 0
            for variable in bucket:
                dtype, size = variable.dtype.as_numpy_dtype, variable.shape.num_elements()
                values = np.frombuffer(data, dtype, size, offset)
                variable.assign(values.reshape(variable.shape))
                offset += values.nbytes
        refresh_copies(self._model.network.root)
