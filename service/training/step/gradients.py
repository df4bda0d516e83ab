"""A batch's loss and gradients, at once or accumulated over microbatches."""

from typing import NamedTuple

import tensorflow as tf

from service.inputs.input import Batch
from service.specs.run import Train
from service.tasks.task import row_count
from service.training.model.probe import in_float32, own_penalty
from service.training.model.snapshot import preserved
from service.training.model.trainable import TrainableModel
from service.training.step.floats import Gradients, float32_shape, to_float32
from service.training.step.randomness import Randomness
from service.training.step.recompute import recomputable, recomputing


class Derivative(NamedTuple):
    loss: tf.Tensor
    penalty: tf.Tensor
    """Of the model's own regularizers."""
    gradients: Gradients
    """Dense, in float32; zeros for a variable that the loss does not depend on."""


class Differentiator:
    def __init__(self, train: Train, model: TrainableModel) -> None:
        network, weights = model.network, model.weights
        self._network, self._task, self._pieces = network, model.task, train.microbatches
        self._variables = {each.name: each.tensor for each in weights if each.differentiated}
        self._randomness = Randomness(network.root, train.seed)
        self._recomputing = recomputing(recomputable(network.blocks) if train.recompute else [])
        self.statistics = [each.tensor for each in weights if each.role == "state"]

    def __call__(self, batch: Batch, step: tf.Tensor, loss_scale: tf.Tensor | None) -> Derivative:
        whole = self._differentiate(batch, step, loss_scale)
        # Control flow hands a dict back with its keys sorted.
        return whole._replace(gradients={name: whole.gradients[name] for name in self._variables})

    def _differentiate(
        self, batch: Batch, step: tf.Tensor, loss_scale: tf.Tensor | None
    ) -> Derivative:
        count = tf.maximum(self._task.count(batch), 1.0)
        if self._pieces == 1:
            return self._share(batch, step, 0, count, loss_scale)
        return self._accumulate(batch, step, count, loss_scale)

    def _zeros(self) -> Derivative:
        zeros = {name: tf.zeros(float32_shape(each)) for name, each in self._variables.items()}
        return Derivative(tf.zeros(()), tf.zeros(()), zeros)

    def _accumulate(
        self, batch: Batch, step: tf.Tensor, count: tf.Tensor, loss_scale: tf.Tensor | None
    ) -> Derivative:
        """In two loops, as XLA needs one size in each: the first pieces have one more row."""
        size, longer = row_count(batch) // self._pieces, row_count(batch) % self._pieces
        share = tf.function(self._share, autograph=False)

        def add_pieces(
            total: Derivative, first: tf.Tensor, end: tf.Tensor, rows: tf.Tensor
        ) -> Derivative:
            def add_piece(piece: tf.Tensor, total: Derivative) -> tuple[tf.Tensor, Derivative]:
                indices = piece * size + tf.minimum(piece, longer) + tf.range(rows)
                part = {key: tf.gather(array, indices) for key, array in batch.items()}
                addend = share(part, step, piece, count, loss_scale)
                return piece + 1, tf.nest.map_structure(tf.add, total, addend)

            _, total = tf.while_loop(
                lambda piece, _: piece < end, add_piece, (first, total), parallel_iterations=1
            )
            return total

        total = add_pieces(self._zeros(), tf.constant(0), longer, size + 1)
        pieces = tf.minimum(self._pieces, row_count(batch))
        return add_pieces(total, longer, pieces, tf.maximum(size, 1))

    def _share(
        self,
        rows: Batch,
        step: tf.Tensor,
        stream: tf.Tensor | int,
        count: tf.Tensor,
        loss_scale: tf.Tensor | None,
    ) -> Derivative:
        """These rows' part of a step whose loss is a mean over `count`."""
        self._randomness.start(step, stream)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self._variables)
            with self._recomputing:
                outputs = in_float32(self._network.for_loss(rows, True))
            loss = self._task.loss_sum(outputs, rows, True) / count
            penalty = own_penalty(self._network) * self._task.count(rows) / count
            objective = loss + penalty if loss_scale is None else (loss + penalty) * loss_scale
        with preserved(self.statistics if self._recomputing else []):
            found = tape.gradient(objective, self._variables)
        gradients = {}
        for name, variable in self._variables.items():
            if found[name] is None:
                gradients[name] = tf.zeros(float32_shape(variable))
            else:
                gradient = to_float32(found[name])
                gradients[name] = gradient if loss_scale is None else gradient / loss_scale
        return Derivative(loss, penalty, gradients)
