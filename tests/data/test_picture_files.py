"""Archives and tables of pictures, as people have them."""

import io
import struct
import tarfile
import zipfile
import zlib
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet
import pytest

from service.data.files import InvalidData, Source
from service.data.formats import archives, inspect_file, inspect_start, read_columns, zips
from tests.support.pictures import encoded, noise, photos, write_folder, write_zip
from trainop import picture_folders
from trainop.client.packing import as_one_file

ONE = encoded(noise(0))


def info(path):
    return inspect_file(Source(path.name, path, ""))


def rows(path, target="label", image="image"):
    batches = read_columns(Source(path.name, path, ""), {image: "image", target: "text"})
    found = pa.Table.from_batches(batches).to_pylist()
    return [(row[image]["path"], row[image]["bytes"], row[target]) for row in found]


def write_tar(path, files):
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def test_a_zip_a_tar_and_a_packed_folder_give_the_same_rows(tmp_path):
    files = photos(2) | {"café/A.JPG": ONE, "007/a.png": ONE}
    expected = rows(write_zip(tmp_path / "clean.zip", files))
    assert [label for *_, label in expected][:5] == ["007", "blue", "café", "green", "red"]
    assert {path: content for path, content, _ in expected} == files
    clutter = {"__MACOSX/red/._0.jpg": b"x", "red/Thumbs.db": b"x", "red/.hidden.jpg": b"x"}
    folder = write_folder(tmp_path / "all", files | clutter)
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tar:
        tar.add(folder, ".")
    windows = {name.replace("/", "\\").replace("é", "e\u0301"): at for name, at in files.items()}
    with as_one_file(folder, "", None) as packed:
        for path in (tmp_path / "a.tgz", packed, write_zip(tmp_path / "w.zip", windows)):
            assert rows(path) == expected and info(path).warnings == []
    wrapped = write_zip(tmp_path / "b.zip", {f"a/b/{name}": at for name, at in files.items()})
    assert [row[1:] for row in rows(wrapped)] == [row[1:] for row in expected]


def test_links_are_not_followed_and_nothing_is_left_out_unsaid(tmp_path):
    folder = write_folder(tmp_path / "all", {"a/1.png": ONE, "b/x/2.png": ONE, "b/notes.txt": b"x"})
    (tmp_path / "secret.png").write_bytes(ONE)
    (folder / "a" / "link.png").symlink_to(tmp_path / "secret.png")
    with as_one_file(folder, "", None) as packed:
        assert [path for path, *_ in rows(packed)] == ["a/1.png", "b/x/2.png"]
        assert info(packed).warnings == [
            'the classes are the outer folders, so "b/x/2.png" is in "b"',
            'left out links, which are not followed: 1, such as "a/link.png"',
            'left out other files: 1, such as "b/notes.txt"',
        ]


def test_a_table_names_pictures_by_path_or_by_name(tmp_path):
    table = b"file;price\r\nimg/1.png;1,5\r\n2.png;2\r\n..\\3.png;3\r\ngone.png;4\r\n"
    files = {"d/prices.csv": table, "d/img/1.png": ONE, "d/img/2.png": ONE, "3.png": ONE}
    path = write_zip(tmp_path / "a.zip", files)
    assert [(each.name, each.type) for each in info(path).columns] == [
        ("file", "image"),
        ("price", "number"),
    ]
    assert [content for _, content, _ in rows(path, "price", "file")] == [ONE] * 3 + [None]


def test_a_table_may_start_with_rows_whose_pictures_are_elsewhere(tmp_path):
    table = "file,y\n" + "".join(f"{n}.png,a\n" for n in range(202))
    path = write_zip(tmp_path / "a.zip", {"p/200.png": ONE, "q/201.png": ONE, "l.csv": table})
    assert [content for _, content, _ in rows(path, "y", "file")] == [None] * 200 + [ONE] * 2


def test_ids_name_pictures_and_those_without_a_row_are_counted(tmp_path):
    files = {f"part{n % 2}/{n}.png": ONE for n in range(4)} | {"l.csv": b"y,id\n0,1\n1,2\n0,3\n"}
    path = write_zip(tmp_path / "a.zip", files)
    assert rows(path, "y", "id") == [("1", ONE, "0"), ("2", ONE, "1"), ("3", ONE, "0")]
    assert 'leaves out 1 of the pictures, such as "part0/0.png"' in info(path).warnings[0]
    other = write_zip(tmp_path / "b.zip", files | {"l.csv": b"y,id\na,/a/part0/1.png\n"})
    assert "tables, which name no picture" in info(other).warnings[0]


@pytest.mark.parametrize(("header", "column"), [(",id,y", "id"), ("id,image_id,y", "image_id")])
def test_the_rows_own_numbers_are_not_taken_for_the_ids_of_pictures(tmp_path, header, column):
    files = {f"{n}.png": encoded(noise(n)) for n in range(3)}
    path = write_zip(tmp_path / "a.zip", files | {"l.csv": f"{header}\n0,2,c\n1,0,a\n2,1,b\n"})
    assert [row[1] for row in rows(path, "y", column)] == [files[f"{n}.png"] for n in (2, 0, 1)]
    assert f'column "{column}" was taken to name the pictures, and not' in info(path).warnings[1]


@pytest.mark.parametrize(
    "beside",
    [
        {"notes.csv": b"a,b\n1,2\n3,4,5\n6,7\n"},
        {"notes.csv": b"a,a\n1,2\n"},
        {"notes.jsonl": b"{broken\n"},
        {"notes.csv": b"a,b\n\xc3\xa9\xc3\xa9\xc3\xa9,\x81\x00\x01\x02\n"},
        {"config.json": b"{}"},
        {"mean.npy": b"\x93NUMPY"},
    ],
)
def test_a_file_that_names_no_picture_is_left_out_whatever_it_holds(tmp_path, beside):
    path = write_zip(tmp_path / "a.zip", photos(2) | beside)
    (warning,), (name,) = info(path).warnings, beside
    assert len(rows(path)) == 6 and warning.startswith("left out") and name in warning


@pytest.mark.parametrize("suffix", ["", ".png"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_broken_table_that_names_pictures_is_refused(tmp_path, suffix, encoding):
    table = f"file,y\n1{suffix},a\n2{suffix},b,c\n3{suffix},a\n".encode(encoding)
    files = {f"part{n % 2}/{n}.png": ONE for n in range(4)} | {"l.csv": table}
    with pytest.raises(InvalidData, match=r"^a\.zip: l\.csv: line 3"):
        info(write_zip(tmp_path / "a.zip", files))


def test_a_tar_of_tables_with_a_plot_is_no_archive_of_pictures(tmp_path):
    files = {"train.csv": b"a,y\n5,b\n", "test.parquet": b"", "plot.png": ONE}
    with pytest.raises(InvalidData, match="unpack it first"):
        info(write_tar(tmp_path / "a.tar", files))


def test_a_tar_does_not_end_at_a_header_that_is_cut_or_damaged(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"a/1.png": ONE, "b/1.png": ONE})
    whole = path.read_bytes()
    second = whole.index(b"b/1.png")
    for content in (whole[:second], whole[: second + 99], whole.replace(b"b/1.png", b"c/1.png")):
        path.write_bytes(content)
        with pytest.raises(InvalidData, match="damaged or cut short"):
            info(path)


def test_an_archive_may_hold_one_class(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"all/red/1.png": ONE})
    assert (rows(path)[0][2], info(path).warnings) == ("red", ['has only the class "red"'])


@pytest.mark.parametrize("cell", [ONE, {"bytes": ONE, "path": "a.png"}])
def test_parquet_holds_pictures_as_bytes_or_as_hugging_face_does(tmp_path, cell):
    table = pa.table({"image": [None, cell], "label": ["a", "b"]})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert info(path).columns[0].type == "image"
    assert [content for _, content, _ in rows(path)] == [None, ONE]


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + ONE[24:29]
    return ONE[:12] + header + struct.pack(">I", zlib.crc32(header)) + ONE[33:]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train/a/1.png": ONE, "Test/a/2.png": ONE}, "are splits and no classes"),
        ({"seg_train/1.png": ONE, "test1/2.png": ONE}, "are splits and no classes"),
        ({"a.csv": b"a\n1", "b.csv": b"a\n1", "plot.png": ONE}, "unpack it first"),
        ({"a/1.png": ONE, "./a/1.png": ONE}, "twice"),
        (
            {**photos(1), "1.png": ONE, "a.csv": b"f,y\n1.png,a\n", "b.csv": b"f,y\n1.png,a\n"},
            "several tables",
        ),
        ({"a/1.png": claiming(20_000, 20_000)}, "a/1.png: the picture has more than 120,000,000"),
        ({"a/1.png": claiming(1, 40_000)}, "on a side"),
        ({"a/notes.txt": b"x"}, "Only pictures are read from an archive"),
    ],
)
def test_what_is_ambiguous_or_too_large_is_refused(tmp_path, files, cause):
    with pytest.raises(InvalidData, match=cause):
        info(write_zip(tmp_path / "a.zip", files))


def test_too_many_entries_are_refused_before_they_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    path = write_zip(tmp_path / "a.zip", photos(2))
    monkeypatch.setattr(picture_folders, "MAX_ENTRIES", 5)
    monkeypatch.setattr(zips, "_Unlisted", None)
    with pytest.raises(InvalidData, match="more than 5 entries"):
        info(path)


def test_a_huge_picture_and_a_cut_tar_are_refused(tmp_path, monkeypatch):
    path = write_tar(tmp_path / "a.tar", {"a/1.png": ONE})
    (cut := tmp_path / "cut.tar").write_bytes(path.read_bytes()[:600])
    with pytest.raises(InvalidData, match="damaged or cut short"):
        info(cut)
    monkeypatch.setattr(picture_folders, "MAX_PICTURE_BYTES", 10)
    with pytest.raises(InvalidData, match="is larger than"):
        info(path)


@pytest.mark.parametrize("inspect", [inspect_file, inspect_start])
@pytest.mark.parametrize("table", [{}, {"t.csv": b"file,y\na/1.png,2\nb/2.png,3\n"}])
def test_an_inspection_indexes_an_archive_once(tmp_path, monkeypatch, inspect, table):
    path = write_tar(tmp_path / "a.tar", {"a/1.png": ONE, "b/2.png": ONE} | table)
    monkeypatch.setattr(archives, "Index", index := Mock(wraps=archives.Index))
    assert inspect(Source(path.name, path, "")).format == "images"
    assert index.call_count == 1
