"""Values keep their meaning from the file to the export."""

import json
import random
from datetime import UTC, date, datetime, timedelta

import keras
import numpy as np
import pytest
import tensorflow as tf

from service.inputs.names import input_names
from service.inputs.table.cells import category_places, number_values
from service.inputs.table.columns import CategoryColumn, NumberColumn
from service.protocol import as_metric
from tests.support.tables import write_table
from tests.support.trainer import assert_same_bytes, merged, predict


@pytest.fixture
def job_on(tmp_path):
    def job(task, name="table.csv", steps=150, **columns):
        return {
            "task": task,
            "model": {"type": "mlp", "hidden": [16]},
            "data": {"train": write_table(tmp_path / name, **columns), "target": "y"},
            "schedule": {"learning_rate": 0.02},
            "train": {"steps": steps},
            "evaluation": {"every_steps": steps},
        }

    return job


def random_table(seed):
    draw, start = random.Random(seed), datetime(2023, 5, 1)

    def column(cell):
        return [None if draw.random() < 0.1 else cell() for _ in range(50)]

    return {
        "code": column(lambda: draw.choice(["007", "07", "70", "01.10"])),
        "card": column(lambda: 2**62 + draw.randrange(4)),
        "time": column(lambda: 1_700_000_000_000 + draw.randrange(60_000)),
        "day": column(lambda: start.date() + timedelta(draw.randrange(400))),
        "seen": column(lambda: start + timedelta(seconds=draw.randrange(10**7))),
        "member": column(lambda: draw.random() < 0.5),
        "size": column(lambda: round(draw.gauss(0, 9), 9)),
        "colour": column(lambda: draw.choice(["red", "gr\u00fcn", "a, b"])),
        "y": column(lambda: draw.choice(["01", "1", "1.0"])),
    }


@pytest.mark.parametrize("seed", range(2))
def test_one_table_gives_the_same_model_in_every_format(trainer, job_on, seed):
    first, *others = (
        trainer.train(
            job_on("classification", f"table.{suffix}", 4, **random_table(seed)),
            export=suffix == "csv",
        )
        for suffix in ("csv", "tsv", "jsonl", "parquet", "xlsx")
    )

    def preprocessing(run):
        """Without how the file wrote its cells, which only formats of text show."""
        text = (run.kept[4].folder / "preprocessing.json").read_text()
        return json.loads(text, object_hook=lambda each: each | {"notation": None})

    types = [
        "category",
        "category",
        "number",
        "date",
        "date",
        "boolean",
        "number",
        "category",
        "category",
    ]
    assert [column.type for column in first.planned.data.columns] == types
    for other in others:
        assert preprocessing(other) == preprocessing(first)
        assert_same_bytes(other.weights(), first.weights())


def test_numbers_are_centred_before_they_are_rounded(trainer, job_on):
    start, times = 1_650_000_000_000, np.random.default_rng(0).integers(0, 30_000, 300)
    run = trainer.train(
        job_on("regression", sent=start + times, y=start + times + 2000), export=True
    )
    assert run.best.value < 500
    arrivals = predict(run, sent=[start + 1000.0, start + 20_000.0])["value"]
    np.testing.assert_allclose(arrivals - start, [3000, 22_000], atol=1000)


def test_an_array_is_centred_too(trainer, job_of):
    times = np.random.default_rng(0).integers(0, 30_000, (200, 2))
    job = merged(
        job_of([], x=times + 1.6e12, y=times[:, 0] > 15_000),
        model={"type": "mlp", "hidden": []},
        train={"steps": 60},
    )
    run = trainer.train(job, export=True)
    assert predict(run, x=[[1.6e12 + 900, 1.6e12], [1.6e12 + 29_000, 1.6e12]])[
        "label"
    ].tolist() == [b"0", b"1"]


def test_a_nearly_constant_column_cannot_blow_up_a_prediction(trainer, job_on):
    x = np.random.default_rng(0).normal(size=200)
    steady = {
        "sum": [0.1 + 0.2, 0.3] * 100,
        "single": [0.7, float(np.float32(0.7))] * 100,
        "fixed": [5000] * 200,
        "rare": [0.0] * 199 + [1e-6],
    }
    job = merged(
        job_on("regression", x=x, y=3 * x, **steady),
        data={"validation_fraction": 0},
        evaluation={"every_steps": None},
    )
    run = trainer.train(job, export=True)
    usual, moved, far = predict(
        run,
        x=[1.0] * 3,
        sum=[0.3, 0.31, 0.3],
        single=[0.7, 0.8, 0.7],
        fixed=[5000, 9000, 5000],
        rare=[0, 0, 1.0],
    )["value"]
    assert usual == moved == pytest.approx(3, abs=0.3) and abs(far) < 30


def test_a_date_gives_its_part_of_the_week_and_is_served_as_text(trainer, job_on):
    days = [date(2022, 1, 1) + timedelta(day) for day in range(500)]
    kinds = ["weekend" if day.weekday() > 4 else "workday" for day in days]
    run = trainer.train(job_on("classification", day=days, y=kinds), export=True)
    assert set(run.planned.data.examples[0].inputs) == {
        "day",
        *(f"day ({cycle} {part})" for cycle in ("year", "week") for part in ("sin", "cos")),
    }
    labels = predict(run, day=["2023-06-03", "2023-06-05T00:00:00Z", ""])["label"]
    assert labels[:2].tolist() == [b"weekend", b"workday"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="day takes ISO 8601 dates"):
        predict(run, day=["3 June"])


def test_an_export_reads_dates_as_python_does():
    draw = random.Random(0)
    moments = [
        datetime(1890, 1, 1) + timedelta(seconds=draw.randrange(8 * 10**9)) for _ in range(300)
    ]
    texts = [
        each.isoformat(draw.choice("T ")) + draw.choice(["", "Z", ".25", "+05:30", "-0800"])
        for each in moments
    ]
    texts += ["2024-02-29", "2000-02-29", "2023-12-31T23:00+14:00", "2000-03-01T07:05"]
    parsed = map(datetime.fromisoformat, texts)
    expected = [each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in parsed]
    column = NumberColumn("day", 0, 1, False, type="date")
    assert number_values(tf.constant(texts), column).numpy().tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-31", "2023-02-29", "1900-02-29", "2024-04-31"),
        *("2024-01-01 09:00-17:00", "2024-01-01T09:00+25:00", "2024-01-01T09:00+01:99"),
    ],
)
def test_an_export_refuses_a_day_or_a_zone_that_does_not_exist(text):
    with pytest.raises(tf.errors.InvalidArgumentError, match="day takes ISO 8601 dates"):
        number_values(tf.constant([text]), NumberColumn("day", 0, 1, False, type="date"))


def test_names_that_ascii_cannot_spell_stay_apart():
    assert list(input_names(["\u6e29\u5ea6", "\u6e7f\u5ea6", "Gr\u00f6\u00dfe"]).values()) == [
        "u6e29u5ea6",
        "u6e7fu5ea6",
        "Gro_e",
    ]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_row_of_weight_two_counts_as_two_rows(trainer, job_of, arrays, task):
    weights = np.arange(37) % 3
    repeated = {name: np.repeat(values, weights, axis=0) for name, values in arrays.items()}
    model = keras.Sequential(
        [keras.Input([4], name="x"), keras.layers.Dense(3 if task == "classification" else 1)]
    )
    jobs = [job_of(model, sample_weight=weights), job_of(model, **repeated)]
    weighed, plain = (
        trainer.train(
            merged(
                job,
                task=task,
                data={"validation": job["data"]["train"], "validation_fraction": None},
                train={"batch_size": 64, "microbatches": 2, "steps": 3},
            )
        )
        for job in jobs
    )
    for name in plain.history:
        if name.startswith(("loss", "grad_norm", "eval/")):
            np.testing.assert_allclose(weighed[name], plain[name], rtol=1e-5, err_msg=name)


def test_the_test_file_is_scored_once_with_the_best_checkpoint(trainer, job_on, tmp_path):
    x = np.random.default_rng(0).normal(size=80)
    # Training makes these rows worse, so the first checkpoint is the best.
    other = write_table(tmp_path / "other.csv", x=x, y=-x)
    job = merged(
        job_on("regression", steps=40, x=x, y=x),
        data={"validation": other, "test": other},
        evaluation={"every_steps": 2},
    )
    run = trainer.train(job, export=True)
    best = run.kept[run.best.step].metrics
    assert run.best.step < 40
    # A report adds up its rows' losses in float64, and an evaluation in float32.
    (validation,) = (each for each in run.outcome.reports if each.split == "validation")
    assert validation.checkpoint == run.best.step
    assert run.outcome.test_metrics == {
        "test/loss": as_metric(validation.metrics["loss"]),
        **{f"test/{name}": best[f"eval/{name}"] for name in ("rmse", "mae", "r2")},
    }
    assert run.served()[1]["metrics"]["test/rmse"] == best["eval/rmse"]


@pytest.mark.parametrize(("outputs", "labels"), [(3, ["1", "2", "3"]), (5, list("01234"))])
def test_labels_from_one_fit_the_models_outputs(trainer, job_of, arrays, outputs, labels):
    job = merged(job_of([keras.layers.Dense(outputs)], y=arrays["y"] + 1), train={"steps": 150})
    run = trainer.train(job, export=True)
    assert run.served()[1]["labels"] == labels
    assert (predict(run, x=arrays["x"])["label"].astype(int) == arrays["y"] + 1).mean() > 0.7


def test_an_input_may_be_its_own_target(trainer, job_of):
    job = merged(
        job_of([keras.layers.Dense(4)]),
        task="regression",
        data={"target": "x"},
        train={"steps": 200},
    )
    assert trainer.train(job)["loss"][-1] < 0.01


def test_long_integers_and_codes_reach_a_lookup_exactly(trainer, job_on, tmp_path):
    cards, zips = [2**60, 2**60 + 1], ["007", "7"]
    card, zip_ = (
        keras.Input([1], dtype="int64", name="card"),
        keras.Input([1], dtype="string", name="zip"),
    )
    found = [
        keras.layers.IntegerLookup(vocabulary=cards, output_mode="one_hot")(card),
        keras.layers.StringLookup(vocabulary=zips, output_mode="one_hot")(zip_),
    ]
    keras.Model([card, zip_], keras.layers.Dense(4)(keras.layers.Concatenate()(found))).save(
        tmp_path / "m.keras"
    )
    columns = {
        "card": cards * 20,
        "zip": [zips[0], zips[0], zips[1], zips[1]] * 10,
        "y": list("abcd") * 10,
    }
    job = merged(
        job_on("classification", **columns),
        model={"type": "keras", "file": tmp_path / "m.keras"},
        data={"inputs": {"card": "card", "zip": "zip"}},
    )
    assert trainer.train(job, export=True).best.value == 1


@pytest.mark.parametrize(("scale", "seen"), [(None, 30), (False, 30), (True, -1)])
def test_a_model_that_scales_its_inputs_gets_them_as_they_are(
    trainer, job_on, tmp_path, scale, seen
):
    layers = [keras.layers.Normalization(mean=40, variance=100), keras.layers.Dense(2)]
    keras.Sequential([keras.Input([1]), *layers]).save(tmp_path / "m.keras")
    job = job_on("classification", age=[30, 50] * 20, y=list("ab") * 20)
    plan = trainer.plan(
        merged(job, model={"type": "keras", "file": tmp_path / "m.keras"}, data={"scale": scale})
    )
    assert plan.data.examples[0].inputs == {"age": seen}
    assert any("unscaled" in warning for warning in plan.warnings) == (scale is None)


def test_the_plan_shows_rows_as_the_model_gets_them(trainer, job_on):
    job = job_on(
        "classification",
        size=[1, None, 3, None],
        colour=["red", None, "blue", "red"],
        y=list("abab"),
    )
    data = trainer.plan(
        merged(job, data={"validation_fraction": 0}, evaluation={"every_steps": None})
    ).data
    assert (data.rows, [each.count for each in data.labels]) == ({"train": 4}, [2, 2])
    assert [(each.row, each.inputs, each.target) for each in data.examples[:2]] == [
        (0, {"size": -1, "colour": "red", "size (missing)": 0}, "a"),
        (1, {"size": 0, "colour": None, "size (missing)": 1}, "b"),
    ]


def test_an_export_knows_the_other_spellings_of_a_category():
    column = CategoryColumn("c", ["2.0", "3", "3.0", "True", "x"])
    cells = tf.constant(["2", "2.0", "3", "3.0", "3.00", "true", "1", "X", ""])
    assert category_places(cells, column).numpy().tolist() == [0, 0, 1, 2, -1, 3, 3, -1, -1]
