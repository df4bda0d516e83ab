"""The dashboard on a real API, worker and trainer."""

import re
import zipfile

import pytest
from playwright.sync_api import expect
from safetensors.numpy import load_file
from werkzeug import Response

from tests.support.browser import allow_errors, button, chart, serving, visit
from tests.support.gates import Gates
from tests.support.installation import TABLE, spec
from tests.support.stack import Stack

SUBMIT_AND_STREAM = """async ([api, spec, table]) => {
  const body = new FormData();
  body.append("spec", JSON.stringify(spec));
  body.append("file", new Blob([table]), "table.csv");
  const headers = { "Idempotency-Key": "elsewhere" };
  const response = await fetch(`${api}/jobs`, { method: "POST", body, headers });
  const source = new EventSource(`${api}${response.headers.get("Location")}/stream`);
  const steps = [];
  return new Promise((resolve, reject) => {
    source.addEventListener("metrics", ({ data }) => {
      steps.push(...(JSON.parse(data).series.loss?.steps ?? []));
      if (steps.length < spec.train.steps) return;
      source.close();
      resolve(steps);
    });
    source.onerror = () => reject(new Error("the stream broke"));
  });
}"""


@pytest.fixture(scope="module")
def other_origin():
    with serving(Response("<title>Elsewhere</title>", mimetype="text/html")) as origin:
        yield origin


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    return Gates(tmp_path_factory.mktemp("gates"))


@pytest.fixture(scope="module")
def client(tmp_path_factory, gates, other_origin):
    home = tmp_path_factory.mktemp("home")
    with Stack(home, gates.environment, cors_origins=other_origin) as stack:
        stack.up()
        yield stack.client


def test_from_a_table_to_a_model(browser, client, gates, penguins):
    gates.close("save-100", "save-200")
    with visit(browser, client.url) as page:
        page.goto("/")
        page.get_by_role("link", name="New job").first.click()
        page.get_by_text("Checkpoints", exact=True).click()
        page.locator("[data-path='checkpoint.every_steps'] input").fill("100")
        page.get_by_label("Steps", exact=True).fill("300")
        page.get_by_label("First layers").fill("1")
        page.get_by_label("Schedule").select_option(label="constant")
        page.get_by_label("Upload a file").set_input_files(penguins)
        expect(page.get_by_text("344 rows")).to_be_visible()
        page.get_by_label("Target").select_option(label="species (text)")

        plan = page.get_by_role("region", name="Plan")
        expect(plan.get_by_role("row", name="layer_0/dense/kernel")).to_contain_text("frozen")
        expect(plan.get_by_role("row", name="head/kernel")).to_contain_text("trainedyes")
        expect(plan).to_contain_text(re.compile(r"Memory: about [\d.]+ KiB on each device"))
        expect(chart(page, "Planned learning rate: 0.001 at step 300")).to_be_visible()
        button(page, "Submit").click()

        expect(chart(page, "Loss: .* at step 100")).to_be_visible()
        job_id = page.url.rpartition("/")[2]
        button(page, "Adjust").click()
        page.get_by_label("Learning rate scale").fill("0.5")
        button(page, "Apply").click()
        expect(page.get_by_text("scaled by 0.5")).to_be_visible()
        gates.wait_at("save-100").release()
        expect(chart(page, "Loss: .* at step 200")).to_be_visible()

        # The job holds the only device, and waits at its gate.
        row = dict.fromkeys(
            each["name"] for each in client.get(f"/jobs/{job_id}/inputs")["columns"]
        )
        assert client.post(f"/jobs/{job_id}/predict", json={"rows": [row]})["step"] <= 200
        button(page, "Pause").click()
        gates.wait_at("save-200").release_when_asked_to_stop()
        button(page, "Resume").click()
        expect(chart(page, "Learning rate: 5e-4 at step 300")).to_be_visible()
        expect(page.locator(".legend")).to_contain_text("Adjustment")
        with page.expect_download() as download:
            button(page, "Download model").click()
        assert "saved_model/1/saved_model.pb" in zipfile.ZipFile(download.value.path()).namelist()
    assert "paused" in [event["data"]["to"] for event in client.events(job_id, "state")]


def test_a_page_on_a_listed_origin_submits_and_streams(browser, client, other_origin):
    with visit(browser, other_origin) as page:
        page.goto("/")
        document = spec(train={"steps": 10, "compile": False})
        document["data"]["validation_fraction"] = 0
        steps = page.evaluate(SUBMIT_AND_STREAM, [client.url, document, TABLE.decode()])
    assert steps == list(range(1, 11))


def test_columns_are_changed_in_the_plan(browser, client, tmp_path):
    rows = (f"{at},{at % 3},{at % 5 / 2},{'ab'[at % 2]}" for at in range(60))
    (table := tmp_path / "rows.csv").write_text("\n".join(["id,floor.no,<i>size,kind", *rows]))
    with visit(browser, client.url) as page:
        page.goto("/#/new")
        page.get_by_label("Upload a file").set_input_files(table)
        expect(page.get_by_text("60 rows")).to_be_visible()
        page.get_by_label("Target").select_option(label="kind (text)")
        plan = page.get_by_role("region", name="Plan")
        for label, choice, row in (
            ("Type of floor.no", "category", "floor.no data.types says so"),
            ("Use of <i>size", "unused", "<i>size data.exclude names it"),
            ("Use of id", "feature", "id it holds whole numbers"),
        ):
            plan.get_by_label(label).select_option(choice)
            expect(plan.get_by_role("row", name=row)).to_be_visible()
        button(page, "YAML").click()
        plan.get_by_label("Use of floor.no").select_option("unused")
        expect(plan.get_by_role("row", name="floor.no the spec does not name it")).to_be_visible()
        text = page.get_by_label("Spec", exact=True).input_value()
    assert "  types:\n    floor.no: category\n  features: [id]\n" in text


def test_a_model_is_tried_in_a_form(browser, client, tmp_path):
    rows = (f"{at % 10},5;{['<b>red', 'blue'][at % 3 > 0]};{'ab'[at % 10 > 4]}" for at in range(60))
    (table := tmp_path / "table.csv").write_text("\n".join(["size [m];colour;species", *rows]))
    job_id = client.submit(spec(train={"steps": 300}, schedule={"learning_rate": 0.01}), table)
    client.wait(job_id)
    with visit(browser, client.url) as page:
        page.goto(f"/#/jobs/{job_id}?tab=try")
        size, answer = page.get_by_label("size [m]"), page.locator("[data-key=Prediction]")
        expect(page.get_by_label("colour")).to_have_value("blue")
        size.fill("900,5")
        page.get_by_label("colour").select_option("<b>red")
        button(page, "Predict").click()
        expect(answer.get_by_role("definition")).to_have_text("b")
        expect(answer).to_contain_text("is far outside the training rows")
        size.fill("0.5")
        size.press("Enter")
        expect(size).to_have_accessible_description(re.compile("not written with a decimal comma"))
        allow_errors(page, "422")


def test_groups_and_thaws_from_the_form_to_the_layers(browser, client, penguins):
    with visit(browser, client.url) as page:
        page.goto("/#/new")
        page.get_by_label("Upload a file").set_input_files(penguins)
        expect(page.get_by_text("344 rows")).to_be_visible()
        page.get_by_label("Target").select_option(label="species (text)")
        page.get_by_label("Schedule").select_option(label="one_cycle")
        page.get_by_text("Average of the weights").click()
        page.locator("[data-path='average.decay'] input").fill("0.9")
        for label, text in [
            ("First layers", "2"),
            ("Frozen until step", "50"),
            ("Steps between thaws", "70"),
            ("Global norm", "0.001"),
        ]:
            page.get_by_label(label, exact=True).fill(text)
        for place, (pattern, scale) in enumerate([("kernel", "2"), ("^head/kernel", "5")]):
            button(page, "Add a group").click()
            group = page.get_by_role("group", name=f"Group {place}")
            group.get_by_label("Variables").fill(pattern)
            group.get_by_label("Rate scale").fill(scale)
        group.get_by_label("Own optimizer").fill("type: sgd, momentum: 0.9")
        group.get_by_label("Own optimizer").blur()
        expect(group.get_by_label("Variables")).to_have_accessible_description(
            re.compile("move it up")
        )
        button(page, "Move up").click()

        plan = page.get_by_role("region", name="Plan")
        expect(plan.get_by_role("row", name="head sgd 0 5 1 0.005")).to_be_visible()
        expect(plan.get_by_role("row", name="layer_0 adamw 1 2 121")).to_be_visible()
        button(page, "Submit").click()
        expect(page.get_by_text("100% of steps clipped")).to_be_visible()
        expect(page.get_by_role("list", name="Warnings")).to_contain_text("Raise clip.global_norm")
        expect(button(page, "Download model")).to_be_visible()
        expect(page.locator(".legend")).to_contain_text("Thaw")
        page.get_by_role("link", name="Layers").click()
        expect(chart(page, "Update over weight by layer")).to_be_visible()
        expect(page.get_by_role("columnheader", name="Update ratio")).to_be_visible()
        page.get_by_role("link", name="Checkpoints").click()
        with page.expect_download() as download:
            button(page, "Averaged").first.click()
        averaged, raw = (
            load_file(download.value.path()),
            client.weights(page.url.split("/")[-1].split("?")[0]),
        )
        assert averaged.keys() == raw.keys() and (averaged["head/bias"] != raw["head/bias"]).all()
        allow_errors(page, "422")


def test_from_a_job_to_the_winner_of_its_sweep(browser, client, penguins):
    job = spec("penguins.csv", name="tuned", train={"steps": 60})
    client.wait(job_id := client.submit(job, penguins))
    with visit(browser, client.url) as page:
        page.goto(f"/#/jobs/{job_id}")
        button(page, "Sweep").click()
        button(page, "Vary another field").click()
        second = page.get_by_role("group", name="Field 2")
        second.get_by_label("Field").fill("model.dropot")
        second.get_by_label("Values").fill("0, 0.5")
        for label, value in (("Trials", "3"), ("First rung", "20")):
            page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Tab")
        expect(second).to_contain_text("dropout")
        allow_errors(page, "422")
        second.get_by_label("Field").fill("model.dropout")
        page.keyboard.press("Tab")
        expect(page.get_by_text("56% of 180 without halving")).to_be_visible()
        button(page, "Start").click()

        page.get_by_role("link", name="Open the winner").click()
        (sweep,) = client.get("/sweeps")["data"]
        expect(page.get_by_role("heading", level=1)).to_have_text(
            f"tuned-sweep-{sweep['best']['number']}"
        )
        assert sweep["counts"] == {"succeeded": 1, "cancelled": 2}
        allow_errors(page, "422")
