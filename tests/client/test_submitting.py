"""Spec files, and the files that they name."""

import codecs
import tracemalloc
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.client.loopback import SPEC, answer, lost_answer
from tests.support.installation import TABLE, TEXT_TABLE, spec
from trainop import Conflict, Invalid, load_spec
from trainop.client.specs import local_files


def names_of(client, job, field):
    return [client.file(each).name for each in job.spec["data"][field]]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + SPEC.replace("\n", "\r\n").encode(),
        SPEC.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + SPEC.encode("utf-16-be"),
    ],
)
def test_a_spec_is_read_however_it_was_saved(folder, saved):
    (folder / "saved.yaml").write_bytes(saved)
    assert load_spec("saved.yaml") == spec(schedule={"learning_rate": 0.0002})


def test_lists_and_globs_are_found_from_the_specs_folder(client, folder):
    project = folder / "run [1]"
    for number, name in enumerate(["b/part.csv", "a/part.csv", "held out.csv", "a/.hidden.csv"]):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(TABLE + b"%d,red,b\n" % number)
    stored = client.upload("table.csv")
    files = f"train: '*/*.csv', validation: [held out.csv, {stored.id}]"
    (project / "job.yaml").write_text(SPEC.replace("train: table.csv", files))

    job = client.submit(project / "job.yaml")

    sent = [client.file(each).sha256 for each in job.spec["data"]["train"]]
    assert sent == [client.upload(project / name / "part.csv").sha256 for name in "ab"]
    assert len(set(sent)) == 2
    assert names_of(client, job, "validation") == ["held out.csv", "table.csv"]
    assert len(client.files()) == 4


def test_names_are_found_as_other_systems_spell_them(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (folder / "data").mkdir()
    paths = [folder / unicodedata.normalize("NFD", "Städte.csv"), folder / "data" / "a[1].csv"]
    for path in paths:
        path.touch()
    names = r"[Städte.csv, 'data\a[1].csv', ~/table.csv, 'file:///data/x.csv']"
    (folder / "job.yaml").write_text(SPEC.replace("table.csv", names))
    found = local_files(load_spec(folder / "job.yaml"))
    assert list(found.values()) == [[paths[0]], [paths[1]], [folder / "table.csv"]]


def test_a_mapping_may_hold_paths_and_numpy_values_and_is_left_as_it_was(client, folder):
    given = spec(folder / "table.csv", train={"steps": np.int64(7)})
    assert client.submit(given).total_steps == 7
    assert given["data"]["train"] == folder / "table.csv"


def test_a_file_is_sent_again_only_if_its_content_or_name_differs(client, server, folder):
    first, second = client.submit("job.yaml"), client.submit("job.yaml")
    assert first.id != second.id and first.spec == second.spec
    assert server.requests.count("POST /files") == 1
    (folder / "other.csv").write_bytes(TABLE)
    (folder / "table.csv").write_bytes(TABLE.replace(b"1.5", b"9.5"))
    client.submit("job.yaml")
    client.submit(spec("other.csv"))
    assert server.requests.count("POST /files") == 3


def test_an_upload_is_streamed(client, server, folder):
    size, heard = 32 * 2**20, []
    with (folder / "large.csv").open("wb") as file:
        file.truncate(size)

    def swallow(app, environ, start_response):
        for _ in range(size // 2**16):
            environ["wsgi.input"].read(2**16)
        environ["CONTENT_LENGTH"] = int(environ["CONTENT_LENGTH"]) - size
        return answer("422 No", b'{"detail": "enough"}')(app, environ, start_response)

    server.inject("POST /files", swallow)
    client.files()
    tracemalloc.start()
    try:
        with pytest.raises(Invalid, match="enough"):
            client.upload("large.csv", on_upload=lambda _, *sent: heard.append(sent))
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()
    assert len(heard) > 100 and heard[-1] == (size, size)


def test_lost_answers_leave_one_file_and_one_job(client, server):
    server.inject("POST /files", lost_answer)
    server.inject("POST /jobs", lost_answer, lost_answer)
    job = client.submit("job.yaml")
    assert server.requests.count("POST /jobs") == 3
    assert [each.id for each in client.jobs()] == [job.id]
    assert [each.id for each in client.files()] == [job.spec["data"]["train"]]


def test_a_users_key_gives_the_same_job_though_the_file_is_stored_anew(client, site):
    first = client.submit("job.yaml", idempotency_key="läuft 1")
    site.upload()
    assert client.submit("job.yaml", idempotency_key="läuft 1").id == first.id
    with pytest.raises(Conflict, match=first.id):
        client.submit(spec(), idempotency_key="läuft 1")


def test_every_missing_file_is_named_before_anything_is_sent(client, server, folder):
    (folder / "parts").mkdir()
    data = {"train": ["table.csv", "gone.csv", "parts"], "validation": "*.parquet"}
    with pytest.raises(Invalid) as raised:
        client.submit(spec(data=data, init={"file": "*.*"}))
    assert raised.value.faults == [
        ("data.train", "there is no file gone.csv"),
        ("data.train", "parts is a folder without pictures; name its files, such as parts/*.csv"),
        ("data.validation", "no file matches *.parquet"),
        ("init.file", "takes one file, and *.* matches several"),
    ]
    assert server.requests == []


def test_the_apis_faults_keep_their_fields(client, folder):
    with pytest.raises(Invalid) as raised:
        client.submit(spec(clip={"global_norm": -1}, train={"steps": float("nan")}))
    assert {fault.field for fault in raised.value.faults} == {"clip.global_norm", "train.steps"}
    (folder / "empty.csv").touch()
    with pytest.raises(Invalid, match=r"^data\.train: empty\.csv"):
        client.submit(spec("empty.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: a\n\tmodel: b", "job.yaml: line 2, column 1: YAML is indented and separated by"),
        ("- task", "job.yaml: should be a mapping"),
        ("", "job.yaml: the document is empty"),
    ],
)
def test_an_unreadable_spec_names_its_file(folder, text, message):
    (folder / "job.yaml").write_text(text)
    with pytest.raises(Invalid, match=message):
        load_spec("job.yaml")


def test_a_local_file_is_uploaded_under_the_specs_reading(client, folder):
    (folder / "table.csv").write_bytes(TEXT_TABLE)
    plain = client.upload("table.csv")
    data = {"train": "table.csv", "test": "table.csv", "target": "column_3"}
    job = client.submit(spec(data=data | {"read": {"header": False, "sheet": None}}))
    stored = client.file(job.spec["data"]["train"])
    assert (plain.rows, stored.rows, stored.read_options) == (3, 4, {"header": False})
    assert job.spec["data"]["test"] == client.upload("table.csv", header=False).id == stored.id
    assert client.upload("table.csv").id == plain.id
    (folder / "tabs.txt").write_bytes(TEXT_TABLE.replace(b",", b"\t"))
    assert client.upload("tabs.txt", separator="\t") == client.upload("tabs.txt", separator="TAB")
    assert client.file(plain, header=False).rows == 4

    for read, field in (({"header": "perhaps"}, ".header"), ({"spec": 1}, ".spec"), (1, "")):
        with pytest.raises(Invalid) as refused:
            client.submit(spec(data=data | {"read": read}))
        assert [fault.field for fault in refused.value.faults] == [f"data.read{field}"]


def test_a_partition_keeps_the_folders_that_hold_its_columns(client, site, folder):
    for region in ("east", "west"):
        (part := folder / "sales" / f"region={region}").mkdir(parents=True)
        pq.write_table(pa.table({"size": [1.5, 2.5]}), part / "0.parquet")
    job = client.submit(spec(data={"train": "sales/*/*.parquet", "target": "region"}))
    assert names_of(client, job, "train") == ["region=east/0.parquet", "region=west/0.parquet"]
    assert client.upload(part / "0.parquet").id == job.spec["data"]["train"][1]

    as_curl_sends = {"0.parquet": (part / "0.parquet").read_bytes()}
    document = spec(data={"train": "sales/region=west/0.parquet", "target": "region"})
    assert site.post(document, as_curl_sends).status_code == 201
