"""Running many steps in one call into TensorFlow, so that a fast model pays no Python for each."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.data.order import BatchOrder
from service.inputs.input import Batch
from service.job_spec.spec import JobSpec
from service.specs.gradients import Clip
from service.training.distribution.replicas import DataParallel, Replicas
from service.training.model.snapshot import preserved
from service.training.model.trainable import TrainableModel
from service.training.runner.feeds import BatchSpec, training_feed
from service.training.runner.read_ahead import ReadAhead
from service.training.runner.stopwatch import Stopwatch
from service.training.runner.weight_norms import Norms, WeightNorms
from service.training.step.clipping import Form
from service.training.step.floats import Gradients
from service.training.step.train_op import StepResult, TrainOp
from service.training.step.xla import with_xla

SCALARS = StepResult._fields.index("grad_norms")
INTEGER = tf.TensorSpec([], tf.int32)
# So that a job shows its first losses, or its first fault, before it pauses to compile.
STEPS_BEFORE_XLA = 100
# Up to this size, norms in every block cost less than more calls in the blocks that need them.
MAX_PARAMETERS_MEASURED_IN_CALL = 1_000_000


class BlockRunner:
    """A step runs through the same program wherever its block starts, so blocks change no bits."""

    def __init__(
        self, spec: JobSpec, model: TrainableModel, order: BatchOrder, replicas: Replicas, xla: bool
    ) -> None:
        with replicas.scope():
            self.op = TrainOp(spec, model, replicas, xla)
        self.uses_xla, self.busy = xla, Stopwatch()
        self._order, self._replicas = order, replicas
        self._feed = training_feed(spec.train, model, order.examples, replicas, xla)
        on_cpu = replicas.kind == "cpu"
        self._compiles_steps = xla and not isinstance(replicas, DataParallel)
        # A loop that XLA compiles takes one shape, and an accelerator's block of texts has several.
        self._compiles_blocks = self._compiles_steps and (on_cpu or not model.fillers)
        is_our_choice = spec.train.compile == "auto" and on_cpu
        self._plain_steps = STEPS_BEFORE_XLA if self._compiles_blocks and is_our_choice else 0
        self._ahead = ReadAhead(order, self._feed, padded=self._compiles_blocks, on_cpu=on_cpu)
        self._capacity = self._ahead.capacity
        self._norms = WeightNorms(model)
        is_small = (
            sum(each.row.parameters for each in model.weights) <= MAX_PARAMETERS_MEASURED_IN_CALL
        )
        self._can_measure_in_call = (
            is_small and self._capacity > 1 and not isinstance(replicas, DataParallel)
        )
        self._block_call = cache(self._new_block_call)
        self._gradients_call = cache(self._new_gradients_call)
        self._thaw_steps, self._thaws = model.thaw_steps, 0

    def longest_from(self, first: int) -> int:
        most = self._ahead.longest_from(first)
        return min(most, self._plain_steps - first + 1) if first <= self._plain_steps else most

    def run(self, first: int, rates: NDArray[np.float32], clip: Clip) -> StepResult:
        """No variable may thaw after the first of these steps."""
        return self._call(first, rates, clip)[0]

    def run_and_measure(
        self, first: int, rates: NDArray[np.float32], clip: Clip
    ) -> tuple[StepResult, Norms]:
        """Also gives the norms of the last step."""
        if self._measures_in_call(first):
            results, measured = self._call(first, rates, clip)
            return results, self._norms.by_name(measured)
        (sample, measure), earlier = self._norms.calls, len(rates) - 1
        parts = [self.run(first, rates[:-1], clip)] if earlier else []
        before = sample()
        parts.append(self.run(first + earlier, rates[-1:], clip))
        results = StepResult(*map(np.concatenate, zip(*parts, strict=True)))
        return results, self._norms.by_name(measure(before))

    def gradients(self, step: int) -> Gradients:
        """Those that the step will compute. It changes no weight."""
        self._thaw_to(step)
        buffers = self._feed.take(self._order.indices(step)[None], step)
        call = self._gradients_call(self._feed.signature(buffers))
        batch = {key: buffer[0] for key, buffer in buffers.items()}
        with self.busy.running():
            gradients: Gradients = call(batch, np.int32(step))
        return gradients

    def return_to(self, step: int) -> None:
        """Gives `op` the variables that it had in that step, so that their values can be loaded."""
        self._thaw_to(step)

    def share_state(self) -> None:
        """Call it after assigning to variables. Only a job's other hosts need it."""

    def close(self) -> None:
        self._ahead.close()

    def _call(
        self, first: int, rates: NDArray[np.float32], clip: Clip
    ) -> tuple[StepResult, tf.Tensor | None]:
        self._thaw_to(first)
        count = len(rates)
        # XLA compiles each shape anew, and may round differently in each.
        compiled = self._compiles_blocks and first > self._plain_steps
        length = self._capacity if compiled else count
        buffers, signature = self._ahead.take(first, count, length)
        rates = np.concatenate([rates, np.zeros(length - count, np.float32)])
        self.op.clip.use(clip)
        call = self._block_call(
            signature, self.op.clip.form, compiled, self._measures_in_call(first)
        )
        self._ahead.start_next()
        with self.busy.running():
            rows, measured = call(buffers, rates, np.int32(first), np.int32(count))
            rows = rows.numpy()[:count]
        middle = SCALARS + len(self.op.weights)
        columns = *rows[:, :SCALARS].T, rows[:, SCALARS:middle], rows[:, middle:]
        return StepResult._make(columns), measured

    def _measures_in_call(self, first: int) -> bool:
        """The few steps before XLA would not repay the tracing."""
        return self._can_measure_in_call and first > self._plain_steps

    def _thaw_to(self, step: int) -> None:
        if (thaws := bisect_right(self._thaw_steps, step)) != self._thaws:
            self._thaws = thaws
            self._block_call.cache_clear()
            self._gradients_call.cache_clear()
            with self._replicas.scope():
                self.op.thaw_to(max(step, 1))

    def _new_block_call(
        self, signature: BatchSpec, form: Form, compiled: bool, measures: bool
    ) -> Any:
        buffers = {key: tf.TensorSpec([None, *spec.shape], spec.dtype) for key, spec in signature}
        function = partial(self._steps, measures) if self._capacity > 1 else self._one_step
        return _traced(function, compiled, buffers, tf.TensorSpec([None]), INTEGER, INTEGER)

    def _new_gradients_call(self, signature: BatchSpec) -> Any:
        op = self.op

        def differentiate(batch: Batch, step: tf.Tensor) -> Gradients:
            with preserved(op.differentiate.statistics):
                return op.differentiate(batch, step, op.current_loss_scale()).gradients

        return _traced(
            lambda batch, step: self._replicas.run(differentiate, batch, step)[0],
            self._compiles_steps,
            dict(signature),
            INTEGER,
        )

    def _step(
        self, buffers: Batch, rates: tf.Tensor, first: tf.Tensor, place: tf.Tensor | int
    ) -> tf.Tensor:
        is_own_program = self._compiles_steps and not self._compiles_blocks
        step = with_xla(self._results) if is_own_program else self._results
        return step(self._feed.batch_at(buffers, place), first + place, rates[place])

    def _results(self, batch: Batch, number: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        result = self._replicas.run(self.op.step, batch, number, rate)[0]
        return tf.concat([tf.stack(result[:SCALARS]), *result[SCALARS:]], axis=0)

    def _one_step(
        self, buffers: Batch, rates: tf.Tensor, first: tf.Tensor, count: tf.Tensor
    ) -> tuple[tf.Tensor, None]:
        return self._step(buffers, rates, first, 0)[None], None

    def _steps(
        self, measures: bool, buffers: Batch, rates: tf.Tensor, first: tf.Tensor, count: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        def add_step(place: tf.Tensor, rows: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            return place + 1, rows.write(place, self._step(buffers, rates, first, place))

        def add_steps(end: tf.Tensor, *state: Any) -> Any:
            return tf.while_loop(
                lambda place, _: place < end, add_step, state, parallel_iterations=1
            )

        def sample_and_add_steps(end: tf.Tensor, _: tf.Tensor, *state: Any) -> Any:
            return end + 1, self._norms.sample(), *add_steps(end, *state)

        width = SCALARS + 2 * len(self.op.weights)
        rows = tf.TensorArray(tf.float32, tf.shape(rates)[0], element_shape=[width])
        if not measures:
            return add_steps(count, 0, rows)[1].stack(), None
        # Two turns, of which the second has only the last step. So the step is traced just once.
        start = count - 1, tf.zeros(self._norms.sample_size), 0, rows
        _, before, _, rows = tf.while_loop(
            lambda end, *_: end <= count, sample_and_add_steps, start, parallel_iterations=1
        )
        return rows.stack(), self._norms.measure(before)


def _traced(function: Callable[..., Any], compiled: bool, *signature: Any) -> Any:
    # A concrete function is called without the search for a trace, which outlasts a small step.
    traced = tf.function(function, autograph=False, jit_compile=compiled)
    return traced.get_concrete_function(*signature)
