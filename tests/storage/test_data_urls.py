"""`s3://` and `gs://` URLs in a spec."""

import gzip
import io
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.data.formats import partial, read_columns
from service.data.locations import matches
from service.files import object_urls, urls
from service.files.sources import Sources, gather
from service.jobs import drafts
from service.jobs.states import get_job
from tests.support.installation import TABLE, body_of, faults, refusal, spec
from tests.support.object_stores import on_both_stores
from tests.support.pictures import photos

ROWS = b"1.5,red,a\n" * 1000


@pytest.fixture
def root(store, prefix):
    for name in ("b.csv", "a.csv", ".hidden.csv", "deep/50% off+#é.csv", "deep/[1].csv"):
        store.put(f"{prefix}/data/{name}", TABLE)
    store.put(f"{prefix}/data-secret/secret.csv", TABLE)
    return store.url(f"{prefix}/data")


def fault(site, url, **sections):
    (message,) = faults(site.client.post("/jobs", json=spec(url, **sections))).values()
    return message


def gathered(site, url):
    job = body_of(site.client.post("/jobs", json=spec(url)), 201)
    with site.database.read() as session:
        sources = Sources.of(get_job(session, job["id"]))
    return gather(sources, site.context).files["data.train"]


@on_both_stores
def test_a_url_or_a_glob_reaches_the_trainer_as_local_files_in_order(host, root):
    site = host(storage_url=None)
    for pattern, names in {
        "deep/50% off+#é.csv": ["deep/50% off+#é.csv"],
        "deep/[1].csv": ["deep/[1].csv"],
        "*.csv": ["a.csv", "b.csv"],
        "**/*.csv": ["a.csv", "b.csv", "deep/50% off+#é.csv", "deep/[1].csv"],
    }.items():
        files = gathered(site, f"{root}/{pattern}")
        assert [file.name for file in files] == [f"{root}/{name}" for name in names]
        assert {file.path.read_bytes() for file in files} == {TABLE}
    assert "end it with /*" in fault(site, f"{root}/deep")
    assert "names no file" in fault(site, f"{root}/*.parquet")


@on_both_stores
def test_a_folder_of_pictures_reaches_the_trainer_as_one_archive(host, store, prefix, root):
    for name, content in (files := photos(2)).items():
        store.put(f"{prefix}/data/photos/{name}", content)
    store.put(f"{prefix}/data/photos-2/red/9.jpg", b"x")
    (source,) = gathered(host(storage_url=None), f"{root}/photos")
    (batch,) = read_columns(source, {"image": "image"})
    assert {each["path"]: each["bytes"] for each in batch["image"].to_pylist()} == files


@pytest.mark.parametrize(
    ("name", "pattern", "does"),
    [
        ("a/b/c.csv", "a/**", True),
        ("a", "a/**/a", False),
        ("a/c.csv", "a/**/c.csv", True),
        ("a/b/c.csv", "*/c.csv", False),
        ("a/.b/c.csv", "**/c.csv", False),
        ("part-1", "part-[!2]", True),
        ("a" * 200, "*a" * 50 + "b", False),
    ],
)
def test_a_glob_matches_as_on_a_disk(name, pattern, does):
    assert matches(name, pattern) == does


def test_a_url_that_leads_outside_the_roots_is_refused_unasked(site, store, root):
    for ending in (
        "-secret/secret.csv",
        "*/*.csv",
        "/../data-secret/secret.csv",
        "/..\\data-secret\\secret.csv",
        "/*/../../data-secret/*",
        "/..?versionId=1",
        "//a.csv",
        "/a.csv\n",
    ):
        assert re.search("outside the allowed roots|should have", fault(site, root + ending))
    for url in (root.replace("s3:", "gs:"), root.replace(store.bucket, store.bucket + "x")):
        assert "outside the allowed roots" in fault(site, f"{url}/a.csv")
    assert store.requests == []
    assert "names no file" in fault(site, f"{root}/%2e%2e/data-secret/secret.csv")


def test_a_root_whose_name_looks_like_a_glob_is_taken_as_it_is(host, root):
    assert "names no file" in fault(host(data_roots=[f"{root}*"]), f"{root}*/*.csv")


def test_a_model_folder_in_a_bucket_is_refused(site, root):
    data = {"train": f"{root}/a.csv", "target": "species", "text": "colour"}
    model = {"type": "pretrained", "name": f"{root}/deep"}
    assert "a Hugging Face id or a file:// folder" in fault(site, "", model=model, data=data)


def test_a_long_listing_is_followed_up_to_the_limits(site, store, root, prefix, monkeypatch):
    for number in range(1001):
        store.put(f"{prefix}/data/many/{number:04}", b"")
    (last,) = object_urls.expand(f"{root}/many/?000", site.context)[1:]
    assert str(last.location) == f"{root}/many/1000"
    monkeypatch.setattr(urls, "MAX_FILES", 1)
    assert "more than 1 files" in fault(site, f"{root}/*.csv")
    monkeypatch.setattr(object_urls, "MAX_PAGES", 0)
    assert "before the first wildcard" in fault(site, f"{root}/*.csv")


def test_a_denied_url_is_the_specs_fault_and_a_failing_store_is_not(site, store, root):
    store.faults += [403]
    assert "cannot be read: 403" in fault(site, f"{root}/a.csv")
    store.faults += [503, 503]
    assert "503" in refusal(site.client.post("/jobs", json=spec(f"{root}/a.csv")), 503)


def test_a_small_object_is_checked_to_its_end(site, store, root, prefix):
    store.put(f"{prefix}/data/a.csv", TABLE + b"1,2,3,4\n")
    assert f"{root}/a.csv: line 5" in fault(site, f"{root}/*.csv")


def parquet():
    table = pa.table({"length": list(range(9000)), "species": ["a", "b", "c"] * 3000})
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(drafts, "WHOLE_BYTES", 0)
    monkeypatch.setattr(partial, "START_BYTES", 1005)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("large.csv", TABLE + ROWS + b"1,2,3,4\n"),
        ("large.csv.gz", gzip.compress(TABLE + ROWS)),
        ("large.parquet", parquet()),
    ],
    ids=["csv", "gzip", "parquet"],
)
def test_a_large_table_shows_its_columns_without_being_read(
    site, store, prefix, all_are_large, monkeypatch, name, content
):
    store.put(f"{prefix}/data/{name}", content)
    url, read, sizes = store.url(f"{prefix}/data/{name}"), site.context.stores.read, []

    def counted(*arguments):
        sizes.append(len(block := b"".join(read(*arguments))))
        yield block

    monkeypatch.setattr(site.context.stores, "read", counted)
    assert 'no column "specie"' in fault(site, url, data={"train": url, "target": "specie"})
    assert 0 < sum(sizes) < 2000
    assert site.client.post("/jobs", json=spec(url)).status_code == 201


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty-at-first.csv", b"length,species\n" + b"1,\n" * 1000 + b"1,2\n"),
        ("absent-at-first.jsonl", b'{"length": 1}\n' * 1000 + b'{"length": 1, "species": 2}\n'),
        ("quoted.csv", b'length,species\n"' + b"long\n" * 1000 + b'",2\n'),
        ("utf-16.csv", ("length,species\n" + "1,2\n" * 1000).encode("utf-16")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_start_of_a_large_table_never_refuses_what_its_end_allows(
    site, store, prefix, all_are_large, name, content
):
    store.put(f"{prefix}/data/{name}", content)
    body_of(
        site.client.post("/jobs", json=spec(store.url(f"{prefix}/data/{name}"), task="regression")),
        201,
    )
