"""Reading options in the form, and a job's data and scores on its page."""

from playwright.sync_api import expect

from tests.dashboard.test_new_job import submitted
from tests.support.browser import allow_errors, button
from tests.support.installation import DESCRIPTION, PLANNED, body_of, spec


def drop(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.get_by_label("Upload a file").set_input_files(file)


def test_a_refused_or_misread_file_is_read_as_the_user_says(site, page):
    page.goto("/#/new")
    page.get_by_text("How to read the files").click()
    page.get_by_label("Encoding").fill("utf-8")
    page.get_by_label("Encoding").blur()
    drop(page, "words.csv", "ёж;007\nщи;012\nчиж;007\n".encode("cp1251"))
    expect(button(page, "Upload it again")).to_be_visible()
    page.get_by_label("Encoding").fill("cp1251")
    page.get_by_label("Header").select_option(label="true")
    button(page, "Upload it again").click()
    expect(page.get_by_text("2 rows")).to_contain_text("a header · semicolons · cp1251")

    page.get_by_label("Header").select_option(label="false")
    expect(page.get_by_text("3 rows")).to_contain_text("no header")
    page.get_by_label("Target").select_option(label="column_2 (text)")
    data = submitted(site, page)["submitted_spec"]["data"]
    assert (data["target"], data["read"]) == ("column_2", {"encoding": "cp1251", "header": False})
    for expected in ("422", "503"):
        allow_errors(page, expected)


def test_regression_is_suggested_only_for_quantities(page):
    page.goto("/#/new")
    drop(page, "table.csv", b"price,churned\n1.5,0\n2.5,1\n3.5,0\n")
    expect(page.get_by_text("3 rows")).to_be_visible()
    for target, task in (("price", "regression"), ("churned", "classification")):
        page.get_by_label("Target").select_option(label=f"{target} (number)")
        expect(page.get_by_label("Task").locator("option:checked")).to_have_text(task)
    allow_errors(page, "503")


def test_a_fork_keeps_how_the_data_is_read_and_says_what_it_drops(site, page):
    parent = site.start(name="parent")
    parent.save(2)
    data = {"train": "table.csv", "target": "species", "test": "test.csv", "weight": "length"}
    data |= {"types": {"colour": "category"}, "exclude": ["note"], "scale": False}
    data |= {"read": {"header": True}, "split": {"group": "colour"}}
    table = b"length,colour,size,note,species\n1.5,red,4,x,a\n2.5,blue,5,y,b\n"
    document = spec(data=data, init={"job": "parent", "preprocessing": "refit"})
    job = body_of(site.post(document, {"table.csv": table, "test.csv": table}), 201)
    site.client.patch(f"/jobs/{job['id']}", json={"learning_rate_scale": 0.25})
    site.submit(name="parent")

    page.goto(f"/#/new?fork={job['id']}")
    expect(page.get_by_label("Warnings")).to_contain_text("scaled by 0.25")
    expect(page.get_by_label("Split by group").locator(":checked")).to_have_text("colour (text)")
    expect(page.get_by_label("Test data").locator(":checked")).to_have_text("test.csv")
    assert submitted(site, page)["spec"] == job["spec"] | {"name": f"{job['id']}-fork"}


def test_a_jobs_page_shows_its_data_and_its_scores(site, page):
    child = site.start_fork()
    child.train(1, [2, 1])
    child.finish(2, {"test/accuracy": 0.625})
    site.make_legacy(child.job_id)
    page.goto(f"/#{child.url}?tab=data")
    for row in (
        "The parent at step 4, on its own rows 0.875",
        "Validation before the first step 0.5",
        "Test of the exported checkpoint 0.625",
        "it is an id category unused",
        "table.csv train csv · a header · semicolons · cp1251",
        "007 1,100 28",
        "<b> 100 0",
        "length -1.25",
    ):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    expect(page.locator(".facts")).to_contain_text("as version 0.1.0 did")
    expect(page.locator(".data :is(select, b, i)")).to_have_count(0)

    page.goto(f"/#/jobs/{site.submit()}?tab=data")
    expect(page.get_by_text("The job has not read its data")).to_be_visible()
    allow_errors(page, "409")


def test_text_is_shown_token_by_token_and_warnings_as_sentences(site, page):
    example = DESCRIPTION.examples[0].model_copy(update={"inputs": {"tokens": ["<b>", "Ġb"]}})
    data = DESCRIPTION.model_copy(update={"examples": [example]})
    warnings = ["the table is small", "wine.csv has gaps", "grad_norm is high."]
    (attempt := site.start()).report(
        PLANNED.model_copy(update={"data": data, "warnings": warnings})
    )
    page.goto(f"/#{attempt.url}?tab=data")
    expect(page.locator(".tokens span")).to_have_text(["<b>", "Ġb"])
    expect(page.get_by_label("Warnings").get_by_role("listitem")).to_have_text(
        ["The table is small.", "wine.csv has gaps.", "grad_norm is high."]
    )
