import csv

import numpy as np
import pytest
import tensorflow as tf

from service.inputs.names import input_names
from service.inputs.table import input as table_input
from tests.support.tables import write_table
from tests.support.trainer import merged


def test_a_table_export_takes_raw_columns_and_answers_in_the_targets_units(trainer, tmp_path):
    sizes = np.random.default_rng(0).uniform(50, 150, 200)
    rows = [
        (size, ["Köln", "Bonn"][at % 2], 1, 1000 * size + 5e4 * (at % 2))
        for at, size in enumerate(sizes)
    ]
    with (tmp_path / "flats.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [("living area", "Städte", "class", "price"), *rows]
        )
    job = {
        "task": "regression",
        "model": {"type": "mlp", "hidden": []},
        "data": {"train": tmp_path / "flats.csv", "target": "price"},
        "optimizer": {"type": "sgd"},
        "schedule": {"learning_rate": 0.2},
        "train": {"steps": 100, "precision": "mixed_bfloat16"},
    }
    run = trainer.train(job, export=True)
    served, manifest = run.served()

    inputs = manifest["signatures"]["serving_default"]["inputs"]
    columns = {"living_area": "living area", "Stadte": "Städte", "class_": "class"}
    assert {name: each["column"] for name, each in inputs.items()} == columns
    given = {
        "living area": tf.constant([100, 100, np.nan], tf.float32),
        "Stadte": tf.constant([" Ko\u0308ln", "Bonn", "elsewhere"]),
        "class_": tf.ones(3),
    }
    values = served["serving_default"](**given)["value"].numpy()
    assert values[:2] == pytest.approx([100_000, 150_000], rel=0.01) and np.isfinite(values[2])
    assert run.best.value < 1000 and manifest["step"] == run.best.step


def test_input_names_are_distinct_and_a_valid_name_keeps_itself():
    names = input_names(["a b", "a_b", "a/b", "1st", "名"])
    assert list(names.values()) == ["a_b_", "a_b", "a_b__", "arg_1st", "arg__"]


def test_an_export_holds_the_best_weights_and_no_optimizer_state(
    trainer, penguins_job, tmp_path, arrays
):
    np.savez(tmp_path / "arrays.npz", **arrays)
    job = merged(
        penguins_job,
        model={"type": "mlp", "hidden": []},
        schedule={"type": "piecewise", "boundaries": [10], "values": [0.01, 0]},
        evaluation={"every_steps": 5},
    )
    run = trainer.train(job | {"data": {"train": tmp_path / "arrays.npz"}}, export=True)
    served, manifest = run.served()

    assert manifest["step"] == run.best.step < 30 and manifest["labels"] == ["0", "1", "2"]
    exported = [variable.numpy() for variable in served["serving_default"].variables]
    best = run.weights(run.best.step)
    assert sorted(each.tobytes() for each in exported) == sorted(
        each.tobytes() for each in best.values()
    )


def test_an_export_that_disagrees_with_the_model_fails_the_job(trainer, penguins_job, monkeypatch):
    monkeypatch.setattr(
        table_input, "category_places", lambda cells, _: tf.fill(tf.shape(cells), -1)
    )
    run = trainer.train(penguins_job, export=True, ends="internal")
    assert "differs from the trained model" in run.outcome.message and run.kept


def test_the_export_is_checked_on_the_right_one_of_two_files_with_one_name(trainer, tmp_path):
    (tmp_path / "later").mkdir()
    first = write_table(tmp_path / "rows.csv", x=[1.5], y=[3.0])
    second = write_table(tmp_path / "later" / "rows.csv", x=[2.5, 3.5, 4.5], y=["", 7.0, 9.0])
    job = {
        "task": "regression",
        "model": {"type": "mlp", "hidden": []},
        "data": {"train": [first, second], "target": "y", "validation_fraction": 0},
        "train": {"steps": 1},
    }
    assert trainer.train(job, export=True).outcome.export.size
