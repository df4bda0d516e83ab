"""Mixed precision must not round ids, nor numbers that are still to be standardised."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from service import protocol
from service.training import loading
from tests.support.trainer import merged

# Neither bfloat16 nor float16 holds an odd number above 2,048.
IDS = np.tile(np.float32([2049, 2051]), (37, 1))
ONE_STEP = {"precision": "mixed_bfloat16", "steps": 1}


def words():
    return layers.Embedding(2060, 3, name="words")


def stack(*first):
    return keras.Sequential([keras.Input([2]), *first, layers.Flatten(), layers.Dense(3)])


def graph(lookup):
    rows = keras.Input([2])
    joined = layers.Concatenate()([layers.Flatten()(lookup(rows)), layers.Dense(1)(rows * 1e-3)])
    return keras.Model(rows, layers.Dense(3)(joined))


MODELS = {
    "reshaped": lambda: stack(layers.Reshape([2, 1]), layers.Identity(), words()),
    "wrapped": lambda: stack(layers.Reshape([2, 1]), layers.TimeDistributed(words())),
    "sliced": lambda: graph(lambda rows: words()(layers.Flatten()(rows)[:, :2])),
    "cast": lambda: graph(lambda rows: words()(ops.cast(layers.Flatten()(rows), "int32"))),
}


def rows_that_learnt(trainer, job):
    (before, after) = (
        next(values for name, values in run.weights().items() if name.endswith("embeddings"))
        for run in (trainer.train(merged(job, schedule={"learning_rate": rate})) for rate in (0, 1))
    )
    return np.flatnonzero((before != after).any(axis=1)).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_float_ids_reach_their_own_rows_of_an_embedding(trainer, job_of, name):
    job = merged(job_of(MODELS[name](), x=IDS), train=ONE_STEP)
    assert rows_that_learnt(trainer, job) == [2049, 2051]


class Own(keras.Model):
    def __init__(self):
        super().__init__()
        self.words, self.head = words(), layers.Dense(3, name="head")

    def call(self, rows):
        found = tf.map_fn(lambda row: tf.reduce_sum(self.words(row), 0), rows)
        return self.head(tf.concat([found, rows * 1e-3], axis=1))


def test_a_subclass_that_takes_float_ids_stays_in_float32_and_the_plan_says_so(trainer, plugin_job):
    job = merged(plugin_job(Own, x=IDS), train=ONE_STEP)
    assert rows_that_learnt(trainer, job) == [2049, 2051]
    assert "train.precision does not apply to " in " ".join(trainer.plan(job).warnings)


def test_numbers_are_standardised_before_they_are_rounded(trainer, job_of, arrays):
    scaling = layers.Normalization(mean=2000, variance=1)
    job = job_of([layers.Flatten(), scaling, layers.Dense(3)], x=arrays["x"] + 2000)
    exact = trainer.train(merged(job, train={"steps": 1}))["loss"][0]
    mixed = trainer.train(merged(job, train=ONE_STEP))["loss"][0]
    assert mixed != exact and mixed == pytest.approx(exact, rel=0.01)


def test_no_other_layer_stays_in_float32(trainer, job_of):
    inputs = trainer.inputs(merged(job_of(MODELS["sliced"](), x=IDS), train=ONE_STEP))
    network = loading.build_from_files(protocol.Plan(inputs=inputs), lambda _: None)[0].network
    assert [type(layer) for layer in network.exact_layers] == [layers.Flatten]
    assert not any("train.precision" in warning for warning in network.warnings)
