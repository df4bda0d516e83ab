"""The steps that a GPU or a TPU would get, compiled by XLA for the CPU in their place."""

import logging
import os
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from service.devices import Device
from service.training import device_check
from service.training.distribution import visibility
from service.training.runner.feeds import LENGTH, Feed, length_buckets
from tests.support.accelerators import Gpu, Tpu
from tests.support.stand_ins import stand_in
from tests.support.trainer import Trainer, assert_close, assert_same_metrics, merged


@pytest.fixture
def questions_job(tmp_path, monkeypatch):
    job = stand_in("questions", tmp_path, monkeypatch, "bert")
    job = merged(job, model={"dropout": 0}, data={"max_length": 32, "shuffle": False})
    return job | {"optimizer": {"type": "sgd"}, "schedule": {"learning_rate": 0.1}}


def test_a_tpu_takes_batch_statistics_from_the_real_rows_of_each_microbatch(
    trainer, train_on, penguins
):
    job = {
        "task": "regression",
        "model": {"type": "mlp", "hidden": [4], "batch_norm": True},
        "data": {"train": penguins, "target": "year"},
        "optimizer": {"type": "rmsprop", "epsilon": 0.01},
        "clip": {"global_norm": 0.5},
        "guard": {"action": "zero"},
        "train": {"epochs": 1, "batch_size": 100, "microbatches": 2},
    }
    assert_same_metrics(train_on(tpu := Tpu(), job), trainer.train(job), 1e-5)
    assert len(tpu.shapes["step"]) == 1


def test_a_gpu_gets_texts_in_buckets_with_the_unpadded_results(
    trainer, train_on, questions_job, caplog
):
    caplog.set_level(logging.INFO, "service")
    job = merged(questions_job, train={"batch_size": 5, "steps": 2})
    with mock.patch.object(Feed, "signature", autospec=True, side_effect=Feed.signature) as seen:
        run = train_on(Gpu("gpu"), job)
    chunk = seen.call_args_list[0].args[1]
    assert chunk["token_ids"].shape == (2, 5, 16) and chunk[LENGTH].tolist() == [16, 16]
    assert "Using 1 GPU, with XLA" in caplog.text
    assert_close(run, trainer.train(job))


@pytest.mark.parametrize(
    ("longest", "max_length", "buckets"),
    [(5, 128, [8]), (50, 128, [8, 16, 32, 56]), (509, 510, [64, 128, 256, 510])],
)
def test_buckets_are_few_and_fit_the_models_positions(longest, max_length, buckets):
    assert length_buckets(longest, max_length) == buckets


def test_a_model_that_xla_cannot_take_trains_without_it_but_not_on_a_tpu(train_on, job_of, caplog):
    caplog.set_level(logging.INFO, "service")
    model = [layers.RandomRotation(0.1), layers.Flatten(), layers.Dense(3)]
    job = merged(job_of(model, x=np.ones((37, 4, 4, 1), np.float32)), train={"steps": 1})
    train_on(Gpu("gpu"), job)
    assert "Using 1 GPU, without XLA" in caplog.text
    (fault,) = train_on(Tpu(), job, ends="invalid_spec").outcome.faults
    assert fault.field == "resources.device" and "ImageProjectiveTransform" in fault.message


@pytest.mark.parametrize("kind", ["gpu", "tpu"])
def test_an_accelerator_that_cannot_be_used_fails_the_job(tmp_path, penguins_job, kind):
    if tf.config.list_physical_devices(kind.upper()):
        pytest.skip(f"this machine has a {kind.upper()}")
    trainer = Trainer(tmp_path, devices=[Device(kind=kind, index=3, model="Z1")])
    run = trainer.train(penguins_job, ends="internal")
    assert f"{kind}:3 (Z1), and cannot use it: TensorFlow finds no" in run.outcome.message
    assert not run.history


def test_a_check_passes_on_a_sound_device_and_names_the_operation_that_fails(monkeypatch):
    def without_cudnn(*_, **__):
        raise tf.errors.UnimplementedError(None, None, "DNN library is not found")

    assert device_check.fault_of([Device()]) is None
    monkeypatch.setattr(tf.nn, "conv2d", without_cudnn)
    assert device_check.fault_of([Device()]) == "a convolution fails: DNN library is not found"
    monkeypatch.setattr(tf.nn, "conv2d", lambda ones, *_, **__: ones * 0)
    assert device_check.fault_of([Device()]) == "a convolution gives wrong numbers"


def test_a_trainer_sees_only_the_accelerators_that_it_is_given(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    visibility.show_only([Device(kind="gpu", uuid="GPU-b"), Device(kind="gpu", uuid="GPU-a")])
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-b,GPU-a"
    visibility.show_only([Device(kind="cpu")])
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
