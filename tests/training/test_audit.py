"""Every task, type of model, family and optimizer, held against what a GPU and a TPU can run.

The cases follow from the project's tables and from `examples/`, so a new entry gets its own.
"""

from itertools import cycle
from typing import get_args

import pytest
import tensorflow as tf

from service import protocol
from service.networks import MODELS
from service.networks.transformer.families import FAMILIES
from service.networks.vision.families import VISION_FAMILIES
from service.optimizers import OPTIMIZERS
from service.specs.run import Precision
from service.tasks import TASKS
from service.training import loading
from service.training.model.determinism import deterministic_kernels
from service.training.model.probe import probe_batch
from service.training.runner.evaluator import observe
from service.training.step.precision import computing_in
from service.training.step.train_op import TrainOp
from tests.support.accelerators import Gpu, Tpu
from tests.support.kernel_audit import not_deterministic, without_gpu_kernel, xla_refusal
from tests.support.stand_ins import EXAMPLES, stand_in
from tests.support.trainer import assert_same_metrics, merged

# A decoder can do every task.
DECODER = next(name for name, family in FAMILIES.items() if family.read_config({}).is_causal)
# The stages that a step may have, dealt out among the cases.
STAGES = [
    {"clip": {"global_norm": 0.5}, "guard": {"spike": {}, "reject_norm": 100}},
    {"clip": {"norm": 0.5, "value": 1}, "regularization": {"l1": 0.1, "l2": 0.1}},
    {"train": {"microbatches": 2}, "guard": {"action": "zero"}},
    {"train": {"recompute": True}},
    {"clip": {"adaptive": 0.1, "auto": True}, "average": {}, "groups": [{"match": "."}]},
]


def cases():
    pretrained = next(name for name, spec in EXAMPLES.items() if spec.model.type == "pretrained")
    quickest = next(name for name, spec in EXAMPLES.items() if spec.model.has_small_steps)
    pictures = next(name for name, spec in EXAMPLES.items() if spec.data.image_size)
    models = [(name, DECODER) for name in EXAMPLES if name != pictures]
    models += [(pictures, family) for family in VISION_FAMILIES]
    models += [(pretrained, family) for family in FAMILIES if family != DECODER]
    models += [(quickest, DECODER)] * (len(OPTIMIZERS) - len(models))
    for (name, family), optimizer, precision, stages in zip(
        models, cycle(OPTIMIZERS), cycle(get_args(Precision)), cycle(STAGES)
    ):
        common = {"optimizer": {"type": optimizer}, "train": {"steps": 1, "precision": precision}}
        model = family if EXAMPLES[name].model.type == "pretrained" else EXAMPLES[name].model.type
        label = f"{name}-{model}-{optimizer}-{precision}"
        yield pytest.param(name, family, merged(common, **stages), id=label)


def faults_of(function, arguments, signature=None):
    with deterministic_kernels(True):
        compiled = tf.function(function, signature, autograph=False, jit_compile=True)
        traced = compiled.get_concrete_function(*arguments)
        faults = {
            "no GPU kernel": without_gpu_kernel(traced),
            "not for XLA": xla_refusal(compiled, *arguments),
            "not deterministic": not_deterministic(traced),
        }
    return {check: found for check, found in faults.items() if found}


def open_shapes(batch, model):
    """As a job's own are, which brings operations that constants would otherwise replace."""
    specs = {}
    for key, tensor in batch.items():
        unknown = [None] * (2 if key in model.fillers else 1)
        specs[key] = tf.TensorSpec([*unknown, *tensor.shape[len(unknown) :]], tensor.dtype)
    return specs


def test_every_task_and_type_of_model_has_an_example():
    assert {spec.task for spec in EXAMPLES.values()} == TASKS.keys()
    assert {spec.model.type for spec in EXAMPLES.values()} == MODELS.keys()


@pytest.mark.parametrize(("example", "family", "sections"), list(cases()))
def test_a_gpu_can_run_the_step_and_the_evaluation(
    trainer, tmp_path, monkeypatch, plugin, example, family, sections
):
    inputs = trainer.inputs(stand_in(example, tmp_path, monkeypatch, family) | sections)
    model, dataset, *_ = loading.build_from_files(protocol.Plan(inputs=inputs), lambda _: None)

    def evaluate(batch):
        return observe(model, batch)

    def step_and_evaluate(batch, number, rate):
        return evaluate(batch), op.step(batch, number, rate)

    with computing_in(inputs.spec.train.precision, model.network.root):
        op = TrainOp(inputs.spec, model, Gpu("gpu"), compiled=True)
        batch, scalars = probe_batch(dataset.train), (tf.constant(1), tf.constant(0.1))
        signature = [open_shapes(batch, model), *map(tf.TensorSpec.from_tensor, scalars)]
        assert faults_of(step_and_evaluate, [batch, *scalars], signature) == {}
        # Without `train.deterministic`, a loss may use other operations.
        usual = tf.function(evaluate, signature[:1], autograph=False)
        assert without_gpu_kernel(usual.get_concrete_function()) == set()


def _upsampling_gradient(images):
    return tf.gradients(tf.image.resize(images, [4, 4], "nearest"), images)


def _in_a_branch(images):
    """A GPU has this operation, but not for this type."""
    small = tf.cast(images, tf.uint16)
    return tf.cond(tf.reduce_sum(images) > 0, lambda: tf.math.cumsum(small), lambda: small)


@pytest.mark.parametrize(
    ("function", "check", "named"),
    [
        (_in_a_branch, "no GPU kernel", "Cumsum(uint16"),
        (lambda x: tf.image.extract_glimpse(x, [1, 1], [[0.0, 0]]), "not for XLA", "Glimpse"),
        (_upsampling_gradient, "not deterministic", "ResizeNearestNeighborGrad"),
    ],
)
def test_each_check_can_fail(function, check, named):
    assert named in str(faults_of(function, [tf.ones([1, 2, 2, 1])])[check])


@pytest.mark.parametrize("task", TASKS)
def test_a_tpus_step_has_few_static_shapes_and_the_unpadded_results(
    trainer, train_on, tmp_path, monkeypatch, plugin, task
):
    example = next(name for name, spec in EXAMPLES.items() if spec.task == task)
    job, tpu = stand_in(example, tmp_path, monkeypatch, DECODER), Tpu()
    job |= {"optimizer": {"type": "sgd"}, "schedule": {"learning_rate": 0.1}}
    # Each epoch ends in a short batch, and padding changes the dropout masks.
    job["train"] = {"epochs": 1, "batch_size": 7}
    if "dropout" in type(EXAMPLES[example].model).model_fields:
        job["model"]["dropout"] = 0
    assert_same_metrics(train_on(tpu, job), trainer.train(job), 1e-5)
    buckets = {shapes[0][-1] for shapes in tpu.shapes["step"]}
    assert len(tpu.shapes["step"]) == len(buckets) <= 2
