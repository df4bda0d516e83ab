import io
import json
import shutil
import subprocess
import sys
import zipfile

from service import protocol
from service.models import VariableList
from tests.support.installation import PLANNED, histogram, on_both_databases, refusal

# In a process of its own, where the reader can be told to do without TensorFlow.
READ_EVENTS = """
import json, sys, types
sys.modules["tensorboard.compat.notf"] = types.ModuleType("notf")
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata
from google.protobuf.json_format import MessageToDict

train, validation = (EventAccumulator(run).Reload() for run in ("train", "validation"))
content = train.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
print(json.dumps({
    "train": [(each.step, each.value) for each in train.Scalars("loss")],
    "validation": [(each.step, each.value) for each in validation.Scalars("loss")],
    "histogram": train.Histograms("gradient/head/kernel")[0].histogram_value.bucket,
    "hparams": MessageToDict(metadata.parse_session_start_info_plugin_data(content))["hparams"],
}))
"""


def download(site, url):
    response = site.client.get(url, buffered=True)
    assert response.status_code == 200, response.text
    return response


@on_both_databases
def test_checkpoints_are_listed_and_their_weights_downloaded(site):
    attempt = site.start()
    url = f"{attempt.url}/checkpoints"
    assert "no checkpoint yet" in refusal(site.client.get(f"{url}/latest/weights"), 404)
    attempt.save(2)
    attempt.save(4, best=(4, 0.9))
    attempt.save(6, best=(4, 0.9), pruned=[2])
    kept = site.get(url)["data"]
    assert [(each["step"], each["best"]) for each in kept] == [(4, True), (6, False)]
    assert site.get(url, after=4) == {"data": kept[1:], "has_more": False}
    assert site.stored_files().count(protocol.WEIGHTS_FILE) == 2
    for name, step in (("best", 4), ("latest", 6), ("6", 6)):
        assert download(site, f"{url}/{name}/weights").data == b"weights of step %d" % step
    assert "it has 4, 6" in refusal(site.client.get(f"{url}/2/weights"), 404)
    assert "latest or best" in refusal(site.client.get(f"{url}/%2e%2e/weights"), 404)


def test_a_damaged_best_checkpoint_is_no_longer_named_at_the_end(site):
    attempt = site.start()
    attempt.save(2, best=(2, 0.2))
    attempt.save(4, best=(4, 0.4))
    export = protocol.ExportFile(step=2, path=attempt._folder / "export.zip", size=0)
    export.path.touch()
    best = protocol.Best(metric="accuracy", value=0.2, step=2)
    attempt.report(protocol.Finished(export=export, lost_best=True, best=best))
    assert site.job(attempt.job_id)["best"] == best.model_dump()


@on_both_databases
def test_a_rewind_voids_later_checkpoints_histograms_and_the_best(site):
    attempt = site.start()
    for step in (2, 4):
        attempt.report(protocol.Histograms(step=step, histograms=[histogram("head/kernel")]))
        attempt.save(step, best=(step, step / 10))
    attempt.rewind(2, best=(2, 0.2))
    for route in ("checkpoints", "histograms"):
        assert [each["step"] for each in site.get(f"{attempt.url}/{route}")["data"]] == [2]
    assert site.job(attempt.job_id)["best"]["step"] == 2
    assert site.stored_files().count(protocol.WEIGHTS_FILE) == 1


def test_the_export_comes_with_success_under_a_name_of_ours(site):
    attempt = site.start(name='a"\r\nSet-Cookie: b')
    url = f"{attempt.url}/export"
    assert "running" in refusal(site.client.get(url), 409)
    attempt.finish(10)
    response = download(site, url)
    assert (response.data, response.mimetype) == (b"export of step 10", "application/zip")
    disposition = f"attachment; filename={attempt.job_id}-step-10.zip"
    assert response.headers["Content-Disposition"] == disposition
    assert site.client.get(url, headers={"Range": "bytes=10-"}, buffered=True).data == b"step 10"
    assert "no export of step 4" in refusal(site.client.get(f"{url}?step=4"), 404)


def test_what_is_missing_from_storage_is_said_to_be(site):
    attempt = site.start()
    attempt.save(2)
    attempt.finish()
    shutil.rmtree(site.storage.path("jobs"))
    for route in ("export", "checkpoints/2/weights"):
        assert "no longer in storage" in refusal(site.client.get(f"{attempt.url}/{route}"), 404)
    assert "no longer in storage" in refusal(site.client.post(f"{attempt.url}/exports"), 409)


@on_both_databases
def test_variables_are_listed_once_the_model_is_built(site):
    attempt = site.start()
    assert "/jobs/plan" in refusal(site.client.get(f"{attempt.url}/variables"), 409)
    attempt.report(PLANNED)
    assert site.get(f"{attempt.url}/variables") == {
        "parameters": PLANNED.parameters.model_dump(),
        "data": [row.model_dump() for row in PLANNED.variables],
    }


@on_both_databases
def test_histograms_are_filtered_and_paged(site):
    attempt = site.start()
    for step in (2, 10):
        attempt.report(
            protocol.Histograms(step=step, histograms=[histogram("a", "gradient")]),
            protocol.Histograms(step=step, histograms=[]),
            protocol.Histograms(step=step, histograms=[histogram("a"), histogram("b")]),
        )
    url = f"{attempt.url}/histograms"
    rows = site.get(url)["data"]
    assert [(row["step"], row["name"]) for row in rows] == [(s, n) for s in (2, 10) for n in "aab"]
    assert site.get(url, step=10, name="a")["data"] == rows[3:5]
    assert site.get(url, after=rows[1]["id"], limit=2) == {"data": rows[2:4], "has_more": True}


def test_tensorboard_reads_each_step_once_with_the_hyperparameters(site, tmp_path):
    attempt = site.start(optimizer={"type": "sgd", "momentum": 0.5})
    attempt.train(1, [3, 2, 9])
    attempt.rewind(2)
    attempt.train(3, [1])
    attempt.report(
        protocol.Metrics(steps=[3], values={"eval/loss": [1.5]}),
        protocol.Histograms(step=3, histograms=[histogram("head/kernel", "gradient")]),
    )
    archive = download(site, f"{attempt.url}/tensorboard").data
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    found = json.loads(subprocess.check_output([sys.executable, "-c", READ_EVENTS], cwd=tmp_path))
    assert found["train"] == [[1, 3], [2, 2], [3, 1]]
    assert (found["validation"], found["histogram"]) == ([[3, 1.5]], [3, 1])
    assert found["hparams"].items() >= {"optimizer.type": "sgd", "optimizer.momentum": 0.5}.items()


def test_tensorboard_files_can_be_turned_off(site):
    job_id = site.submit(summaries={"tensorboard": False})
    assert "summaries.tensorboard" in refusal(site.client.get(f"/jobs/{job_id}/tensorboard"), 404)


def test_only_a_job_with_an_average_has_averaged_weights(site):
    (attempt := site.start()).save(1)
    url = f"{attempt.url}/checkpoints/1/weights?averaged=true"
    assert "its spec has no average" in refusal(site.client.get(url), 404)


def test_variables_that_an_earlier_version_listed_have_one_rule_and_one_rate(site):
    (attempt := site.start(optimizer="sgd")).report(PLANNED)
    with site.database.write() as session:
        stored = session.get(VariableList, attempt.job_id)
        row = {key: stored.variables[0][key] for key in list(stored.variables[0])[:6]}
        stored.variables = [row, row | {"role": "frozen"}]
    fields = ("optimizer", "group", "learning_rate_scale", "first_step")
    found = [[each[key] for key in fields] for each in site.get(f"{attempt.url}/variables")["data"]]
    assert found == [["sgd", None, 1, 1], [None] * 4]
