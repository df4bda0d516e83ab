"""One step of training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from service.inputs.input import Batch
from service.job_spec.spec import JobSpec
from service.optimizers.rule import norm
from service.training.distribution.replicas import DataParallel, Replicas
from service.training.model.snapshot import Snapshot
from service.training.model.trainable import TrainableModel
from service.training.step.average import MovingAverage
from service.training.step.clipping import Clipper
from service.training.step.floats import Gradients, float32_shape, norms
from service.training.step.gradients import Differentiator
from service.training.step.guard import StepGuard, Verdict
from service.training.step.optimizer import Optimizer
from service.training.step.parallel_gradients import ParallelDifferentiator
from service.training.step.precision import LossScale
from service.training.step.regularization import regularize
from service.training.step.xla import with_xla


class StepResult(NamedTuple):
    """Tensors for one step; on the host, arrays with a row for each step of a block."""

    loss: Any
    penalty: Any
    grad_norm: Any
    grad_scale: Any
    clipped: Any
    """1 for a good step whose gradients a clip has changed."""
    loss_scale: Any
    verdict: Any
    grad_norms: Any
    """One for each of `TrainOp.weights`."""
    non_finite: Any
    """For each of `TrainOp.weights`, 1 where its gradient has a NaN or an infinity."""


class TrainOp:
    def step(self, batch: Batch, number: tf.Tensor, rate: tf.Tensor) -> StepResult:
        """Every replica runs it, on its share of the batch; `differentiate` sums over them."""
        statistics = Snapshot(self.differentiate.statistics)
        loss_scale = self.current_loss_scale()

        loss, own_penalty, gradients = self.differentiate(batch, number, loss_scale)
        gradients, penalty = regularize(gradients, self.weights, self._spec.regularization)
        grad_norms = norms(gradients)
        grad_norm = norm(grad_norms)

        adjusted, adjusted_norms = self._adjust(gradients, grad_norms, number)
        clipped = self.clip(adjusted, adjusted_norms)
        final = self._zero_frozen(clipped.gradients)

        verdict = self._judge(loss, grad_norm, norm(adjusted_norms))
        is_good = verdict == Verdict.GOOD.value

        def accept() -> tf.Tensor:
            self._compiled(self._optimizer.apply)(final, rate)
            if self._spec.average:
                self._compiled(self.average.update)()
            self.clip.learn(clipped)
            return tf.zeros_like(grad_norms)

        def reject() -> tf.Tensor:
            statistics.restore()
            if self._spec.guard.action == "zero":
                self._apply_zeros(rate, verdict)
            return _non_finite(adjusted)

        non_finite = tf.cond(is_good, accept, reject)
        grad_scale = tf.where(is_good, tf.where(grad_norm > 0, clipped.norm / grad_norm, 1.0), 0.0)
        return StepResult(
            loss,
            own_penalty + penalty,
            grad_norm,
            grad_scale,
            tf.cast(is_good & clipped.has_changed, tf.float32),
            tf.ones(()) if loss_scale is None else loss_scale,
            tf.cast(verdict, tf.float32),
            grad_norms,
            non_finite,
        )

    def __init__(
        self, spec: JobSpec, model: TrainableModel, replicas: Replicas, compiled: bool
    ) -> None:
        self._spec, self._model, self._replicas, self._uses_xla = spec, model, replicas, compiled
        self.clip, self._guard = Clipper(spec.clip, model.tensors), StepGuard(spec.guard)
        self._optimizer, self.average = Optimizer(), MovingAverage(spec.average)
        self._loss_scale = LossScale() if spec.train.precision == "mixed_float16" else None
        self._use_roles_of(1)

    def thaw_to(self, step: int) -> None:
        """Freezes and thaws as in that step. What was traced before does not hold after."""
        count = len(self.weights)
        self._use_roles_of(step)
        if len(self.weights) != count:
            # The norm has other terms now, and would pass for a spike at every step.
            self._guard.restart()
            self.clip.auto.restart()

    def _use_roles_of(self, step: int) -> None:
        train, replicas = self._spec.train, self._replicas
        model = self._model.at_step(step, self._spec.freeze)
        for layer in model.frozen_statistics:
            layer.is_frozen = step < layer.first_step
        self.weights = [weight for weight in model.weights if weight.differentiated]
        self.differentiate = (
            ParallelDifferentiator(train, model, replicas, self._uses_xla)
            if isinstance(replicas, DataParallel)
            else Differentiator(train, model)
        )
        self._optimizer.use(self.weights)
        self.average.use(model.weights)

    @property
    def state(self) -> dict[str, tf.Variable]:
        """All that a step changes, apart from the network and `average.values`."""
        loss_scale = self._loss_scale.state if self._loss_scale else {}
        others = self._guard.state | self.clip.auto.state | self.average.state | loss_scale
        return self._optimizer.state | others

    def current_loss_scale(self) -> tf.Tensor | None:
        return self._loss_scale.scale.read_value() if self._loss_scale else None

    def _adjust(
        self, gradients: Gradients, sizes: tf.Tensor, number: tf.Tensor
    ) -> tuple[Gradients, tf.Tensor]:
        if not (replaced := self._model.plugin.adjust_gradients(dict(gradients), number)):
            return gradients, sizes
        if unknown := replaced.keys() - gradients.keys():
            raise ValueError(f"adjust_gradients returned unknown names: {sorted(unknown)}")
        adjusted = {**gradients, **replaced}
        return adjusted, norms(adjusted)

    def _judge(self, loss: tf.Tensor, grad_norm: tf.Tensor, adjusted_norm: tf.Tensor) -> tf.Tensor:
        is_finite = tf.math.is_finite(grad_norm) & tf.math.is_finite(adjusted_norm)
        verdict = self._guard(loss, grad_norm, is_finite)
        if self._loss_scale:
            overflowed = self._loss_scale.overflowed(loss, grad_norm)
            verdict = tf.where(overflowed, Verdict.LOSS_SCALE_OVERFLOW.value, verdict)
        return self._replicas.of_first(verdict)

    def _compiled(self, update: Callable[..., None]) -> Callable[..., None]:
        """One device, or a TPU, compiles the whole step."""
        is_shared = isinstance(self._replicas, DataParallel) and self._replicas.kind == "gpu"
        return with_xla(update) if self._uses_xla and is_shared else update

    def _zero_frozen(self, gradients: Gradients) -> Gradients:
        frozen = [weight.name for weight in self.weights if weight.role == "frozen"]
        return {**gradients, **{name: tf.zeros_like(gradients[name]) for name in frozen}}

    def _apply_zeros(self, rate: tf.Tensor, verdict: tf.Tensor) -> None:
        def apply() -> None:
            zeros = {each.name: tf.zeros(float32_shape(each.tensor)) for each in self.weights}
            self._compiled(self._optimizer.apply)(zeros, rate)

        tf.cond(verdict == Verdict.LOSS_SCALE_OVERFLOW.value, lambda: None, apply)


def _non_finite(gradients: Gradients) -> tf.Tensor:
    finite = [tf.reduce_all(tf.math.is_finite(gradient)) for gradient in gradients.values()]
    return 1 - tf.cast(tf.stack(finite), tf.float32)
