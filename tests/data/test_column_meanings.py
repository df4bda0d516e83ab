"""What each column is taken for, and which rows are held out."""

import json
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.data.examples import TARGET, UNKNOWN, WEIGHT
from service.data.files import InvalidData
from service.data.tokenizer import byte_tokenizer
from service.specs.faults import InvalidSpec
from service.training.model.datasets import prepare
from tests.support.tables import write_table

ROWS = 60
SIZES = [row % 7 + 0.5 for row in range(ROWS)]
LABELS = list("ab") * (ROWS // 2)


@pytest.fixture
def load(trainer, tmp_path):
    def load(data=(), task="classification", model="mlp", name="t.csv", is_legacy=False, **columns):
        table = write_table(tmp_path / name, **{"size": SIZES, "y": LABELS} | columns)
        data = {"train": table, "target": "y", **dict(data)}
        job = {"task": task, "model": model, "data": data, "train": {"steps": 1}}
        return prepare(trainer.inputs(job, is_legacy=is_legacy))

    return load


def uses(dataset):
    return {column.name: (column.type, column.use) for column in dataset.columns}


def everything(examples):
    return examples.take(np.arange(len(examples)))


def rows_of(examples):
    return [row for _, row, _ in examples.origins(np.arange(len(examples)))]


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10", "2"],
        ["03", "3", "3.0"],
        ["9007199254740992", "9007199254740993"],
        ["1e3", "1000"][::-1],
        ["False", "True"],
    ],
)
def test_labels_are_spelt_as_in_the_file(load, labels):
    dataset = load(y=labels * (ROWS // len(labels)))
    assert dataset.target.names == labels
    assert [(each.label, each.count + each.validation) for each in dataset.labels] == [
        (label, ROWS // len(labels)) for label in labels
    ]


def test_numeric_labels_can_be_compared_by_value_and_na_is_none(load):
    labels = ["2.0", "2", "10", "NA"] * 15
    assert load(y=labels).target.names == ["2", "2.0", "10"]
    assert load({"types": {"y": "number"}}, y=labels).target.names == ["2", "10"]


@pytest.mark.parametrize(
    ("written", "typed"),
    [(["0.0", "1.0"], [0, 1]), (["FALSE", "TRUE"], [False, True]), ([0, 1], [False, True])],
)
def test_a_value_is_the_same_in_a_file_of_another_format(load, tmp_path, written, typed):
    other = write_table(tmp_path / "v.parquet", size=[1.5, 2.5], kind=typed, y=typed)
    data = {"validation": other, "types": {"kind": "category"}}
    rows = everything(load(data, kind=written * 30, y=written * 30).validation)
    assert rows[TARGET].tolist() == rows["categories"][:, 0].tolist() == [0, 1]


def test_class_names_keep_the_order_of_their_indices(load, tmp_path):
    features = {"y": {"_type": "ClassLabel", "names": ["low", "high", "unused"]}}
    table = pa.table({"size": SIZES, "y": [0, 1, -1] * 20})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "hub.parquet")
    indices = write_table(tmp_path / "v.csv", size=[1.5, 2.5], y=[1, 0])
    dataset = load({"train": tmp_path / "hub.parquet", "validation": indices})
    assert (dataset.target.names, len(dataset.train)) == (["low", "high", "unused"], 40)
    assert everything(dataset.validation)[TARGET].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", [row * 3 for row in range(ROWS)]),
        ("Unnamed: 0", [row % 30 for row in range(ROWS)]),
        ("orderId", [row * 977 for row in range(ROWS)]),
        ("number", [row + 1001 for row in range(ROWS)]),
        ("customer", [f"C-{row:x}" for row in range(ROWS)]),
    ],
)
def test_an_id_is_left_out_unless_it_is_named(load, name, cells):
    dataset = load(**{name: cells})
    name = name or "column_3"
    assert uses(dataset)[name][1] == "unused" and dataset.inputs.column_order == ["size"]
    assert f'"{name}" is left out' in dataset.warnings[0]
    named = load({"features": ["size", name]}, **{name: cells})
    assert named.inputs.column_order == ["size", name]


def test_what_only_resembles_an_id_is_kept(load):
    dataset = load(
        year=range(1960, 2020),
        price=[row * 977 for row in range(ROWS)],
        uv_index=[1, 2] * 30,
        shop_id=[4, 9] * 30,
    )
    assert dataset.inputs.column_order == ["size", "year", "price", "uv_index", "shop_id"]
    assert '"shop_id" is named as an id, but is read as a quantity' in dataset.warnings[0]


def test_types_are_inferred_and_can_be_overridden(load):
    columns = {
        "zip": ["01000", "75001"] * 30,
        "card": [2**60, 2**60 + 1] * 30,
        "member": [True, False] * 30,
        "signup": [date(2024, 1, 1) + timedelta(row) for row in range(ROWS)],
        "grade": [1, 2, 3] * 20,
        "notes": ["x", "y"] * 30,
    }
    dataset = load({"exclude": "notes"}, **columns)
    assert [column.type for column in dataset.columns[2:7]] == [
        "category",
        "category",
        "boolean",
        "date",
        "number",
    ]
    assert (uses(dataset)["y"], uses(dataset)["notes"]) == (
        ("category", "target"),
        ("category", "unused"),
    )
    assert [each.vocabulary for each in dataset.inputs.categories] == [
        ["01000", "75001"],
        [str(2**60), str(2**60 + 1)],
    ]
    typed = load({"types": {"ZIP": "number", "grade": "category"}}, **columns).inputs.columns
    assert (typed["zip"].type, typed["grade"].vocabulary) == ("number", ["1", "2", "3"])


def test_a_job_of_the_first_release_keeps_its_reading(load):
    dataset = load(
        is_legacy=True,
        id=range(ROWS),
        zip=["01000", "75001"] * 30,
        member=[True, False] * 30,
        y=["07", "7", "8.0"] * 20,
    )
    assert dataset.target.names == ["7", "8"]
    assert [(each.name, each.limit) for each in dataset.inputs.numbers] == [
        ("size", None),
        ("id", None),
        ("zip", None),
    ]
    assert dataset.inputs.categories[0].vocabulary == ["False", "True"]


@pytest.mark.parametrize(
    ("data", "columns", "fault"),
    [
        ({}, {"y": [["a"], ["a", "b"]] * 30}, 'data.target: "y" holds lists; give each row one'),
        (
            {},
            {"place": [{"x": "a"}] * ROWS},
            'data.features: "place" holds objects; name it in data.exclude',
        ),
        ({"types": {"sise": "date"}}, {}, 'data.types: t.jsonl has no column "sise"; did you mean'),
        ({"exclude": "y"}, {}, 'data.exclude: names "y", which is the target'),
        ({"weight": "y"}, {}, "data.weight: should name numbers"),
        ({"split": {"time": "y"}}, {}, "data.split.time: needs dates or numbers"),
        ({"read": {"sheet": "Data"}}, {}, "data.read.sheet: has no effect"),
        ({"features": "y"}, {}, 'data.features: includes the target "y"'),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(load, data, columns, fault):
    with pytest.raises(InvalidSpec, match=fault):
        load(data, name="t.jsonl", **columns)


def test_a_chat_is_not_taken_as_text(load):
    chats = [[{"role": "user", "content": "hi"}]] * ROWS
    with pytest.raises(InvalidSpec, match='text: "messages" holds lists'):
        load(
            {"text": "messages", "target": None},
            "language_modeling",
            "transformer",
            "t.jsonl",
            messages=chats,
        )


def test_weights_have_a_mean_of_one_and_are_needed_only_for_training(load, tmp_path):
    other = write_table(tmp_path / "v.csv", size=[1.5], y=["a"])
    dataset = load({"weight": "w", "validation": other}, w=[0, 10, 20] * 20)
    assert uses(dataset)["w"] == ("number", "weight") and dataset.inputs.column_order == ["size"]
    assert everything(dataset.train)[WEIGHT][:3].tolist() == [0, 1, 2]
    assert everything(dataset.validation)[WEIGHT].tolist() == [1]


@pytest.mark.parametrize(
    ("cell", "words"), [(-1, "of row 1 .* is -1"), (None, "is missing"), (0, "0 in every")]
)
def test_a_weight_must_be_a_number_from_zero(load, cell, words):
    with pytest.raises(InvalidData, match=words):
        load({"weight": "w"}, w=[0, cell] * 30)


def test_a_split_by_time_holds_out_the_latest_rows_with_their_ties(load):
    days = [date(2024, 3, 1) + timedelta(row * 7 % 15) for row in range(ROWS)]
    dataset = load({"split": {"time": "day"}}, day=days)
    assert rows_of(dataset.validation) == [row for row in range(ROWS) if days[row].day >= 14]
    assert uses(dataset)["day"] == ("date", "feature")


def test_a_split_by_group_holds_out_whole_groups(load):
    dataset = load({"split": {"group": "patient"}}, patient=[row % 20 for row in range(ROWS)])
    trained, held_out = (
        {row % 20 for row in rows_of(each)} for each in (dataset.train, dataset.validation)
    )
    assert len(held_out) == 2 and not trained & held_out
    assert dataset.inputs.column_order == ["size"]
    with pytest.raises(InvalidData, match='all rows have the same "patient"'):
        load({"split": {"group": "patient"}}, patient=[1] * ROWS)


def test_test_rows_fit_nothing(load, tmp_path):
    other = write_table(tmp_path / "test.csv", size=[900.5, 1.5], y=["c", "b"])
    dataset, plain = load({"test": other}), load()
    assert (dataset.inputs, dataset.target) == (plain.inputs, plain.target)
    assert everything(dataset.test)[TARGET].tolist() == [UNKNOWN, 1]
    assert "labels found only in test, in 1 row: c" in dataset.warnings


def test_a_doubt_about_a_column_is_dropped_once_the_spec_settles_it(load):
    days = ["01/02/2024", "03/04/2024"] * 30

    def doubts(data):
        return [each for each in load(data, day=days).warnings if each.startswith("t.csv: ")]

    assert len(doubts({})) == 1
    assert doubts({"exclude": "day"}) == doubts({"types": {"day": "category"}}) == []


def test_lines_of_a_label_and_a_text_can_be_made_a_table(trainer, tmp_path):
    (tmp_path / "reviews.dev").write_text("1 a fine film\n0 dull , and far too long\n1 a joy\n" * 5)
    data = {"train": tmp_path / "reviews.dev", "target": "column_1", "text": "column_2"}
    job = {"task": "classification", "model": "transformer", "data": data, "train": {"steps": 1}}
    with pytest.raises(InvalidSpec, match="separator: space, header: false"):
        prepare(trainer.inputs(job), byte_tokenizer())
    data["read"] = {"separator": "space", "header": False}
    dataset = prepare(trainer.inputs(job), byte_tokenizer())
    assert (dataset.target.names, dataset.train.lengths.max()) == (["0", "1"], 23)


@pytest.mark.parametrize(
    ("pair", "is_noise"),
    [
        ((1e-13, 8e-13), False),
        ((1.7e9 + 0.5, 1.7e9 + 9.5), False),
        ((0.3, 0.1 + 0.2), True),
        ((0, 5e-17), True),
    ],
)
def test_only_rounding_is_taken_for_noise_and_the_plan_says_so(load, pair, is_noise):
    dataset = load(x=pair * 30)
    assert (dataset.inputs.columns["x"].limit == 0) == is_noise
    assert any("differs only by rounding" in each for each in dataset.warnings) == is_noise
    assert load({"types": {"x": "number"}}, x=(0, 5e-17) * 30).inputs.columns["x"].limit


def test_files_must_agree_on_a_columns_unit(load, tmp_path):
    other = write_table(tmp_path / "v.csv", size=[1.5], share=[0.5], y=["a"])
    with pytest.raises(InvalidSpec, match=r"the unit % in t\.csv, but no unit in v\.csv"):
        load({"validation": other}, share=["50%", "20%"] * 30)


def test_a_file_that_spells_its_categories_otherwise_gets_a_warning(load, tmp_path):
    other = write_table(tmp_path / "v.parquet", size=SIZES, shop=[1, 2] * 30, y=LABELS)
    warnings = load({"validation": other}, shop=["01", "02"] * 30).warnings
    assert (
        '60 validation rows have a value of "shop" that no training row has, such as "1"'
        in warnings
    )


def test_a_word_for_nothing_is_a_label_in_a_column_typed_as_text(load):
    assert load({"types": {"y": "text"}}, y=["1", "2", "None"] * 20).target.names == [
        "1",
        "2",
        "None",
    ]


def test_a_header_of_numbers_far_from_its_columns_is_no_row(trainer, tmp_path):
    table = write_table(
        tmp_path / "t.csv", **{"400": SIZES, "402": SIZES, "404": SIZES, "y": LABELS}
    )
    job = {"task": "classification", "model": "mlp", "data": {"train": table, "target": "y"}}
    dataset = prepare(trainer.inputs(job | {"train": {"steps": 1}}))
    assert dataset.inputs.column_order == ["400", "402", "404"] and "header" in dataset.warnings[0]


def test_the_plan_says_that_na_in_text_is_a_category(load):
    dataset = load(sex=["female", "male", "NA"] * (ROWS // 3))
    reasons = {column.name: column.reason for column in dataset.columns}
    assert '"NA" counts as a value' in reasons["sex"]
    assert not any("NA" in warning for warning in dataset.warnings)


def test_mostly_numbers_do_not_hide_too_many_categories(load, monkeypatch):
    monkeypatch.setattr("service.inputs.table.codec.MAX_CATEGORIES", 10)
    dataset = load({"types": {"part": "category"}}, part=[*map(str, range(28)), "x", "y"] * 2)
    warnings = " ".join(dataset.warnings)
    assert "is mostly numbers" in warnings and "has more than 10 values" in warnings
