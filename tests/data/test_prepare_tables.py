import hashlib
import io
import json
from collections import Counter
from functools import partial

import numpy as np
import pytest

from service.data import records, workspace
from service.data.examples import TARGET, UNKNOWN
from service.data.files import InvalidData, Source
from service.inputs.table.columns import CATEGORIES, NUMBERS
from service.job_spec.parsing import parse_spec
from service.protocol import JobInputs
from service.specs.faults import InvalidSpec
from service.tasks.classification.labels import Labels
from service.tasks.custom.codec import RawTarget
from service.training.model.datasets import prepare

KERAS = {"type": "keras", "file": "model.keras"}
PLUGIN = {"type": "plugin", "name": "mine"}


@pytest.fixture(params=["in memory", "on disk"])
def load(request, tmp_path, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(records, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(records, "CHUNK_BYTES", 1000)

    def sources(files):
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            (tmp_path / name).write_bytes(content)
            yield Source(name, tmp_path / name, hashlib.sha256(content).hexdigest())

    def load(train, validation=None, task="classification", model="mlp", how=prepare, **data):
        data = {"train": list(train), "validation": validation and list(validation), **data}
        spec = parse_spec({"task": task, "model": model, "data": data, "train": {"steps": 1}}).spec
        files = {
            "data.train": list(sources(train)),
            "data.validation": list(sources(validation or {})),
        }
        return how(JobInputs(spec=spec, files=files, cache=tmp_path / "cache"))

    return load


def csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def everything(examples):
    return examples.take(np.arange(len(examples)))


def origins(examples):
    return examples.origins(np.arange(len(examples)))


def test_types_scaling_and_vocabularies_come_from_the_training_rows(load):
    train = {"a.csv": "size,colour,y\n1,red,b\n3, red ,a\nNA,,a\ninf,blue,b\n"}
    dataset = load(train, {"b.csv": "Y,Colour,size\nc,green,100\na,red,\n"}, target="y")
    (size,), (colour,) = dataset.inputs.numbers, dataset.inputs.categories
    assert (size.mean, size.scale, size.has_missing) == (2, 1, True)
    assert (colour.vocabulary, dataset.target) == (["blue", "red"], Labels(["a", "b"]))
    batch, held_out = everything(dataset.train), everything(dataset.validation)
    np.testing.assert_array_equal(batch[NUMBERS][:, 0], [1, 3, np.nan, np.inf])
    assert batch[CATEGORIES][:, 0].tolist() == [1, 1, UNKNOWN, 0]
    assert held_out[CATEGORIES][:, 0].tolist() == [UNKNOWN, 1]
    assert held_out[TARGET].tolist() == [UNKNOWN, 0]
    assert dataset.warnings == ["labels found only in validation, in 1 row: c"]


def test_held_out_rows_teach_nothing(load):
    rows = [(row * 1.5, f"c{row}", row**2) for row in range(300)]
    dataset = load(
        {"a.csv": csv("x,c,y", rows)}, task="regression", target="y", features=["x", "c"]
    )
    kept = np.array([row for _, row, _ in origins(dataset.train)])
    assert len(kept) == 270
    assert dataset.inputs.numbers[0].scale == pytest.approx((kept * 1.5).std())
    assert dataset.target.mean == pytest.approx((kept**2).mean())
    assert set(dataset.inputs.categories[0].vocabulary) == {f"c{row}" for row in kept}


def test_origins_survive_drops_splits_and_several_files(load):
    files = {
        name: csv("x,y", [(first + row, "" if row % 7 == 0 else row % 2) for row in range(100)])
        for name, first in (("a.csv", 0), ("b.csv", 1000))
    }
    dataset = load(files, target="y")
    assert len(dataset.train) + len(dataset.validation) == 170
    assert 'dropped 30 rows of a.csv and 1 other file without a target ("y")' in dataset.warnings
    for examples in (dataset.train, dataset.validation):
        indices = np.random.default_rng(0).permutation(len(examples))
        expected = [row + 1000 * (file == "b.csv") for file, row, _ in examples.origins(indices)]
        assert examples.take(indices)[NUMBERS][:, 0].tolist() == expected
    assert not set(origins(dataset.train)) & set(origins(dataset.validation))


def test_the_split_is_stratified_seeded_and_capped(load):
    labels = ["a"] * 700 + ["b"] * 299 + ["alone"]
    files = {"a.csv": csv("x,y", enumerate(labels))}
    first, other = (origins(load(files, target="y", split_seed=seed).validation) for seed in (0, 1))
    assert Counter(labels[row] for _, row, _ in first) == {"a": 70, "b": 30}
    assert first != other
    many = {"b.csv": csv("x,y", enumerate("ab" * 6000))}
    assert len(load(many, target="y", validation_fraction=0.9).validation) == 10_000
    assert load(files, target="y", validation_fraction=0).validation is None


def test_numeric_labels_sort_as_numbers_and_are_names(load):
    dataset = load({"a.csv": "x,y\n1,10\n2,2.0\n3,2\n4,-1\n"}, target="y", validation_fraction=0)
    assert dataset.target == Labels(["-1", "2", "2.0", "10"])


def test_a_column_that_is_empty_in_one_file_stays_numeric(load):
    files = {"a.csv": "x,z,y\n,1,a\n,2,b\n", "b.csv": "x,z,y\n1.5,3,a\n"}
    dataset = load(files, target="y", validation_fraction=0)
    assert [column.name for column in dataset.inputs.numbers] == ["x", "z"]


def test_a_vocabulary_keeps_the_commonest_values(load):
    common = [f"b{number:03}" for number in range(1000)]
    rows = [(value, at % 2) for at, value in enumerate(["a", *common, *common])]
    dataset = load({"a.csv": csv("c,y", rows)}, target="y", validation_fraction=0)
    assert dataset.inputs.categories[0].vocabulary == common


def test_warnings_name_ids_shared_rows_and_labels_that_look_missing(load):
    rows = [(row, f"user{row}", row % 3 + 0.5, ["a", "NA"][row % 2]) for row in range(40)]
    train, validation = (csv("number,user,x,y", part) for part in (rows, rows[:3]))
    warnings = load({"a.csv": train}, {"b.csv": validation}, target="y").warnings
    starts = [
        'the column "number" is left',
        'the column "user" is left',
        '"NA" in "y"',
        "3 of 3 valid",
    ]
    assert all(text.startswith(start) for text, start in zip(warnings, starts, strict=True))


@pytest.mark.parametrize(
    ("files", "data", "error", "message"),
    [
        ({"a.csv": "x,y\n1,a\n2,a\n"}, {}, InvalidData, "needs at least two"),
        ({"a.csv": "x,y\n1,a\n2,b\n"}, {}, InvalidData, "every label has only one row"),
        ({"a.csv": "x,y\n1,\n2,\n"}, {}, InvalidData, "no row of a.csv has a target"),
        ({"a.csv": "x,y\n1,2\n"}, {"task": "regression"}, InvalidData, "only one row"),
        ({"a.csv": "x,z\n1,2\n"}, {}, InvalidSpec, 'no column "y"'),
        ({"a.npz": npz(x=np.eye(2), y=np.ones((2, 2)))}, {}, InvalidData, "row 0 .* neither"),
        (
            {"a.npz": npz(x=np.eye(3), y=[0, 0, 10**9])},
            {},
            InvalidData,
            "more than 100,000 classes",
        ),
    ],
)
def test_data_that_cannot_be_trained_on_says_why(load, files, data, error, message):
    with pytest.raises(error, match=message):
        load(files, target="y", **data)


@pytest.mark.parametrize(
    "y", [np.array([0, 3, 0]), np.array([[0.0], [3], [0]]), np.eye(4)[[0, 3, 0]]]
)
def test_arrays_reach_a_keras_model_as_they_are(load, y):
    x = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    dataset = load({"a.npz": npz(x=x, y=y, other=y)}, model=KERAS, validation_fraction=0)
    (column,) = dataset.inputs.columns
    assert (column.name, column.dtype, column.shape, column.mean) == ("x", "uint8", (2, 2), None)
    assert dataset.target == Labels(["0", "1", "2", "3"], are_indices=True)
    batch = everything(dataset.train)
    np.testing.assert_array_equal(batch[column.key], x, strict=True)
    assert batch[TARGET].tolist() == [0, 3, 0]


def test_an_mlp_gets_the_scale_of_finite_values(load):
    x = np.array([[1, 0.1], [5, 0.1], [np.inf, 0.1]])
    files = {"a.npz": npz(x=x, y=[[1, 2], [3, 2], [np.nan, 2]])}
    dataset = load(files, task="regression", validation_fraction=0)
    assert dataset.inputs.columns[0].scale.tolist() == [2, 1]
    assert (dataset.target.mean.tolist(), len(dataset.train)) == ([2, 2], 3)


def test_named_inputs_take_numbers_text_and_arrays_from_several_files(load):
    rows = [{"n": 2**30 + at, "t": "é" * at, "v": [at, 1], "y": at} for at in range(4)]
    files = {f"{at}.jsonl": "\n".join(map(json.dumps, rows[at : at + 2])) for at in (0, 2)}
    inputs = {"target": "n", "words": "t", "vector": "v"}
    dataset = load(files, None, "custom", PLUGIN, inputs=inputs, target="y", validation_fraction=0)
    batch = dataset.train.take(np.array([3, 0]))
    assert {column.name: batch[column.key].tolist() for column in dataset.inputs.columns} == {
        "target": [2**30 + 3, 2**30],
        "words": ["ééé", ""],
        "vector": [[3, 1], [0, 1]],
    }
    assert (dataset.target, batch[TARGET].tolist()) == (RawTarget("float32", ()), [3, 0])


def test_a_custom_task_may_have_no_target(load):
    dataset = load({"a.npz": npz(x=np.eye(10))}, task="custom", model=PLUGIN)
    assert TARGET not in everything(dataset.train)


def test_a_file_is_parsed_once_whatever_its_name_or_split(load, monkeypatch):
    content = csv("x,y", [(row, row % 2) for row in range(40)])
    load({"a.csv": content}, target="y")
    monkeypatch.delattr(workspace, "read_columns")
    assert origins(load({"b.csv": content}, target="y", split_seed=5).train)[0].file == "b.csv"


def test_a_preview_of_a_large_file_is_its_first_rows_until_it_is_cached(load):
    start = partial(prepare, quick_bytes=100)
    files = {"a.csv": csv("x,y", [(row, row // 5000) for row in range(6000)])}
    sample = load(files, how=start, target="y")
    assert (len(sample.train), sample.is_whole) == (4500, False)
    assert len(load(files, target="y").train) == 5400
    dataset = load(files, how=start, target="y")
    assert (len(dataset.train), dataset.is_whole) == (5400, True)


@pytest.mark.parametrize("quick_bytes", [100, np.inf])
def test_a_column_that_is_read_as_two_types_keeps_to_its_rows(load, monkeypatch, quick_bytes):
    monkeypatch.setattr("service.data.formats.npz.BATCH_BYTES", 500)
    monkeypatch.setattr(workspace, "SAMPLE_ROWS", 70)
    patients = np.arange(200) // 5
    files = {"a.npz": npz(x=np.ones((200, 3)), patient=patients, y=patients * 0.5)}
    data = {"features": ["x", "patient"], "split": {"group": "patient"}}
    dataset = load(files, task="regression", how=partial(prepare, quick_bytes=quick_bytes), **data)
    trained, held_out = (
        {each.row // 5 for each in origins(rows)} for rows in (dataset.train, dataset.validation)
    )
    assert held_out and not held_out & trained


def test_values_that_look_alike_stay_apart_with_a_warning(load):
    rows = [("Biscoe", "yes"), ("BISCOE", "Yes."), ("\uff22iscoe", "no"), ("Dream", "no")]
    dataset = load({"t.csv": csv("island,label", rows)}, target="label", validation_fraction=0)
    assert dataset.target.names == ["Yes.", "no", "yes"]
    assert [warning.split(": ")[1] for warning in dataset.warnings] == [
        '"BISCOE" and "Biscoe" and "\uff22iscoe"',
        '"Yes." and "yes"',
    ]


def test_files_that_disagree_on_a_columns_type_are_named(load):
    files = {"a.csv": csv("x,y", [(1.5, "p"), (2.5, "q")]), "b.csv": csv("x,y", [("low", "p")])}
    (warning,) = load(files, target="y", validation_fraction=0).warnings
    assert '"x" holds numbers in a.csv, but text or nothing in b.csv' in warning
