"""Each stage of the train op alone, against numbers worked by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from service.job_spec.spec import section_adapter
from service.optimizers import OPTIMIZERS
from service.specs.gradients import Clip, Guard, Regularization
from service.training.callbacks.histograms import histogram
from service.training.model.weight import Weight
from service.training.step import precision
from service.training.step.clipping import Clipper
from service.training.step.floats import norms, to_float32
from service.training.step.guard import StepGuard, Verdict
from service.training.step.optimizer import Optimizer, state_sizes
from service.training.step.regularization import regularize

NAN, INF = float("nan"), float("inf")


def weight(values, dtype=tf.float32, constraint=None):
    variable = SimpleNamespace(_value=tf.Variable(values, dtype=dtype), constraint=constraint)
    return Weight("w", variable, "trained", True, decayed=True, adapted=True)


def optimizer_of(weight, **spec):
    optimizer = Optimizer()
    optimizer.use([with_optimizer(weight, spec)])
    return optimizer


def with_optimizer(weight, spec):
    return replace(weight, optimizer=section_adapter("optimizer").validate_python(spec))


@pytest.mark.parametrize(
    ("clip", "first", "second"),
    [
        ({}, [3, -4], [12]),
        ({"value": 3.5}, [3, -3.5], [3.5]),
        ({"value": [0, 5]}, [3, 0], [5]),
        ({"norm": 6}, [3, -4], [6]),
        ({"global_norm": 1.3}, [0.3, -0.4], [1.2]),
        ({"global_norm": 100}, [3, -4], [12]),
        ({"value": [0, 4], "global_norm": 1}, [0.6, 0], [0.8]),
        ({"first_global_norm": 1.3, "value": 1}, [0.3, -0.4], [1]),
    ],
)
def test_clipping(clip, first, second):
    gradients = {"a": tf.constant([3.0, -4.0]), "b": tf.constant([12.0])}
    clipped, norm, has_changed, _ = Clipper(Clip(**clip), {})(gradients, norms(gradients))
    assert [*clipped["a"].numpy(), *clipped["b"].numpy()] == pytest.approx(first + second)
    assert float(norm) == pytest.approx(np.linalg.norm(first + second))
    assert bool(has_changed) == (first + second != [3, -4, 12])


def test_penalties_join_the_gradient():
    strengths = Regularization(l1=0.5, l2=0.1)
    gradients, penalty = regularize({"w": tf.ones(3)}, [weight([2.0, -4.0, 0.0])], strengths)
    assert gradients["w"].numpy() == pytest.approx([1.7, 0.1, 1])
    assert float(penalty) == pytest.approx(0.5 * 6 + 0.1 * 20 / 2)


def test_a_sparse_gradient_counts_as_its_dense_sum():
    repeated = tf.IndexedSlices(
        tf.constant([[3.0], [4.0]]), tf.constant([1, 1]), tf.constant([2, 1])
    )
    assert norms({"table": to_float32(repeated)}).numpy().tolist() == [7]


@pytest.mark.parametrize(
    ("loss", "norm", "verdict"),
    [
        (1, 4.9, Verdict.GOOD),
        (1, 5, Verdict.REJECT_NORM),
        (1, INF, Verdict.NON_FINITE_GRADIENT),
        (1, NAN, Verdict.NON_FINITE_GRADIENT),
        (INF, 1, Verdict.NON_FINITE_LOSS),
    ],
)
def test_verdicts(loss, norm, verdict):
    loss, norm = tf.constant(loss, tf.float32), tf.constant(norm, tf.float32)
    assert int(StepGuard(Guard(reject_norm=5))(loss, norm, tf.math.is_finite(norm))) == verdict


def test_the_spike_tracker_rejects_an_outlier_and_survives_a_nan():
    judge = StepGuard(Guard(spike={"decay": 0.5, "sigmas": 2, "min_threshold": 2}))
    sizes = [tf.constant(norm) for norm in (1.0, 1.0, 1.0, NAN, 50.0, 1.0)]
    verdicts = [int(judge(tf.ones(()), norm, tf.math.is_finite(norm))) for norm in sizes]
    assert verdicts == [0, 0, 0, Verdict.NON_FINITE_GRADIENT, Verdict.SPIKE, 0]


def test_the_loss_scale_halves_on_overflow_and_grows_back():
    loss_scale, seen = precision.LossScale(growth_steps=2), []
    for loss, norm in [(1.0, INF), (1.0, 1.0), (1.0, 1.0), (NAN, NAN)]:
        overflowed = loss_scale.overflowed(tf.constant(loss), tf.constant(norm))
        seen.append((bool(overflowed), float(loss_scale.scale)))
    assert seen == [(True, 2**14), (False, 2**14), (False, 2**15), (False, 2**15)]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_every_optimizer_descends_and_decays(kind):
    plain, decayed = weight([[1.0, -2.0], [0.5, 3.0]]), weight([[1.0, -2.0], [0.5, 3.0]])
    start = plain.tensor.numpy()
    optimizer = optimizer_of(plain, type=kind, weight_decay=0)
    optimizer.apply({"w": tf.constant(start)}, tf.constant(0.1))
    assert (np.abs(plain.tensor.numpy()) < np.abs(start)).all()
    slots = sum(variable.numpy().size for variable in optimizer.state.values()) - 1
    sizes = state_sizes([with_optimizer(plain, kind)])
    assert slots == sum(sizes.values())

    optimizer = optimizer_of(decayed, type=kind, weight_decay=0.5)
    optimizer.apply({"w": tf.zeros((2, 2))}, tf.constant(0.1))
    # LAMB's trust ratio makes every step as long as the rate times the weight.
    assert decayed.tensor.numpy() == pytest.approx(start * (0.9 if kind == "lamb" else 0.95))


def test_adafactor_leaves_a_row_without_gradient_alone():
    table = weight(np.ones((3, 2), np.float32))
    gradient = tf.constant([[1e8, 1e8], [0, 0], [0, 0]], tf.float32)
    optimizer_of(table, type="adafactor").apply({"w": gradient}, tf.constant(0.1))
    assert table.tensor.numpy()[:, 0] == pytest.approx([0.9, 1, 1])


def test_variables_of_other_types_and_constraints():
    half, complex_ = weight([1.0], tf.float16), weight([1 + 1j], tf.complex64)
    optimizer = optimizer_of(half, type="sgd")
    for _ in range(100):
        optimizer.apply({"w": tf.ones(1)}, tf.constant(1e-4))
    assert float(half.tensor[0]) == pytest.approx(0.99, abs=5e-4)

    gradient = to_float32(tf.constant([1 - 2j], tf.complex64))
    optimizer_of(complex_, type="sgd").apply({"w": gradient}, tf.constant(0.5))
    assert complex_.tensor.numpy().tolist() == [0.5 + 2j]

    positive = weight([0.1, 2.0], constraint=tf.nn.relu)
    optimizer_of(positive, type="sgd").apply({"w": tf.ones(2)}, tf.constant(1.0))
    assert positive.tensor.numpy().tolist() == [0, 1]


def test_histograms_of_complex_constant_and_non_finite_values():
    magnitudes = histogram("w", "variable", np.array([3 + 4j, 1j]))
    assert (magnitudes.edges[0], magnitudes.edges[-1], sum(magnitudes.counts)) == (1, 5, 2)
    constant = histogram("w", "gradient", np.array([2, 2, NAN, INF]))
    assert (constant.edges, constant.counts, constant.non_finite) == ([2, 2], [2], 2)
    assert histogram("w", "gradient", np.empty(0)).counts == [0]
