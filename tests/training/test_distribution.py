"""Jobs on two logical CPUs, and on two hosts that have two each."""

import copy
import json
import time
from contextlib import closing
from unittest import mock

import keras
import numpy as np
import pytest
from keras import layers
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from service.protocol import Adjustment, Cluster
from service.specs.gradients import Clip
from service.training.failures import failure_of
from service.training.runner.consistency import check_consistency
from tests.support.hosts import TIMEOUT_SECONDS, Host, Hosts
from tests.support.network import private_network
from tests.support.tiny_decoders import CHATS
from tests.support.trainer import Run, assert_close, assert_same_metrics, assert_same_run, merged


@pytest.fixture(scope="module")
def host():
    with closing(Host(cpus=2)) as host:
        yield host


@pytest.fixture(scope="module")
def cluster():
    with private_network():
        chief, follower = (Host(cpus=2, rank=rank, hosts=2) for rank in range(2))
    with closing(chief), closing(follower):
        yield chief, follower


@pytest.fixture
def mirrored(host, tmp_path):
    return Hosts(tmp_path, host)


@pytest.fixture
def two_hosts(cluster, tmp_path):
    return Hosts(tmp_path, *cluster)


@pytest.fixture(params=["mirrored", "two_hosts"])
def spread(request):
    return request.getfixturevalue(request.param)


def steered():
    run = Run(None)
    run.journal = {
        1: Adjustment(number=1, step=6, learning_rate_scale=2, clip=Clip(global_norm=0.1))
    }
    return run


def cut_at(step, run):
    """As if it had crashed after that step's checkpoint."""
    cut = Run(run.spec)
    cut.history, cut.journal = copy.deepcopy((run.history, run.journal))
    cut.kept = {step: run.kept[step]}
    return cut


def assert_same_results(first, second):
    assert_close(first, second, 1e-5)
    assert_same_metrics(first, second, 1e-5)


def test_replicas_match_one_device_and_take_turns_with_it(
    trainer, spread, job_of, arrays, tmp_path
):
    """Batches of 9 rows in pieces of 5 and 4, and last a single row. One row holds a NaN."""
    np.savez(tmp_path / "validation.npz", x=arrays["x"][:7] + 1, y=arrays["y"][:7])
    x = arrays["x"].copy()
    x[17, 0] = np.nan
    model = [
        layers.Dense(6, "tanh", activity_regularizer=keras.regularizers.L2(0.1)),
        layers.BatchNormalization(momentum=0.5),
        layers.Dense(3, kernel_regularizer=keras.regularizers.L2(0.01)),
    ]
    job = merged(
        job_of(model, x=x),
        data={"validation": tmp_path / "validation.npz", "validation_fraction": None},
        optimizer={"type": "sgd", "momentum": 0.9},
        clip={"global_norm": 0.5},
        train={"steps": 8, "batch_size": 9, "microbatches": 2, "recompute": True},
        summaries={"histograms_every_steps": 5},
        checkpoint={"every_steps": 3, "keep": "all"},
    )
    alone = trainer.train(job, resume=steered())
    run = spread.train(job, resume=cut_at(3, alone), export=True)
    assert_same_results(run, alone)
    assert_same_results(trainer.train(job, resume=cut_at(6, run)), alone)
    assert run["skipped"].tolist() == [0, 1, 0, 0, 0, 0, 1, 0] and run["grad_scale"][3] < 1
    assert run.events_of("bad_step")[-1].data["non_finite_rows"][0]["row"] == 17
    squares = [[each.sum_squares for _, each in one.histograms] for one in (run, alone)]
    assert squares[0] == pytest.approx(squares[1], rel=1e-4, abs=1e-9)

    (report,), (expected,) = run.outcome.reports, alone.outcome.reports
    assert (report.rows, report.confusion) == (7, expected.confusion)
    losses = [{row.row: row.loss for row in each.worst} for each in (report, expected)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)

    served, _ = run.served()
    assert served["serving_default"](x=x[:3])["probabilities"].shape == (3, 3)
    file = run.outcome.export.path.with_suffix("") / "saved_model/1/saved_model.pb"
    (graph,) = SavedModel.FromString(file.read_bytes()).meta_graphs
    nodes = [node for function in graph.graph_def.library.function for node in function.node_def]
    assert {node.device for node in nodes} <= {"", "/device:CPU:0", "/device:CPU:*"}
    assert not any(node.op.startswith("Collective") for node in nodes)


def test_replicas_thaw_average_and_clip_as_one_device_does(trainer, spread, job_of):
    model = [
        layers.Dense(6, "tanh", name="layer_0"),
        layers.BatchNormalization(momentum=0.5, name="norm"),
        layers.Dense(5, "tanh", name="layer_1"),
        layers.Dense(3, name="head"),
    ]
    job = merged(
        job := job_of(model),
        data={"validation": job["data"]["train"], "validation_fraction": None},
        optimizer={"type": "muon", "layer_decay": 0.8},
        groups=[{"match": "^head/", "optimizer": {"type": "sgd", "momentum": 0.9}}],
        schedule={"type": "one_cycle", "learning_rate": 0.01},
        freeze={"only": "^head/", "until_step": 2, "thaw_every_steps": 3},
        average={"decay": 0.5},
        clip={"adaptive": 0.5, "auto": True},
        train={"steps": 8, "batch_size": 37},
        checkpoint={"every_steps": 4, "keep": "all"},
    )
    alone = trainer.train(job)
    run = spread.train(job, resume=cut_at(4, alone))
    assert_same_results(run, alone)
    for name, values in alone.averaged().items():
        np.testing.assert_allclose(run.averaged()[name], values, rtol=0, atol=1e-5)
    assert run.state()["clip/auto"] == pytest.approx(alone.state()["clip/auto"], rel=1e-3)


def test_the_xla_that_gpus_get_updates_each_replicas_own_variables(trainer, spread, job_of):
    job = merged(job_of([layers.Dense(3)]), optimizer={"type": "adam"}, average={"decay": 0.5})
    job = merged(job, freeze={"match": "kernel", "until_step": 2})
    job = merged(job, data={"validation": job["data"]["train"], "validation_fraction": None})
    assert_same_results(spread.train(job, posing_as="gpu"), trainer.train(job))


def test_each_replica_and_microbatch_draws_its_own_mask(two_hosts, job_of):
    """One row of ones for each, so that an input's weight moves by how many of them kept it."""
    rows, head = 8, layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    job = job_of([layers.Dropout(0.5), head], x=np.ones((rows, 4000), "f"), y=np.ones(rows, "f"))
    train = {"steps": 1, "microbatches": 2, "batch_size": rows, "compile": True}
    job = merged(job, task="regression", schedule={"learning_rate": 1}, train=train)
    (kernel,) = two_hosts.train(job).weights().values()
    kept = kernel * rows / 4
    assert set(kept.ravel()) == set(range(rows + 1))
    assert kept.var() == pytest.approx(rows / 4, rel=0.1)


def test_a_job_that_rolled_back_resumes_to_the_same_bytes(two_hosts, job_of):
    """The rate overflows the weights at step 3, and is sound once it has been scaled down."""
    job = merged(
        job_of([layers.Dropout(0.3), layers.Dense(3)]),
        optimizer={"type": "adam"},
        guard={"max_bad_steps": 1, "rollbacks": 1, "rollback_learning_rate_factor": 2.0**-126},
        train={"steps": 8, "precision": "mixed_float16"},
        checkpoint={"every_steps": 5},
    )
    run = Run(None)
    run.journal = {1: Adjustment(number=1, step=3, learning_rate_scale=2.0**124)}
    run = two_hosts.train(job, resume=run)
    assert run.rewinds[-1].rollback.step == 0 and not run["skipped"][4:].any()

    again = cut_at(5, run)
    again.rewinds = list(run.rewinds)
    assert_same_run(two_hosts.train(job, resume=again), run)


def test_hosts_with_other_data_both_say_so(cluster, job_of, arrays, tmp_path):
    jobs = [
        job_of([layers.Dense(3)], **{k: v[:rows] for k, v in arrays.items()}) for rows in (9, 8)
    ]
    runs = [
        host.start(tmp_path, job, ends="invalid_data")
        for host, job in zip(cluster, jobs, strict=True)
    ]
    assert {run.result(TIMEOUT_SECONDS).outcome.message for run in runs} == {
        "The job's hosts differ in their data: the number of training rows is 9 on "
        "127.0.0.1:7000 and 8 on 127.0.0.1:7001."
    }


def test_hosts_with_other_variables_fail_the_job_and_drain_no_worker(cluster, job_of, tmp_path):
    jobs = [job_of([layers.Dense(width), layers.Dense(3)]) for width in (4, 5)]
    runs = [
        host.start(tmp_path, job | {"data": jobs[0]["data"]}, ends="internal")
        for host, job in zip(cluster, jobs, strict=True)
    ]
    for outcome in (run.result(TIMEOUT_SECONDS).outcome for run in runs):
        assert outcome.message.startswith("The job's hosts differ in their model: variable 0 is")
        assert not outcome.is_fault_of_host


def test_hosts_with_other_revisions_lose_the_attempt_whatever_follows_from_that():
    facts = [
        {"pretrained model": {"revision": name}, "data": {"rows": name}, "model": {}}
        for name in "ab"
    ]
    channel = mock.Mock(**{"broadcast.side_effect": map(json.dumps, facts)})
    with pytest.raises(Exception, match="revision is a on one:1 and b on two:2") as raised:
        check_consistency(facts[0], Cluster(addresses=["one:1", "two:2"], rank=0), channel)
    failure = failure_of(raised.value)
    assert (failure.code, failure.is_fault_of_host) == ("worker_lost", False)


def test_adapters_on_chats_match_one_device(trainer, spread, chat_job):
    """The last batch leaves replicas with no row of their own."""
    job = merged(chat_job(lora={"rank": 2}, chats=[*CHATS, CHATS[0]]), optimizer={"type": "sgd"})
    assert_close(spread.train(job), trainer.train(job), 1e-5)


def test_losing_a_host_is_a_fault_of_the_machine(cluster, job_of, tmp_path):
    """It comes last, as it ends the shared hosts."""
    chief, follower = cluster
    job = merged(job_of([layers.Dense(3)]), train={"steps": 10**9}, checkpoint={"every_steps": 2})
    follower.start(tmp_path, job)
    run = chief.start(tmp_path, job, ends="worker_lost")
    for _ in range(10 * TIMEOUT_SECONDS):
        if run.done() or any(tmp_path.glob("attempt-*/step-*")):
            break
        time.sleep(0.1)
    follower.kill()
    assert "Another host of the job was lost" in run.result(TIMEOUT_SECONDS).outcome.message


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_replicas_weigh_classes_and_rows_as_one_device_does(
    trainer, mirrored, job_of, arrays, task
):
    """The replicas get unequal shares of the labels, and one gets only padding at the end."""
    targets = arrays["y"] if task == "classification" else arrays["x"][:, :3] > 0.5
    job = merged(
        job_of([layers.Dense(3)], y=targets, sample_weight=np.abs(arrays["x"][:, 3])),
        task=task,
        loss="focal",
        train={"batch_size": 9, "class_weight": "balanced", "label_smoothing": 0.1},
    )
    assert_same_results(mirrored.train(merged(job, train={"microbatches": 2})), trainer.train(job))
