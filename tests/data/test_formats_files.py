"""Binary tables, models, plain text and questions."""

import gzip
import io
import json
import pickle
import random
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from service.data.files import InvalidData, Source
from service.data.formats import (
    FORMATS,
    Answer,
    Question,
    inspect_file,
    read_columns,
    read_questions,
    read_text,
    streams,
    to_numpy,
)
from tests.support.pictures import photos

Save = Callable[[str, bytes], Source]

# Two examples as TensorFlow's TFRecordWriter wrote them.
TFRECORD = bytes.fromhex(
    "3500000000000000d6c55de60a330a0e0a047465787412060a040a02c3a90a0e0a056c6162656c12051a030a0100"
    "0a110a0178120c120a0a080000003f0000803f649d12462e00000000000000c5cb57fa0a2c0a170a056c6162656c"
    "120e1a0c0a0affffffffffffffffff010a110a0178120c120a0a08000000400000404055536b02"
)
CONTEXT = "Paris is in France. Paris is large."


def npz_bytes(**arrays: Any) -> bytes:
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def parquet_bytes(**columns: Any) -> bytes:
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=1000)
    return file.getvalue()


def xlsx_bytes(*rows: list[Any]) -> bytes:
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zip_bytes(members: dict[str, str]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def squad_bytes(*answers: dict[str, Any], **fields: Any) -> bytes:
    questions = [{"id": "q", "question": "Where?", "answers": answers, **fields}]
    article = {"title": "t", "paragraphs": [{"context": CONTEXT, "qas": questions}]}
    return json.dumps({"version": "1.1", "data": [article]}, indent=1).encode()


KERAS_MEMBERS = {"config.json": '{"class_name": "Sequential"}', "model.weights.h5": "0" * 5000}
FILES = {
    "csv": b'a,b\n1.5,"x, y"\n2.5,z\n',
    "tsv": "a\tb\r\nx\ty\r\n".encode("utf-16"),
    "jsonl": b'{"a": [1, 2], "b": "x"}\n{"a": [3, 4], "b": "y"}\n',
    "parquet": parquet_bytes(a=[[1, 2], [3, 4]], b=["x", "y"]),
    "npz": npz_bytes(x=np.ones((2, 3)), y=["a", "b"]),
    "xlsx": xlsx_bytes(["a", "b"], [1, "x"]),
    "tfrecord": TFRECORD,
    "images": zip_bytes(photos(1)),
    "text": b"To be, or not\nto be, that is\n",
    "squad": squad_bytes({"text": "France", "answer_start": 12}),
    "keras": zip_bytes(KERAS_MEMBERS),
    "safetensors": safetensors.numpy.save({"w": np.ones(3)}),
}


@pytest.fixture
def save(tmp_path: Path) -> Save:
    def save(name: str, content: bytes) -> Source:
        (path := tmp_path / "upload").write_bytes(content)
        return Source(name, path, "")

    return save


def types(source: Source) -> dict[str, Any]:
    columns = inspect_file(source).columns or []
    return {column.name: column.shape or column.type for column in columns}


def table(source: Source, **kinds: Any) -> pa.Table:
    return pa.Table.from_batches(read_columns(source, kinds))


@pytest.mark.parametrize("format_", FORMATS)
def test_only_tables_have_columns(save: Save, format_: str) -> None:
    info = inspect_file(save("upload", FILES[format_]))
    assert bool(info.columns) == FORMATS[format_].is_table


@pytest.mark.parametrize("format_", FILES)
def test_the_format_shows_in_the_content(save: Save, format_: str) -> None:
    assert inspect_file(save("upload", FILES[format_])).format == format_
    if format_ not in ("keras", "safetensors"):
        assert inspect_file(save("a.gz", gzip.compress(FILES[format_]))).format == format_


@pytest.mark.parametrize("format_", FILES)
def test_a_damaged_file_raises_nothing_but_invalid_data(save: Save, format_: str) -> None:
    rng = random.Random(0)
    for _ in range(60):
        data = bytearray(FILES[format_])
        data[rng.randrange(len(data))] = rng.randrange(256)
        source = save("upload", bytes(data[: rng.choice([None, rng.randrange(len(data))])]))
        with suppress(InvalidData):
            inspect_file(source)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["uint8", ">i4", "float16", "bool"])
def test_npz_arrays_keep_their_values_and_type(save: Save, order: Any, dtype: str) -> None:
    x = np.arange(60).reshape(10, 2, 3).astype(dtype, order=order)
    y = np.arange(10, dtype=np.int16)
    wide = np.zeros((10, 10**6), np.uint8)
    source = save("a.npz", npz_bytes(x=x, y=y, wide=wide, names=list("abcdefghij"), classes=10))
    assert types(source) == {"x": [2, 3], "y": "number", "wide": [10**6], "names": "text"}
    read = table(source, x="array", y="array", wide="array")
    assert read["x"].num_chunks > 1
    np.testing.assert_array_equal(to_numpy(read["x"]), x.astype(dtype.strip(">")), strict=True)
    np.testing.assert_array_equal(to_numpy(read["y"]), y, strict=True)
    np.testing.assert_array_equal(to_numpy(read["x"].chunk(0)[1:2]), x[1:2])


def test_parquet_columns(save: Save) -> None:
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 3), np.float32))
    content = parquet_bytes(
        n=[1.5, float("nan")],
        price=[Decimal("0.10"), None],
        code=["007", "1"],
        label=pa.array(["NA", ""]).dictionary_encode(),
        v=pa.array([[1, 2], [3, 4]], pa.list_(pa.int8())),
        tensor=tensors,
        ragged=[[1], [2, 3]],
        image=[b"\xff\xd8", b"\xff"],
        __index_level_0__=[4, 9],
    )
    source = save("a.parquet", content)
    assert types(source) == {
        **dict.fromkeys(["n", "price"], "number"),
        **dict.fromkeys(["code", "label", "ragged"], "text"),
        "v": [2],
        "tensor": [2, 3],
    }
    assert table(source, n="number", price="number", code="number", label="text").to_pydict() == {
        "n": [1.5, None],
        "price": [0.1, None],
        "code": [7, 1],
        "label": ["NA", None],
    }
    assert to_numpy(table(source, v="array")["v"]).dtype == np.int8
    with pytest.raises(InvalidData, match='row 2: column "ragged" differs in shape'):
        table(source, ragged="array")


def test_tfrecord_features(save: Save) -> None:
    source = save("a.tfrecord", TFRECORD)
    assert types(source) == {"label": "number", "text": "text", "x": [2]}
    read = table(source, label="number", text="text", x="array")
    assert read.to_pydict() == {"label": [0, -1], "text": ["é", None], "x": [[0.5, 1], [2, 3]]}
    assert to_numpy(read["x"]).dtype == np.float32


REFUSED = {
    "never loaded": pickle.dumps([1]),
    'array "x" holds pickled': npz_bytes(x=np.array([{}])),
    "x_train has 2, x_test has 1": npz_bytes(x_train=[1, 2], x_test=[3]),
    "only real numbers": npz_bytes(x=[1j]),
    "may be a pickle": zip_bytes({**KERAS_MEMBERS, "assets/a.pkl": ""}),
    "is a SavedModel": zip_bytes({"saved_model/1/saved_model.pb": ""}),
    "holds no weights": zip_bytes({"config.json": "{}"}),
    '"model.weights.h5" fails its checksum': FILES["keras"].replace(
        zlib.crc32(b"0" * 5000).to_bytes(4, "little"), bytes(4)
    ),
    "save it as .xlsx or CSV": zip_bytes({"content.xml": ""}),
    "is a damaged workbook": zip_bytes({"xl/workbook.xml": ""}),
    "record 2: the file ends": TFRECORD[:-1],
    "record 2: damaged": TFRECORD[:-1] + b"?",
    "damaged or cut short": gzip.compress(FILES["text"])[:-4],
    "damaged safetensors": FILES["safetensors"][:-1],
    "is not text": random.Random(0).randbytes(4096),
    'question "q": the answer "Rome" is not in': squad_bytes({"text": "Rome", "answer_start": 0}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(save: Save, message: str) -> None:
    with pytest.raises(InvalidData, match=f"^upload: .*{message}"):
        inspect_file(save("upload", REFUSED[message]))


@pytest.mark.parametrize("format_", ["gzip", "npz", "parquet", "keras"])
def test_expansion_is_capped(save: Save, monkeypatch: pytest.MonkeyPatch, format_: str) -> None:
    monkeypatch.setattr(streams, "ALWAYS_ALLOWED_BYTES", 10_000)
    content = {
        "gzip": gzip.compress(b"a" * 10**6),
        "npz": npz_bytes(x=np.zeros(10**5)),
        "parquet": parquet_bytes(a=["a" * 1000] * 1000),
        "keras": zip_bytes({**KERAS_MEMBERS, "model.weights.h5": "0" * 10**6}),
    }
    with pytest.raises(InvalidData, match="expands to more than"):
        inspect_file(save("upload", content[format_]))


def test_text_keeps_everything_but_its_encoding_and_line_ends(save: Save) -> None:
    source = save("a.txt", "\tCafé, then\r\n\r\n\tmore, too ".encode("utf-16"))
    assert inspect_file(source).format == "text"
    assert "".join(read_text(source)) == "\tCafé, then\n\n\tmore, too "


@pytest.mark.parametrize("start", [22, 22.0, "22"])
def test_an_answer_that_is_off_moves_to_its_nearest_occurrence(save: Save, start: Any) -> None:
    source = save("a.json", squad_bytes({"text": "Paris", "answer_start": start}))
    assert list(read_questions(source)) == [Question("q", "Where?", CONTEXT, [Answer("Paris", 20)])]


@pytest.mark.parametrize(("flag", "answers"), [(True, 0), ("True", 0), (False, 1), ("false", 1)])
def test_is_impossible_may_be_text(save: Save, flag: Any, answers: int) -> None:
    content = squad_bytes({"text": "Paris", "answer_start": 0}, is_impossible=flag)
    assert [len(each.answers) for each in read_questions(save("a.json", content))] == [answers]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_questions_may_be_rows_of_a_table(save: Save, name: str) -> None:
    answers = {"text": ["France"], "answer_start": [12]}
    row = {"question": "Where?", "context": CONTEXT, "answers": answers}
    columns = {key: [value] for key, value in row.items()}
    source = save(name, json.dumps(row).encode() if "json" in name else parquet_bytes(**columns))
    assert list(read_questions(source)) == [
        Question("0", "Where?", CONTEXT, [Answer("France", 12)])
    ]


def test_reading_needs_no_tensorflow(save: Save) -> None:
    program = (
        "import pathlib, sys; from service.data.formats import inspect_file;"
        "from service.data.files import Source;"
        "inspect_file(Source('a', pathlib.Path(sys.argv[1]), ''));"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, save("a", TFRECORD).path], check=True)


def test_a_wide_parquet_file_keeps_all_its_columns_in_order(save: Save) -> None:
    columns = {f"c{index}": [index, None] for index in range(30)}
    info = inspect_file(save("a.parquet", parquet_bytes(**columns)))
    assert (info.rows, [column.name for column in info.columns or []]) == (2, list(columns))
