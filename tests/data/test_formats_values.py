"""What a column's values are taken for, and how they are read, in every format."""

import csv
import datetime as dt
import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.data.files import InvalidData, Profile, Source
from service.data.formats import inspect_file, inspect_start, read_columns, reading_key, streams
from service.specs.data import Read

LONG = 2**60
DAY = dt.datetime(2024, 3, 1, tzinfo=dt.UTC).timestamp()
COLUMNS: dict[str, list[Any]] = {
    "number": [0.5, -2.25, None, 0.5],
    "whole": [3.0, 0.0, 12.0, None],
    "long": [LONG + 1, LONG + 2, None, LONG + 1],
    "code": ["007", "7", "01.10", None],
    "flag": [True, False, None, True],
    "day": [dt.date(2024, 3, 1), None, dt.date(2024, 3, 2), dt.date(2024, 3, 1)],
    "word": ["a", "NA", "a", None],
    "tags": [["x"], ["x", "y"], None, []],
    "nothing": [None] * 4,
}
PROFILES = {
    "number": Profile(kind="number", low=-2.25, high=0.5, sampled=3, distinct=2),
    "whole": Profile(kind="integer", low=0, high=12, sampled=3, distinct=3),
    "long": Profile(kind="integer", low=LONG, high=LONG, sampled=3, distinct=2),
    "code": Profile(kind="code", sampled=3, distinct=3),
    "flag": Profile(kind="boolean", sampled=3, distinct=2),
    "day": Profile(kind="date", low=DAY, high=DAY + 86400, sampled=3, distinct=2),
    "word": Profile(kind="text", sampled=3, distinct=2, missing_spelling="NA"),
    "tags": Profile(kind="list"),
    "nothing": Profile(kind="empty"),
}


def saved(folder: Path, suffix: str, columns: dict[str, Any]) -> Source:
    path = folder / f"t.{suffix}"
    if suffix == "parquet":
        pq.write_table(pa.table(columns), path)
    elif suffix == "npz":
        np.savez(path, **columns)
    else:
        rows = [dict(zip(columns, r, strict=True)) for r in zip(*columns.values(), strict=True)]
        with path.open("w", newline="") as file:
            if suffix == "csv":
                csv.writer(file).writerows([list(columns), *(row.values() for row in rows)])
            elif suffix == "json":
                json.dump(rows, file, default=str, indent=1)
            else:
                file.writelines(json.dumps(row, default=str) + "\n" for row in rows)
    return Source(path.name, path, "")


def written(folder: Path, text: str, suffix: str = "csv") -> Source:
    (path := folder / f"t.{suffix}").write_text(text)
    return Source(path.name, path, "")


def column(folder: Path, cells: list[str]) -> Source:
    return saved(folder, "csv", {"a": cells, "b": ["x"] * len(cells)})


def read(source: Source, **kinds: Any) -> dict[str, list[Any]]:
    return dict(pa.Table.from_batches(read_columns(source, kinds)).to_pydict())


@pytest.fixture(params=[2**21, 64], ids=["whole", "in pieces"])
def batch_bytes(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(streams, "BATCH_BYTES", request.param)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
def test_values_mean_the_same_in_every_format(tmp_path: Path, suffix: str) -> None:
    source = saved(tmp_path, suffix, COLUMNS)
    profiles = inspect_file(source).profiles
    assert profiles["flag"].spellings["true"] == ("True" if suffix == "csv" else "true")
    assert {n: p.model_copy(update={"spellings": {}}) for n, p in profiles.items()} == PROFILES
    assert inspect_start(source).profiles == profiles
    assert read(source, long="integer", code="code", flag="boolean", day="date", word="code") == {
        "long": COLUMNS["long"],
        "code": COLUMNS["code"],
        "flag": [1, 0, None, 1],
        "day": [DAY, None, DAY + 86400, DAY],
        "word": ["a", None, "a", None],
    }
    assert read(source, whole="integer", code="number", flag="number", day="text") == {
        "whole": [3, 0, 12, None],
        "code": [7, 7, 1.1, None],
        "flag": [1, 0, None, 1],
        "day": ["2024-03-01", None, "2024-03-02", "2024-03-01"],
    }


@pytest.mark.usefixtures("batch_bytes")
@pytest.mark.parametrize(
    ("usual", "last", "kind"),
    [
        ("0", "10", "integer"),
        ("0", "0e0", "integer"),
        ("0", "0.5", "number"),
        ("1", "inf", "number"),
        ("1", "1e30", "number"),
        ("1", "00", "code"),
        ("1.5", "01.1", "code"),
        ("1", str(2**63 - 1), "integer"),
        ("1", str(2**63), "code"),
        ("007", "V01", "text"),
        ("NA", "TRUE", "boolean"),
        ("true", "maybe", "text"),
        ("NA", "?", "empty"),
        ("NA", "2024-03-01T10:00:00+01:00", "date"),
        ("01/02/2024", "13/02/2024", "date"),
        ("01/02/2024", "02/02/2024", "text"),
        ("13/02/2024", "02/13/2024", "text"),
        ("2024-03-01", "2024-02-30", "text"),
        ("1.2.10", "1.2.11", "text"),
        ("['a', 'b']", "[]", "list"),
        ("[0-10]", "[10-20]", "text"),
        ('{"a": 1}', "{}", "object"),
    ],
)
def test_every_cell_counts_for_the_kind(tmp_path: Path, usual: str, last: str, kind: str) -> None:
    assert inspect_file(column(tmp_path, [usual] * 40 + [last])).profiles["a"].kind == kind


@pytest.mark.usefixtures("batch_bytes")
def test_json_keeps_strings_and_spellings(tmp_path: Path) -> None:
    line = '{"s": "12", "f": 1.10, "n": %d, "mixed": %s, "digits": ["1", "2"], "o": {"k": 1}}\n'
    source = written(tmp_path, line % (1, "1.50") * 5 + line % (10**25 + 1, '"NA"'), "jsonl")
    info = inspect_file(source)
    kinds = [profile.kind for profile in info.profiles.values()]
    assert kinds == ["code", "number", "code", "number", "list", "object"]
    assert [each.type for each in info.columns or []][:3] == ["text", "number", "text"]
    table = read(source, s="number", f="text", n="code", mixed="text")
    assert {name: cells[-2:] for name, cells in table.items()} == {
        "s": [12, 12],
        "f": ["1.10", "1.10"],
        "n": ["1", str(10**25 + 1)],
        "mixed": ["1.50", "NA"],
    }


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["2024-03-01 00:00:01.25", "2024-03-01"], [1.25, 0]),
        (["2024-03-01T01:00:00+01:00", "2024-03-01T00:00:02Z", "2024-03-01 00:01"], [0, 2, 60]),
        (["2024-02-29T19:00:00.123456789-05:00", "2024-03-01 00:00:00 UTC"], [0.123456, 0]),
        (["2024/3/1", "2024.03.02"], [0, 86400]),
        (["01.03.2024", "29.02.2024 23:59"], [0, -60]),
        (["3/1/2024 12:30 AM", "2/29/2024 1:00:00 PM"], [1800, -39600]),
        (["1 Mar 2024", "March 2, 2024", "01-MAR-2024"], [0, 86400, 0]),
        (["20240301", "20240301T000005"], [0, 5]),
        (["2024-03", "202403", "03/2024", "Mar 2024"], [0] * 4),
        ([str(int(DAY) + 1), "NA"], [1, None]),
        ([str(int(DAY) * 1000 + 500)], [0.5]),
    ],
)
def test_dates_as_people_write_them(tmp_path: Path, cells: list[str], seconds: list[Any]) -> None:
    expected = [None if each is None else DAY + each for each in seconds]
    assert read(column(tmp_path, cells), a="date")["a"] == expected


@pytest.mark.usefixtures("batch_bytes")
def test_a_late_cell_proves_the_order_of_day_and_month(tmp_path: Path) -> None:
    assert read(column(tmp_path, ["03/01/2024"] * 40 + ["03/13/2024"]), a="date")["a"][0] == DAY
    assert read(column(tmp_path, ["01/03/2024"] * 40 + ["13/03/2024"]), a="date")["a"][0] == DAY


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["01/01/2024", "01/02/2024"], 'line 3: "01/02/2024" in column "a" may have its day or'),
        (["2024-03-01"] * 20 + ["soon"], 'line 22: "soon" is not a date'),
        (["1 kg", "500 g"], 'line 3: "500 g" in column "a" is not in the same unit as "1 kg"'),
    ],
)
def test_a_column_that_falls_back_to_text_says_why(
    tmp_path: Path, cells: list[str], warning: str
) -> None:
    info = inspect_file(column(tmp_path, cells))
    assert info.profiles["a"].kind == "text"
    assert [each[: len(warning)] for each in info.warnings] == [warning]


@pytest.mark.parametrize(
    ("cells", "kind", "cause"),
    [
        (["1", "1.5"], "integer", "is not a whole number"),
        (["1", str(2**63)], "integer", "is not a whole number"),
        (["yes", "2"], "boolean", "is neither true nor false"),
        (["2024-01-01", "2023-02-29"], "date", "is not a date"),
        (["01/01/2024", "01/02/2024"], "date", "may have its day or its month first"),
        (["13/01/2024", "01/13/2024"], "date", "is not a date with the day first"),
        (["1700000000", "1700000000000"], "date", "is not a date"),
        (["NA", "2024030112"], "date", "is not a date"),
        (["NA", "45352"], "date", "is not a date"),
        (["1 kg", "2 g"], "number", "is not in the same unit"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_with_its_line(
    tmp_path: Path, cells: list[str], kind: str, cause: str
) -> None:
    with pytest.raises(InvalidData, match=f'line 3: "{cells[1]}" in column "a" {cause}'):
        read(column(tmp_path, cells), a=kind)


@pytest.mark.usefixtures("batch_bytes")
@pytest.mark.parametrize("odd", [["2 bn"], ["40%"], ["3 k", "1 M"]])
def test_units_among_bare_numbers_are_refused(tmp_path: Path, odd: list[str]) -> None:
    source = column(tmp_path, ["0.25"] * 30 + odd)
    with pytest.raises(InvalidData, match=f'line 32: "{odd[0]}" .* same unit as "0.25" on line 2'):
        inspect_file(source)


@pytest.mark.usefixtures("batch_bytes")
def test_a_profile_follows_a_decimal_mark_that_is_proven_late(tmp_path: Path) -> None:
    source = written(tmp_path, "a;b\n" + "1.200;1\n" * 30 + "45.000;0,5\n")
    profile = inspect_file(source).profiles["a"]
    assert (profile.kind, profile.low, profile.high) == ("integer", 1200, 45000)


def test_quantities_in_strings_get_a_warning(tmp_path: Path) -> None:
    info = inspect_file(written(tmp_path, '{"a": "1.5", "b": "01.5", "c": "1"}\n', "jsonl"))
    assert [each.partition(",")[0] for each in info.warnings] == [
        'column "a" holds numbers as strings'
    ]


def test_zero_and_money_need_no_unit(tmp_path: Path) -> None:
    source = written(tmp_path, "a,b\n0,12\n5%,$3\n")
    assert not inspect_file(source).warnings
    assert read(source, a="number", b="number") == {"a": [0, 5], "b": [12, 3]}


@pytest.mark.parametrize("suffix", ["parquet", "npz"])
def test_typed_times(tmp_path: Path, suffix: str) -> None:
    at = np.array(["2024-03-01T00:00:01.5", "NaT", "2024-03-01T00:01"], "M8[ns]")
    source = saved(tmp_path, suffix, {"at": at, "took": np.array([1500, 0, 60_000], "m8[ms]")})
    info = inspect_file(source)
    assert [(p.kind, p.high) for p in info.profiles.values()] == [
        ("date", DAY + 60),
        ("duration", 60),
    ]
    assert [each.type for each in info.columns or []] == ["text", "number"]
    assert read(source, at="date", took="number") == {
        "at": [DAY + 1.5, None, DAY + 60],
        "took": [1.5, 0, 60],
    }
    assert read(source, at="text")["at"][2] == "2024-03-01T00:01:00"


def test_parquet_structs_zones_and_decimals(tmp_path: Path) -> None:
    columns = {
        "geo": [{"lat": 1.5, "zone": "01"}, None],
        "deep": [{"a": [1]}, {"a": []}],
        "at": pa.array([int(DAY), None], pa.timestamp("s", "Asia/Tokyo")),
        "key": [Decimal(LONG + 1), None],
    }
    source = saved(tmp_path, "parquet", columns)
    assert {name: (p.kind, p.fields) for name, p in inspect_file(source).profiles.items()} == {
        "geo": ("object", ["geo.lat", "geo.zone"]),
        "geo.lat": ("number", []),
        "geo.zone": ("code", []),
        "deep": ("object", []),
        "at": ("date", []),
        "key": ("integer", []),
    }
    assert read(source, **{"geo.lat": "number", "at": "text", "key": "integer"}) == {
        "geo.lat": [1.5, None],
        "at": ["2024-03-01T00:00:00Z", None],
        "key": [LONG + 1, None],
    }


def test_class_labels_are_read_as_their_names(tmp_path: Path) -> None:
    features = {"y": {"names": ["1", "0"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    source = Source("t.parquet", tmp_path / "t", "")
    pq.write_table(pa.table({"y": [1, -1, 0]}, metadata=metadata), source.path)
    assert inspect_file(source).profiles == {
        "y": Profile(kind="text", class_names=["1", "0"], sampled=2, distinct=2)
    }
    assert read(source, y="text") == {"y": ["0", None, "1"]}
    assert read(source._replace(is_legacy=True), y="text") == {"y": ["1", "-1", "0"]}
    pq.write_table(pa.table({"y": [1, 2]}, metadata=metadata), source.path)
    with pytest.raises(InvalidData, match=r"row 2: .* names only 2 classes"):
        inspect_file(source)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("root", ["file:///data", "s3://bucket"])
def test_hive_folders_are_columns(tmp_path: Path, suffix: str, root: str) -> None:
    folders = "year=2024/shop=a%2Fb/x=9/kind=__HIVE_DEFAULT_PARTITION__"
    folders = folders.replace("%", "%25") if root.startswith("file") else folders
    plain = saved(tmp_path, suffix, {"x": [1.5, 2.5]})
    source = plain._replace(name=f"{root}/{folders}/n=1.{suffix}")
    kinds = {name: profile.kind for name, profile in inspect_file(source).profiles.items()}
    assert kinds == {"x": "number", "year": "integer", "shop": "text", "kind": "empty"}
    assert read(source, year="number", shop="text") == {"year": [2024] * 2, "shop": ["a/b"] * 2}
    assert read(source, x="number", kind="text") == {"x": [1.5, 2.5], "kind": [None] * 2}
    assert len(inspect_file(source._replace(is_legacy=True)).columns or []) == 1


def test_whatever_changes_a_reading_changes_its_key() -> None:
    source = Source("s3://b/k=1/t.csv", Path(), "")
    others = [
        source._replace(name="s3://b/k=2/t.csv"),
        source._replace(name="s3://b/k=1/t.txt"),
        source._replace(read=Read(header=False)),
        source._replace(is_legacy=True),
    ]
    assert len({json.dumps(reading_key(each)) for each in [source, *others]}) == 5
    assert reading_key(source) == reading_key(source._replace(name="gs://c/k=1/u.csv.gz"))


def test_an_index_without_a_name_is_marked(tmp_path: Path) -> None:
    profiles = inspect_file(written(tmp_path, ",a\n4,x\n9,y\n")).profiles
    assert {name: p.is_unnamed for name, p in profiles.items()} == {"column_1": True, "a": False}


def test_a_job_of_version_0_1_0_keeps_its_reading(tmp_path: Path) -> None:
    source = written(tmp_path, "a,b\n007,3 M\n8,900\n")._replace(is_legacy=True)
    info = inspect_file(source)
    assert ([each.type for each in info.columns or []], info.profiles) == (["number"] * 2, {})
    assert read(source, a="number", b="number") == {"a": [7, 8], "b": [3, 900]}
    source = written(tmp_path, '{"a": "1", "b": 1.10}\n', "jsonl")._replace(is_legacy=True)
    assert [each.type for each in inspect_file(source).columns or []] == ["number"] * 2
    assert read(source, b="text") == {"b": ["1.1"]}
    columns = {"at": [dt.datetime(2024, 3, 1)], "geo": [{"lat": 1}], "s": ["1"]}
    source = saved(tmp_path, "parquet", columns)._replace(is_legacy=True)
    assert [each.type for each in inspect_file(source).columns or []] == ["text"] * 3
    assert read(source, at="text") == {"at": ["2024-03-01 00:00:00.000000"]}


@pytest.mark.parametrize("day", ["2024-03-01", "1 Mar 2024"])
def test_an_offset_is_that_of_some_time_zone(tmp_path: Path, day: str) -> None:
    for offset in ("-17:00", "-1230", "+15", "+25:99", "+01:60"):
        source = column(tmp_path, [f"{day} 09:00{offset}"] * 2)
        assert inspect_file(source).profiles["a"].kind == "text"
        with pytest.raises(InvalidData, match="is not a date"):
            read(source, a="date")
    source = column(tmp_path, [f"{day} 14:00+14:00", f"{day} 00:00-12:00"])
    assert read(source, a="date")["a"] == [DAY, DAY + 12 * 3600]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["NA", "2024-03-01 09:00-11:00", "2024-03-02 8-10"], "is read as a time with its zone"),
        (["2024-03-01 03:00-05:00", "2024-03-01 09:00-05:00"], None),
        (["2024-03-01 00:00:00-05:00", "2024-03-02 00:00:00-05:00"], None),
        (["17", "1E5", "12E1"], 'line 3: "1E5" in column "a" is read as a number'),
        (["17", "12e345"], "is read as a number with an exponent"),
        (["17", "1e+05", "None"], None),
        (["1e5", "0.5"], None),
        (["007", "1E5"], None),
    ],
)
def test_a_doubtful_reading_is_named(tmp_path: Path, cells: list[str], warning: str | None) -> None:
    found = inspect_file(column(tmp_path, cells)).warnings
    assert [warning in each for each in found] == [True] * bool(warning)


@pytest.mark.parametrize(
    "row", ['{"a": 1, "a": 2}', '{"a": null, "a": 2}', '{"a": 2, "b": [{"a": ":", "a": 0}]}']
)
def test_a_key_with_two_values_is_refused(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, row: str
) -> None:
    monkeypatch.setattr(streams, "BATCH_BYTES", 64)
    for text in ('{"a": 2}\n' * 40 + row + "\n", "[" + '{"a": 2},\n' * 40 + row + "]"):
        source = written(tmp_path, text, "json")
        with pytest.raises(InvalidData, match='line 41: the key "a" has two values'):
            inspect_file(source)
        assert read(source._replace(is_legacy=True), a="number")["a"] == [2] * 41
    assert read(written(tmp_path, '{"a": 2, "a": 2}\n', "jsonl"), a="number")["a"] == [2]


def test_a_question_with_two_values_for_a_key_is_refused(tmp_path: Path) -> None:
    text = '{"data": [{"paragraphs": [{"context": "a", "context": "b", "qas": []}]}]}'
    with pytest.raises(InvalidData, match='line 1: the key "context" has two values'):
        inspect_file(written(tmp_path, text, "json"))


@pytest.mark.parametrize("cells", [[[1, "007"]], [[1, 2], ["007", 1]], [[[None, "007"]]]])
def test_a_string_anywhere_in_a_list_stays_a_string(tmp_path: Path, cells: list[Any]) -> None:
    source = saved(tmp_path, "json", {"a": cells})
    assert inspect_file(source).profiles["a"].kind == "list"
    assert list(map(json.loads, read(source, a="text")["a"])) == cells
    assert inspect_file(source._replace(is_legacy=True)).columns[0].type == "array"
