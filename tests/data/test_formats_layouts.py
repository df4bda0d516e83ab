"""Headers, separators, encodings and sheets, as told from a file and as given."""

import datetime as dt
import io
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.xml.constants import SHEET_MAIN_NS
from pydantic import ValidationError

from service.data.files import FileInfo, InvalidData, Source
from service.data.formats import inspect_file, read_columns, streams, xlsx
from service.data.formats.xlsx_gaps import gap_warnings
from service.specs.data import Read

SENTENCES = '1 a fine film\n0 dull\n1 it is " good , very good\n0 not for me at all\n'


def saved(folder: Path, content: str | bytes, name: str = "t.csv", **read: Any) -> Source:
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Source(name, folder / name, "", Read(**read))


def workbook(folder: Path, **sheets: list[list[Any]]) -> Source:
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "t.xlsx")
    return Source("t.xlsx", folder / "t.xlsx", "")


def contents(source: Source) -> tuple[FileInfo, list[list[Any]]]:
    """The names, then the rows as text."""
    info = inspect_file(source)
    names = [column.name for column in info.columns or []]
    rows = pa.Table.from_batches(read_columns(source, dict.fromkeys(names, "text"))).to_pylist()
    assert len(rows) == info.rows
    return info, [names, *(list(row.values()) for row in rows)]


@pytest.mark.parametrize(
    "content",
    [
        "5.1,3.5,oak\n4.9,3,elm\n5.1,3.5,oak\n",
        "ann,2020\nbo,2021\n",
        "0,1,cat\n1,0,cat\n",
        "ann,2024-01-05\nbo,2024-02-07\n",
        "ann,true\nbo,false\n",
        "red,NA\nblue,3\nred,4\n",
        "ann,$5\nbo,$7\n",
        "I liked it very much,good\nAwful,bad\nFine,good\n",
        "3.5\n4\n",
    ],
)
def test_a_first_row_of_data_is_kept(tmp_path: Path, content: str) -> None:
    info, (names, *rows) = contents(saved(tmp_path, content))
    assert rows == [line.split(",") for line in content.splitlines()]
    assert names == [f"column_{i + 1}" for i in range(len(rows[0]))]
    assert (info.read.header, info.warnings) == (False, [])
    assert not any(profile.is_unnamed for profile in info.profiles.values())


@pytest.mark.parametrize(
    "rows", ["al,red,?\nbo,tan,3\ncy,oak,4", "al,red,2020\nbo,tan,2021", "al,red,x\nbo,red,y"]
)
@pytest.mark.parametrize("header", ["who,,mark", "who,,"])
def test_a_header_with_gaps_is_no_title(tmp_path: Path, header: str, rows: str) -> None:
    _, (names, first, *_) = contents(saved(tmp_path, f"{header}\n{rows}\n"))
    assert (names[:2], first[0]) == (["who", "column_2"], "al")


@pytest.mark.parametrize("content", ["text,spam\nhi,ham\nbuy,spam\n", "0,1\n1,1\n0,0\n"])
def test_a_doubtful_header_is_taken_with_a_warning(tmp_path: Path, content: str) -> None:
    info = inspect_file(saved(tmp_path, content))
    assert (info.rows, info.read.header) == (2, True)
    assert "may be data; set read.header" in info.warnings[0]
    for header in (True, False):
        info = inspect_file(saved(tmp_path, content, header=header))
        assert (info.rows, info.read.header, info.warnings) == (3 - header, header, [])


@pytest.mark.parametrize(
    "content", ["0,1,2\n.5,.7,.1\n", ",0,1\n0,.5,.7\n", "land,2022,2023\nx,1,2\n", "a,b\nx,y\n"]
)
def test_a_plain_header_raises_no_doubt(tmp_path: Path, content: str) -> None:
    info = inspect_file(saved(tmp_path, content))
    assert (info.rows, info.warnings) == (1, [])
    assert info.read == Read(header=True, separator=",", encoding="utf-8")


def test_lines_count_from_the_top_without_a_header(tmp_path: Path) -> None:
    source = saved(tmp_path, "sep=;\n\nx;1;\ny;z;\n", header=False)
    assert contents(source)[1] == [["column_1", "column_2"], ["x", "1"], ["y", "z"]]
    with pytest.raises(InvalidData, match='line 4: "z"'):
        list(read_columns(source, {"column_2": "number"}))


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.data"])
def test_runs_of_spaces_separate(
    tmp_path: Path, name: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(streams, "BATCH_BYTES", 256)
    info, table = contents(saved(tmp_path, ' 1.5   20\t"a b"\n12.5    3\t"c"\n' * 30, name))
    assert table[1:] == [["1.5", "20", "a b"], ["12.5", "3", "c"]] * 30
    assert (info.format, info.read.separator, info.read.header) == ("csv", " ", False)
    _, table = contents(saved(tmp_path, "who town age\nal Rome 3\nbo Oslo 4\n", name))
    assert table[:2] == [["who", "town", "age"], ["al", "Rome", "3"]]


@pytest.mark.parametrize(
    "content",
    [
        SENTENCES,
        "line 1 of the text\nline 2 of the text\n",
        "we went home\nthey came back\n",
        "1\tIn the beginning was the word\n2\tAnd then there was some more\n",
    ],
)
def test_prose_stays_text(tmp_path: Path, content: str) -> None:
    assert inspect_file(saved(tmp_path, content, "t.txt")).format == "text"


@pytest.mark.parametrize("content", ["net mass\n12 kg\n3 kg\n", "unit price\n1 200\n3 450\n"])
def test_one_column_may_hold_spaces(tmp_path: Path, content: str) -> None:
    assert len(inspect_file(saved(tmp_path, content)).columns or []) == 1


def test_a_given_separator_makes_a_table(tmp_path: Path) -> None:
    _, table = contents(saved(tmp_path, SENTENCES, "t.dev", separator="space"))
    assert table[1:] == [line.split(" ", 1) for line in SENTENCES.splitlines()]
    _, table = contents(saved(tmp_path, "a,b:c\nx,y:z\n", "t.txt", separator=":"))
    assert table == [["a,b", "c"], ["x,y", "z"]]
    with pytest.raises(InvalidData, match='"a,b" does not hold the separator "tab"'):
        inspect_file(saved(tmp_path, "a,b\n1,2\n", separator="\t"))


def test_version_0_1_0_knew_no_spaces_and_skipped_a_header_with_gaps(tmp_path: Path) -> None:
    for content in ("1 2\n3 4\n", "1,2.5\n3,4\n"):
        source = saved(tmp_path, content, "t.txt")
        assert inspect_file(source).format == "csv"
        assert inspect_file(source._replace(is_legacy=True)).format == "text"
    source = saved(tmp_path, "who,,mark\nal,red,?\nbo,tan,3\n")._replace(is_legacy=True)
    assert contents(source)[1][0] == ["al", "red", "?"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("separator", each) for each in ("::", '"', "\n", "x", "§")),
        *(("encoding", each) for each in ("klingon", "hex", "unicode_escape", "idna")),
    ],
)
def test_bad_options_are_refused(field: str, value: str) -> None:
    with pytest.raises(ValidationError, match=field):
        Read.model_validate({field: value})


@pytest.mark.parametrize(
    ("encoding", "cell"), [("cp1251", "Москва и Казань"), ("gbk", "北京和上海的价格")]
)
@pytest.mark.parametrize(("name", "form"), [("t.csv", "a\n%s\n"), ("t.jsonl", '{"a": "%s"}\n')])
def test_another_code_page_is_named_or_given(
    tmp_path: Path, encoding: str, cell: str, name: str, form: str
) -> None:
    content = (form % cell).encode(encoding)
    with pytest.raises(InvalidData, match=r"seems to be in (cp1251|gb18030).*read\.encoding"):
        inspect_file(saved(tmp_path, content, name))
    info, table = contents(saved(tmp_path, content, name, encoding=encoding))
    assert (table[1], info.read.encoding, info.warnings) == ([cell], encoding, [])
    with pytest.raises(InvalidData, match=r"does not belong in UTF-8 text; check read\.encoding"):
        inspect_file(saved(tmp_path, content, name, encoding="utf8"))
    assert inspect_file(saved(tmp_path, content, name)._replace(is_legacy=True)).rows == 1


def test_a_guessed_code_page_is_shown(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(streams, "BATCH_BYTES", 256)
    text = "a,b\n" + "x,1\n" * 200 + "Málaga,2\n"
    info = inspect_file(saved(tmp_path, text.encode("cp1252")))
    assert info.read.encoding == "cp1252"
    assert 'cp1252, which gives "Málaga,2"; if that is garbled, set read.enc' in info.warnings[0]
    assert not inspect_file(saved(tmp_path, text.encode("utf-16"))).warnings


def test_a_sheet_is_a_table(tmp_path: Path) -> None:
    rows: list[list[Any]] = [
        ["Sales"],
        [],
        [None, "zip", "price", "day", "paid", "note"],
        [None, 1234, 1.234, dt.date(2024, 3, 1), True, "0,5"],
        [None, 99999, "#N/A", dt.datetime(2024, 3, 2, 8), False],
    ]
    source = workbook(tmp_path, Data=rows)
    book = openpyxl.load_workbook(source.path)
    book["Data"]["B4"].number_format = "00000"
    book.save(source.path)
    info, table = contents(source)
    assert table[1:] == [
        ["01234", "1.234", "2024-03-01", "true", "0,5"],
        ["99999", "#N/A", "2024-03-02T08:00:00", "false", None],
    ]
    assert [p.kind for p in info.profiles.values()][:4] == ["code", "number", "date", "boolean"]
    assert (info.read, info.warnings) == (Read(header=True, sheet="Data"), [])
    assert next(read_columns(source, {"price": "number"}))["price"].to_pylist() == [1.234, None]


def test_one_of_several_sheets_is_named_or_chosen(tmp_path: Path) -> None:
    source = workbook(tmp_path, Old=[["a"], [1]], New=[[2.5, 7], [3, 4]])
    assert 'the sheet "Old" was read, and not "New"' in inspect_file(source).warnings[0]
    info, table = contents(source._replace(read=Read(sheet="new")))
    assert (table[1:], info.read.sheet, info.warnings) == ([["2.5", "7"], ["3", "4"]], "New", [])
    with pytest.raises(InvalidData, match='has no sheet "Neww"; did you mean "New"'):
        inspect_file(source._replace(read=Read(sheet="Neww")))


def test_a_large_workbook_is_refused(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(xlsx, "MAX_SHEET_BYTES", 2000)
    with pytest.raises(InvalidData, match="too large a workbook"):
        inspect_file(workbook(tmp_path, Data=[[n] for n in range(100)]))


def test_formulas_without_values_and_merged_cells_are_named(tmp_path: Path) -> None:
    rows = [["Sales"], ["shop", "n", "twice"], ["a", 1, 2], [None, 2, "=2*B4"], ["b", 3, "=2*B5"]]
    source = workbook(tmp_path, Data=rows)
    book = openpyxl.load_workbook(source.path)
    for cells in ("A1:C1", "A3:A4"):
        book["Data"].merge_cells(cells)
    book.save(source.path)
    info, table = contents(source)
    assert table[2] == [None, "2", None]
    formulas, merged = info.warnings
    assert 'without a saved value are read as missing: 2, such as "C4"' in formulas
    assert 'but for their first cell: 1, such as "A3:A4"' in merged


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ("<c><f>A1</f><v>0</v></c><c><f>A1</f><v>2</v></c>", None),
        ('<c t="str"><f>""</f><v/></c>', None),
        ("<c><f>A1</f><v>0</v></c>", "are read as 0"),
        ('<c><f t="shared" si="0"/></c>', "missing: 1, such as one on line 1"),
    ],
)
def test_a_formula_needs_a_saved_result(cells: str, warning: str | None) -> None:
    xml = f'<worksheet xmlns="{SHEET_MAIN_NS}"><row>{cells}</row></worksheet>'
    found = list(gap_warnings(io.BytesIO(xml.encode()), 1))
    assert [warning in each for each in found] == [True] * bool(warning)
