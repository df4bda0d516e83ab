"""`predict FILE`, `evaluate` and `predictions`, with played attempts."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from service import protocol
from tests.support.installation import body_of
from tests.support.predictions import NEW_ROWS, REPORT, PlayedPrediction, queue, trained
from tests.support.servers import wait_for


@pytest.fixture
def job_id(site, folder):
    (folder / "new.csv").write_bytes(NEW_ROWS)
    return trained(site)


@pytest.fixture
def serve(site, job_id):
    """Plays the next prediction, once a command has queued it."""

    def play(outcome):
        path = f"/jobs/{job_id}/predictions"
        wait_for(lambda: "queued" in [each["state"] for each in site.get(path)["data"]], "a file")
        (played := PlayedPrediction(site)).save()
        if isinstance(outcome, protocol.Failed):
            return played.report(outcome)
        return played.finish(outcome, ["1 of 3 rows could not be scored."])

    with ThreadPoolExecutor(1) as pool:
        yield lambda outcome=None: pool.submit(play, outcome)


def test_predict_saves_the_rows_and_can_come_back_to_them(site, run, job_id, serve, folder):
    played = serve(REPORT)
    result = run("predict", job_id, "new.csv", "-o", "out.csv", "--keep", "id", "--separator", ",")
    assert result.stdout == "out.csv\n"
    assert "Scored 2 of 3 rows of new.csv" in result.stderr and "accuracy 0.75" in result.stderr
    assert "Warning: 1 of 3 rows" in result.stderr
    assert (folder / "out.csv").read_text().startswith("label,error\na,\n")
    prediction = site.get(f"/predictions/{played.result()}")
    assert (prediction["keep"], prediction["read"]["separator"]) == (["id"], ",")
    assert site.get("/files")["data"][0]["name"] == "table.csv"

    saved = json.loads(run("predict", job_id, prediction["id"], "-o", "a.parquet", "--json").stdout)
    assert pq.read_table(saved["path"])["label"].to_pylist() == ["a", "b", None]
    run("predict", job_id, prediction["id"])
    assert "add --force" in run("predict", job_id, prediction["id"], status=1).stderr
    assert "0.75" in run("evaluate", job_id, prediction["id"]).stdout
    assert prediction["id"] in run("predictions", job_id).stdout
    run("delete", prediction["id"], "--yes")
    assert "is cancelled" in run("cancel", queue(site, job_id)).stdout
    assert len(site.get(f"/jobs/{job_id}/predictions")["data"]) == 1


def test_evaluate_takes_a_stored_file_and_a_failure_exits_with_3(site, run, job_id, serve):
    file_id = body_of(site.upload(NEW_ROWS), 201)["id"]
    serve(REPORT)
    assert json.loads(run("evaluate", job_id, file_id, "--json").stdout)["baseline"]
    serve(protocol.Failed.out_of_memory())
    failure = run("predict", job_id, "new.csv", status=3).stderr
    assert failure.endswith("failed (out_of_memory): Memory ran out.\n")


def test_the_command_that_comes_back_after_ctrl_c_saves_the_same_file(run, job_id, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("trainop.Client.wait_for_prediction", interrupt)
    options = ["-o", "out.txt", "--format", "jsonl", "--force"]
    assert " ".join(options) in run("predict", job_id, "new.csv", *options, status=130).stderr


def test_mistakes_are_refused_before_any_work(site, run, job_id, folder):
    (folder / "bare.csv").write_text("length\n1\n")
    assert 'no column "species"' in run("evaluate", job_id, "bare.csv", status=1).stderr
    assert "cannot read" in run("predict", job_id, "none.csv", status=1).stderr
    assert "--force" in run("predict", job_id, "new.csv", "-o", "new.csv", status=1).stderr
    assert ".parquet" in run("predict", job_id, "new.csv", "-o", "out.xlsx", status=2).stderr
    assert "a file or a folder" in run("predict", job_id, "new.csv", "-o", "-", status=2).stderr
    assert "--keep needs a FILE" in run("predict", job_id, "--keep", "id", status=2).stderr
    assert "either" in run("predict", job_id, "new.csv", "--row", "a=1", status=2).stderr
    assert site.get(f"/jobs/{job_id}/predictions")["data"] == []
