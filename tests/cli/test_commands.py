"""The client commands, as a script sees them."""

import json
import math
import re
import subprocess
import sys

import pytest

from service import protocol
from service.cli import main
from service.cli.display.progress import Progress
from service.cli.display.terminal import Terminal
from service.cli.options import set_fields
from service.jobs import requests
from tests.client.loopback import SPEC, answer, pass_through
from tests.support.installation import PLANNED, TEXT_TABLE, WITHOUT_ITS_GPU
from tests.support.servers import free_port
from trainop import Job

MARKUP = "[bold red]x[/] :smile: \x1b]0;title\x07\x9b2J\u202e\ttab\nline"
AS_TEXT = r"[bold red]x[/] :smile: \x1b]0;title\x07\x9b2J\u202e\ttab\nline"
HELP_IMPORTS = """
import sys
from service.cli import main
for words in [[], *([name] for name in main.commands)]:
    main([*words, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_help_loads_no_heavy_library():
    done = subprocess.run([sys.executable, "-c", HELP_IMPORTS], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("Usage:") == len(main.commands) + 1
    loaded = {name.partition(".")[0] for name in done.stderr.split()}
    heavy = "tensorflow keras sqlalchemy celery flask numpy pyarrow pydantic httpx rich redis"
    assert "click" in loaded and not loaded & set(heavy.split())


def test_submit_prints_the_id_alone(run, site):
    result = run("submit", "job.yaml", "--name", "007", "--label", "a.b=1.10")
    job = site.job(result.stdout.removesuffix("\n"))
    assert (job["name"], job["labels"], result.stderr) == ("007", {"a.b": "1.10"}, "")
    assert job["spec"]["schedule"]["learning_rate"] == 0.0002


def test_a_spec_can_come_from_standard_input_and_from_show(run, site):
    first = json.loads(run("submit", "-", "--json", input=SPEC.encode("utf-16")).stdout)
    assert first == site.job(first["id"])
    again = run("submit", "-", input=run("show", first["id"], "--spec").stdout).stdout.strip()
    assert site.job(again)["spec"] == first["spec"]


def test_a_path_in_set_starts_at_the_current_folder(run, folder):
    (folder / "specs").mkdir()
    (folder / "job.yaml").rename(folder / "specs" / "job.yaml")
    failure = run("submit", "specs/job.yaml", status=1).stderr
    assert failure == "Error: data.train: there is no file specs/table.csv\n"
    run("submit", "specs/job.yaml", "--set", "data.train=table.csv")


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("schedule.learning_rate", "2e-4", {"schedule": {"learning_rate": 0.0002}}),
        ("optimizer.momentum", ".9", {"optimizer": {"type": "sgd", "momentum": 0.9}}),
        ("model.hidden", "[8, 4]", {"model": {"hidden": [8, 4]}}),
        ("train.epochs", "null", {"train": {"epochs": None}}),
        ("data.train", "*.csv", {"data": {"train": "*.csv"}}),
        ("data.target", "1 #rank: a=b", {"data": {"target": "1 #rank: a=b"}}),
        ("data.target", "#id", {"data": {"target": "#id"}}),
        ("data.target", "'7'", {"data": {"target": "7"}}),
    ],
)
def test_set_reads_values_as_a_spec_would(path, text, expected):
    set_fields(document := {"optimizer": "sgd"}, [(path, text)])
    assert document == {"optimizer": "sgd"} | expected


@pytest.mark.parametrize(
    ("written", "path", "expected"),
    [
        ({"loss": "huber"}, "loss.delta", {"loss": {"type": "huber", "delta": 2}}),
        (
            {"optimizer": {"second_moment": "pow"}},
            "optimizer.second_moment.exponent",
            {"optimizer": {"second_moment": {"type": "pow", "exponent": 2}}},
        ),
        (
            {"optimizer": {"weight_decay": 0.1}},
            "optimizer.weight_decay.exclude",
            {"optimizer": {"weight_decay": {"rate": 0.1, "exclude": "2"}}},
        ),
    ],
)
def test_set_keeps_what_a_short_form_stands_for(written, path, expected):
    set_fields(written, [(path, "2")])
    assert written == expected


def test_errors_are_one_message(run, site, folder):
    def error(*arguments, status=1):
        result = run(*arguments, status=status)
        assert result.stdout == ""
        return result.stderr.partition("Error: ")[2]

    url = f"http://127.0.0.1:{free_port()}"
    assert error("ls", "--url", url).startswith(f"cannot reach {url}: Connection refused\nStart")
    assert error("submit", "no.yaml") == "cannot read no.yaml: No such file or directory\n"
    assert error("submit", ".") == "cannot read .: Is a directory\n"
    assert error("submit", "job.yaml", "--set", "clip.norm=-1", "--set", "task=null") == (
        "2 things are wrong:\n  task: is required\n  clip.norm: should be greater than 0\n"
    )
    assert "is not valid YAML" in error("submit", "job.yaml", "--set", "model.hidden=[1,")
    assert "should be PATH=VALUE" in error("submit", "job.yaml", "--set", "steps", status=2)
    assert "has no fields" in error("submit", "job.yaml", "--set", "task.a=1", status=2)
    assert "no worker is running" in error("plan", "job.yaml")
    assert error("show", "\udcff")
    assert 'no job has the id or the name "job_0"' in error("watch", "job_0")
    twins = [site.submit(name="twin") for _ in range(2)]
    assert all(each in error("cancel", "twin") for each in twins)
    assert "say what to change" in error("adjust", twins[0], status=2)
    assert "--checkpoint latest" in error("download", twins[0])
    site.token("read")
    assert error("ls").endswith("needs a token: set TRAINOP_TOKEN\n")


def test_a_bad_token_is_not_printed(run, site, monkeypatch):
    site.token("read")
    for token in ("wrong-secret", "wrong\nsecret", "wröng-secret"):
        monkeypatch.setenv("TRAINOP_TOKEN", token)
        message = run("ls", status=1).stderr
        assert message.endswith("; check TRAINOP_TOKEN\n") and "secret" not in message


def test_lists_are_tab_separated_rows(run, site):
    assert run("ls").output == "" and run("ls", "--json").stdout == "[]\n"
    attempt = site.start(name="first", labels={"team": "a"})
    attempt.train(1, [2.5, 1.25])
    attempt.save(2, best=(2, 0.75))
    waiting = site.submit()
    rows = [line.split("\t") for line in run("ls").stdout.splitlines()]
    assert rows[0][:3] == [waiting, "", "queued"] and rows[0][7]
    assert rows[1][:6] == [attempt.job_id, "first", "running", "2/10", "1.25", "0.75"]
    for chosen in (["--state", "running"], ["--label", "team=a"], ["--sort", "best", "-L", "1"]):
        assert [job["name"] for job in json.loads(run("ls", "--json", *chosen).stdout)] == ["first"]
    assert run("checkpoints", "first").stdout.startswith("2\tbest\t17\t")
    assert run("events", "first", "-t", "checkpoint").stdout.endswith(
        "\t2\tcheckpoint\tSaved checkpoint 2.\n"
    )
    assert run("workers").stdout.split("\t")[2::5] == ["busy", f"{attempt.job_id}\n"]
    assert run("files", "-L", "1").stdout.split("\t")[1:4] == ["table.csv", "csv", "3"]
    assert run("drain", "worker_a").stdout == "worker_a is draining.\n"


def test_a_workers_warning_stays_out_of_the_table(run, site):
    site.add_worker(resources=WITHOUT_ITS_GPU)
    done = run("workers")
    assert done.stdout.split("\t")[4] == "1 x cpu"
    assert done.stderr.endswith(": Cannot use gpu:0 (Z1): no <b>cuDNN</b>.\n")


def test_json_is_strict_for_every_command(run, site):
    attempt = site.start(name="first")
    attempt.report("a line\n")
    attempt.train(1, [math.nan])
    attempt.save(1)
    attempt.finish()

    def printed(*arguments):
        return json.loads(run(*arguments, "--json").stdout, parse_constant=pytest.fail)

    assert printed("show", "first") == site.job(attempt.job_id)
    assert printed("metrics", "first") == {"loss": {"steps": [1], "values": ["NaN"]}}
    assert printed("logs", "first") == {"text": "a line\n"}
    assert printed("download", "first", "-o", "m.zip") == {"path": "m.zip", "size": 17}
    assert printed("adjust", "first", "--priority", "0")["priority"] == 0
    assert all(printed(name, "first") for name in ("events", "checkpoints"))
    assert all(printed(name) for name in ("workers", "files", "ls"))
    lines = list(map(json.loads, run("watch", "first", "--json").stdout.splitlines()))
    assert {line["event"] for line in lines} == {"metrics", "event", "state"}
    assert lines[-1]["data"]["state"] == "succeeded"
    assert printed("delete", "first", "--yes") == {"id": attempt.job_id, "deleted": True}


def test_steering_goes_on_past_a_refusal(run, site):
    first, second = site.submit(), site.submit()
    assert run("pause", first).stdout == f"{first} is paused at step 0.\n"
    result = run("resume", second, first, "--json", status=1)
    assert json.loads(result.stdout)["id"] == first and result.stderr.startswith(f"Error: {second}")
    run("cancel", first, second)
    assert "add --yes" in run("delete", first, status=2).stderr
    run("delete", "--yes", first, site.job(first)["spec"]["data"]["train"])
    assert [job["id"] for job in site.get("/jobs")["data"]] == [second]
    assert len(site.get("/files")["data"]) == 1


def test_pause_waits_for_the_checkpoint(run, site, server):
    attempt = site.start(name="first")
    assert "is pausing" in run("pause", "first", "--no-wait").stdout

    def stop_meanwhile(*request):
        attempt.stop()
        return pass_through(*request)

    server.inject(f"GET {attempt.url}", pass_through, stop_meanwhile)
    assert "is paused" in run("pause", "first").stdout


def test_adjust_changes_what_it_names(run, site):
    job_id = site.submit(labels={"old": "1", "kept": "2"}, clip={"global_norm": 1})
    changes = "--lr-scale 5e-1 --clip-value [-1,2] --label new=3 --remove-label old --name b"
    output = run("adjust", job_id, *changes.split(), "--set", "resources.count=2").stdout
    job = site.job(job_id)
    assert (job["learning_rate_scale"], job["name"]) == (0.5, "b")
    assert (job["clip"]["value"], job["clip"]["global_norm"]) == ([-1, 2], 1)
    assert (job["labels"], job["spec"]["resources"]["count"]) == ({"kept": "2", "new": "3"}, 2)
    assert "  clip: value=[-1.0, 2.0], global_norm=1.0\n" in output
    assert "learning_rate_scale: " in run("adjust", job_id, "--lr-scale", "nan", status=1).stderr
    assert "clip: none" in run("adjust", job_id, "--no-clip").stdout


def test_download_replaces_a_file_only_when_forced(run, site, folder):
    attempt = site.start(name="first")
    attempt.save(4)
    attempt.finish()
    name = f"{attempt.job_id}-step-10.zip"
    assert run("download", "first").stdout == f"{name}\n"
    assert "--force" in run("download", "first", "--weights", "-o", name, status=1).stderr
    assert (folder / name).read_text() == "export of step 10"
    run("download", "first", "--weights", "--checkpoint", "4", "-o", name, "--force")
    assert (folder / name).read_text() == "weights of step 4"
    assert run("download", "first", "--tensorboard", "-o", "a/").stdout.endswith("board.zip\n")
    unfit = run("download", "first", "--format", "transformers", status=1).stderr
    assert "the formats that do are saved_model, keras" in unfit
    run("download", "first", "--format", "keras", "--weights", status=2)
    assert "table.csv" in run("download", "first", "-o", "table.csv/m.zip", status=1).stderr


def test_watch_explains_a_failure_in_plain_lines(run, site):
    attempt = site.start()
    attempt.train(1, [2, math.nan], learning_rate=[0.001, 0.002], grad_norm=[3, math.inf])
    attempt.report(
        protocol.Event(type="evaluation", step=2, message="accuracy 0.5", data={}),
        protocol.Event(type="bad_step", step=2, message="Step 2 was bad.", data={}),
    )
    attempt.rewind(2)
    attempt.fail()
    lines = run("watch", attempt.job_id, status=3).stdout.splitlines()
    assert lines[1:6] == [
        "step      1  loss 2          rate 0.001      grad norm 3",
        "step      2  loss NaN        rate 0.002      grad norm inf",
        "step      2  evaluation: accuracy 0.5",
        "step      2  Step 2 was bad.",
        "step      2  Went back.",
    ]
    assert lines[6].startswith("Failed (diverged) at step 2") and lines[7] == "The loss is NaN."


def test_submit_watch_says_why_the_job_waits_and_that_it_was_cancelled(run, site, server):
    def cancel_meanwhile(*request):
        site.steer(site.get("/jobs")["data"][0]["id"], "cancel")
        return answer("503 Away")(*request)

    server.inject("GET /stream", cancel_meanwhile)
    result = run("submit", "job.yaml", "--watch", "--json", status=3)
    assert json.loads(result.stdout)["state"] == "cancelled"
    assert result.stderr == "queued: no worker is running\nCancelled at step 0.\n"


def test_a_long_job_takes_few_lines(run, site):
    attempt = site.start(train={"steps": 50_000})
    attempt.train(1, [1 / step for step in range(1, 50_001)])
    for kind in ("evaluation", "bad_step"):
        steps = range(500, 50_001, 500)
        attempt.report(*(protocol.Event(type=kind, step=at, message="-", data={}) for at in steps))
    attempt.finish()
    output = run("watch", attempt.job_id).stdout
    assert (output.count(" loss "), output.count("evaluation: ")) == (11, 11)
    assert output.count("  -\n") == 10 and "More bad steps follow" in output


def test_plan_draws_the_curve_and_the_variables(run, monkeypatch):
    monkeypatch.setattr(requests, "plan", lambda *_: PLANNED)
    output = run("plan", "job.yaml").stdout
    curve = [line for line in output.splitlines() if "*" in line]
    assert curve[0].startswith(" 0.1 +***") and len(curve[-1]) == 80
    assert "Starts at 0.1, peaks at 0.1 at step 1, and ends at 0.01." in output
    assert "head/kernel 3 x 2 float32 6 trained yes" in " ".join(output.split())
    assert "About 3.0 MiB on each device: 24 B of weights, 48 B for the optimizer" in output
    assert output.isascii() and "\nWarning: The table is small.\n" in output
    assert json.loads(run("plan", "job.yaml", "--json").stdout)["steps_per_epoch"] == 5


def test_plan_shows_the_rate_of_each_set_of_layers(run, monkeypatch):
    curve = {"steps": [1, 5, 6, 10], "optimizers": ["lion"], "parameters": 6}
    curves = [
        curve
        | {
            "values": [0, 0, 1, 1],
            "group": None,
            "learning_rate_scale": 0.5,
            "first_step": 6,
            "layers": list("abcd"),
        },
        curve
        | {
            "values": [2, 2, 2, 2],
            "group": 0,
            "learning_rate_scale": 1,
            "first_step": 1,
            "layers": ["head"],
        },
    ]
    planned = protocol.Planned.model_validate(dict(PLANNED) | {"rate_curves": curves})
    monkeypatch.setattr(requests, "plan", lambda *_: planned)
    lines = [line.split() for line in run("plan", "job.yaml").stdout.splitlines()]
    (late,) = (line for line in lines if line[:1] == ["a"])
    assert late[:-1] == ["a", "...", "d", "(4)", "lion", "0.5", "6", "1", "|"]
    assert late[-1].endswith("==========|") and len(late[-1]) == 15
    assert ["head", "lion", "0", "1", "1", "2", f"|{'@' * 24}|"] in lines


def test_watch_gives_a_finding_when_it_is_found_and_at_the_end(site, capsys):
    attempt = site.start()
    progress = Progress(Terminal(), Job(**site.job(attempt.job_id)))
    for step in (1, 2, 3):
        attempt.find(step, f"Clipped {step} times.")
        if step == 3:
            attempt.finish()
        progress.update(Job(**site.job(attempt.job_id)))
    assert re.findall(r"Clipped (\d)", capsys.readouterr().out) == ["1", "3"]


def test_plan_and_data_show_how_the_files_were_read(run, site, monkeypatch):
    monkeypatch.setattr(requests, "plan", lambda *_: PLANNED)
    attempt = site.start(name="first")
    assert "has not read its data" in run("data", "first", status=1).stderr
    attempt.report(PLANNED)
    for result in (run("plan", "job.yaml"), run("data", "first")):
        assert {
            "Rows: 1,200 train, 30 validation",
            'data.train: table.csv, read as csv, with a header, separated by ";", cp1251',
            r"<i>\x1b[2J category unused it is an id",
            "007 1,100 28",
            "2 007 length=-1.25",
        } <= {" ".join(line.split()) for line in result.stdout.splitlines()}
    assert json.loads(run("data", "first", "--json").stdout) == site.get(f"{attempt.url}/data")


def test_upload_takes_reading_options(run, site, folder):
    (folder / "table.csv").write_bytes(TEXT_TABLE)
    result = run("upload", "table.csv", "--no-header", "--separator", ",")
    stored = site.get(f"/files/{result.stdout.strip()}")
    assert stored["read_options"] == {"header": False, "separator": ","}
    assert "without a header" in result.stderr and "column_3 (text)" in result.stderr


def test_a_columns_name_may_hold_dots():
    document = {}
    set_fields(document, [("data.types.Sepal.Length", "category"), ("data.read.separator", ";")])
    assert document == {"data": {"types": {"Sepal.Length": "category"}, "read": {"separator": ";"}}}


def test_show_and_watch_give_the_scores_before_and_after_training(run, site):
    child = site.start_fork()
    child.finish(10, {"test/accuracy": 0.625})
    assert "legacy" not in run("show", child.job_id).stdout
    site.make_legacy(child.job_id)
    shown, watched = run("show", child.job_id).stdout, run("watch", child.job_id).stdout
    assert "parent: accuracy 0.875\nbefore training: accuracy 0.5\n" in shown
    assert "test: accuracy 0.625\n" in shown and "as version 0.1.0 did" in shown
    assert "Before the first step: accuracy 0.5. The parent had accuracy 0.875" in watched
    assert "On the test rows: accuracy 0.625." in watched


def test_users_text_stays_text(run, site):
    attempt = site.start(name=MARKUP, labels={"note": MARKUP})
    attempt.report(MARKUP, protocol.Event(type="bad_step", step=1, message=MARKUP, data={}))
    attempt.fail(message=MARKUP)
    results = [
        run("ls"),
        run("watch", attempt.job_id, status=3),
        run("show", MARKUP + "?", status=1),
    ]
    results += [run(name, attempt.job_id) for name in ("show", "events", "logs")]
    for result in results:
        assert AS_TEXT.partition(r"\t")[0] in result.output
        assert not set(result.output) & set("\x1b\x07\x9b\u202e")
    assert results[0].stdout.split("\t")[1] == AS_TEXT
    printed = run("show", attempt.job_id, "--json").stdout
    assert printed.isascii() and json.loads(printed)["name"] == MARKUP


def test_a_closed_pipe_and_a_narrow_encoding_end_quietly(environment, site, monkeypatch):
    attempt = site.start()
    attempt.report("größer ☃\n" * 50_000)
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    command = [sys.executable, "-m", "trainop", "logs", attempt.job_id, "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == "größer \\u2603\n".encode("latin-1")
        process.stdout.close()
        attempt.report("more\n")
        attempt.finish()
        assert process.stderr.read() == b""
