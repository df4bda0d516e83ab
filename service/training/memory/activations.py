"""The memory that a step's intermediate tensors take, from one trace that computes nothing."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework.tensor_util import try_evaluate_constant
from tensorflow.python.ops.control_flow_util_v2 import get_func_graph

from service.data.examples import Arrays
from service.inputs.input import Batch
from service.specs.run import Train
from service.training.model.overrides import Overrides
from service.training.model.trainable import TrainableModel
from service.training.step.gradients import Differentiator
from service.training.step.precision import computing_in
from service.training.step.recompute import recomputable

# Each output is the input at its place, in the same memory.
VIEWS = {"ExpandDims", "Identity", "IdentityN", "Reshape", "Squeeze", "StopGradient"}
SHAPE_READERS = {"Rank", "Shape", "ShapeN", "Size", "ZerosLike"}
# How a loop keeps a value of each iteration.
LIST_WRITERS = {"TensorListPushBack", "TensorListSetItem"}


@dataclass
class Buffer:
    bytes: int
    """At the traced number of rows."""
    uses: list[int]
    """The places of the operations that write and read it, in order."""


class Span(NamedTuple):
    bytes: int
    first: int
    last: int


class Activations:
    """Runs the operations in the order of the trace, and frees each tensor after its last use.

    The trace has a prime number of rows that divides no other size, so a tensor's size shows
    whether it grows with the rows. That gives the peak for any number of rows.
    """

    def __init__(self, train: Train, model: TrainableModel, longest_row: Arrays) -> None:
        sizes = [size for each in model.weights for size in each.variable.shape]
        sizes += [size for array in longest_row.values() for size in array.shape]
        self._rows = next(
            prime for prime in _primes() if all(size % prime for size in sizes if size)
        )
        graph, blocks, end_of_forward = _trace(train, model, longest_row, self._rows)
        buffers = _buffers(graph)
        self._length = graph.num_operations()
        self._kept = [Span(each.bytes, each.uses[0], each.uses[-1]) for each in buffers]
        self._recomputed = list(_recomputed(buffers, blocks, end_of_forward))

    def peak_bytes(self, rows: int, recompute: bool) -> int:
        changes = [0] * (self._length + 1)
        for size, first, last in self._recomputed if recompute else self._kept:
            scale = 1
            while size % self._rows == 0:
                size, scale = size // self._rows, scale * rows
            changes[first] += size * scale
            changes[last + 1] -= size * scale
        return max(accumulate(changes))


def _primes() -> Iterator[int]:
    return (n for n in count(1000) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))


def _trace(
    train: Train, model: TrainableModel, row: Arrays, rows: int
) -> tuple[tf.Graph, list[range], int]:
    """The gradients' graph, the places in it of each block, and where the network ends."""
    whole = train.model_copy(update={"microbatches": 1, "recompute": False})
    calls = []

    def marked(call: Callable[..., Any]) -> Callable[..., Any]:
        def marked_call(*args: Any, **kwargs: Any) -> Any:
            graph = tf.compat.v1.get_default_graph()
            first, outputs = graph.num_operations(), call(*args, **kwargs)
            calls.append((graph, range(first, graph.num_operations())))
            return outputs

        return marked_call

    network = replace(model.network, scored=marked(model.network.for_loss))
    differentiate = Differentiator(whole, replace(model, network=network))

    def gradients(batch: Batch, step: tf.Tensor) -> Any:
        return differentiate(batch, step, None).gradients

    batch = {
        key: tf.TensorSpec([rows, *array.shape[1:]], tf.as_dtype(array.dtype))
        for key, array in row.items()
    }
    blocks = recomputable(model.network.blocks)
    with (
        computing_in(train.precision, network.root, network.exact_layers),
        Overrides((block, "call", marked(block.call)) for block in blocks),
    ):
        function = tf.function(gradients, autograph=False)
        graph = function.get_concrete_function(batch, tf.TensorSpec([], tf.int32)).graph
    *of_blocks, of_network = [places for within, places in calls if within is graph]
    return graph, of_blocks, of_network.stop


def _buffers(graph: tf.Graph) -> list[Buffer]:
    """Not the variables and their final gradients, nor what no gradient needs."""
    needed, buffers = _needed(graph), dict[str, Buffer]()
    for place, op in enumerate(graph.get_operations()):
        if op not in needed or op.type in SHAPE_READERS:
            continue
        read = [buffers.get(each.name) for each in op.inputs]
        for buffer in filter(None, read):
            buffer.uses.append(place)
        if op.type in VIEWS:
            pairs = zip(op.outputs, read, strict=False)
            buffers |= {output.name: buffer for output, buffer in pairs if buffer}
        elif op.type in ("While", "StatelessWhile"):
            buffers |= dict.fromkeys(
                (each.name for each in op.outputs), Buffer(_of_loop(op), [place])
            )
        elif op.type != "ReadVariableOp":
            buffers |= {each.name: Buffer(_bytes(each), [place]) for each in op.outputs}
    results = {id(buffers.get(each.name)) for each in graph.outputs}
    distinct = {id(each): each for each in buffers.values() if id(each) not in results}
    return [each for each in distinct.values() if each.bytes]


def _needed(graph: tf.Graph) -> set[tf.Operation]:
    """A tape also traces the gradients of frozen variables, which never run."""
    needed = {each.op for each in graph.outputs}
    for op in reversed(graph.get_operations()):
        if op in needed:
            needed.update(each.op for each in op.inputs)
    return needed


def _of_loop(op: tf.Operation) -> int:
    """What it collects over its iterations, such as a recurrent layer's states."""
    shapes = [each.shape for each in op.inputs]
    body = getattr(op, "_body_graph", None) or get_func_graph(op, shapes, op.get_attr("body").name)
    written = (each.inputs[-1] for each in body.get_operations() if each.type in LIST_WRITERS)
    iterations = int(try_evaluate_constant(op.inputs[1]) or 1)
    # A weight is the same in every iteration, and shares its memory.
    return max(iterations, 1) * sum(
        _bytes(each) for each in written if each.op.type != "ReadVariableOp"
    )


def _bytes(tensor: tf.Tensor) -> int:
    """A size that depends on the data counts as 1."""
    if tensor.shape.rank is None or not (tensor.dtype.is_numeric or tensor.dtype.is_bool):
        return 0
    return int(math.prod(1 if size is None else size for size in tensor.shape) * tensor.dtype.size)


def _recomputed(
    buffers: Sequence[Buffer], blocks: Sequence[range], end_of_forward: int
) -> Iterator[Span]:
    """What a block keeps for its gradient is freed, and comes back when that gradient begins."""
    block_at = {place: block for block in blocks for place in block}
    kept: dict[range, list[Buffer]] = {}
    for buffer in buffers:
        block = block_at.get(buffer.uses[0])
        later = [use for use in buffer.uses if block and use >= block.stop]
        if block and later and later[0] >= end_of_forward:
            kept.setdefault(block, []).append(buffer)
        else:
            yield Span(buffer.bytes, buffer.uses[0], buffer.uses[-1])
    for block, within in kept.items():
        again = min(use for each in within for use in each.uses if use >= block.stop)
        for each in within:
            yield Span(each.bytes, each.uses[0], max(use for use in each.uses if use in block))
            yield Span(each.bytes, again, each.uses[-1])
