"""A language model from its file to its answers, through each way into a running service."""

import json
import zipfile
from pathlib import Path

import httpx
import openai
import pytest
from playwright.sync_api import expect

from tests.support.browser import button, chromium, visit
from tests.support.faults import kill_trainers
from tests.support.servers import wait_for
from tests.support.tiny_decoders import CHATS, chat, write_chats, write_decoder
from tests.support.trainer import merged

ASKED = chat("who is it")


@pytest.fixture(scope="module")
def base(data_root):
    return write_decoder(data_root / "decoder", "llama").as_uri()


@pytest.fixture(scope="module")
def spec(base, data_root):
    return {
        "task": "language_modeling",
        "model": {"type": "pretrained", "name": base, "lora": {"rank": 2, "dropout": 0.1}},
        "data": {"train": write_chats(data_root / "chats.jsonl", CHATS * 4).as_uri()},
        "schedule": {"learning_rate": 0.02},
        "train": {"steps": 400, "batch_size": 2},
        "evaluation": {"every_steps": 200, "prompts": ["<b>who</b>"], "max_tokens": 5},
        "checkpoint": {"every_steps": 20, "keep": 1},
    }


@pytest.fixture(scope="module")
def job(client, spec):
    return client.wait(client.submit(spec))


def test_a_killed_job_ends_with_the_same_bytes(shared_stack, client, spec, job):
    again = client.submit(spec)
    wait_for(lambda: client.checkpoints(again), "a checkpoint")
    kill_trainers(client)
    assert client.wait(again).attempt == 2
    weights = (f"/jobs/{each.id}/checkpoints/latest/weights" for each in (job, again))
    assert (
        len({shared_stack.client.http.get(each).raise_for_status().content for each in weights})
        == 1
    )


def test_a_stream_is_the_whole_text_even_if_its_trainer_is_killed(client, job):
    options = {"checkpoint": 0, "temperature": 0.3, "seed": 1, "max_tokens": 200}
    whole, pieces = client.generate(job, "it is", **options), []
    for piece in client.generate_stream(job, "it is", **options):
        if not pieces:
            kill_trainers(client)
        pieces.append(piece)
    assert "".join(pieces[:-1]) == whole.text and pieces[-1] == whole and whole.step == 0
    assert client.generate(job, ASKED).step == job.best.step


def test_bad_requests_name_their_cause(shared_stack, job):
    def answer(path="generate", **body):
        reply = shared_stack.client.http.post(f"/jobs/{job.id}/{path}", json=body)
        return reply.status_code, reply.json()["detail"]

    assert answer() == (422, "messages: give one of messages and prompt")
    assert answer(prompt="x" * 300, stream=True)[0] == 422
    assert answer(prompt="a", checkpoint=7)[0] == 404
    assert "generate text with it" in answer("predict", rows=[{}])[1]


def test_the_command_line_chats_and_downloads_the_adapter(shared_stack, client, job, tmp_path):
    def run(*arguments):
        return shared_stack.run(*arguments, "--url", client.url)

    answered = json.loads(run("generate", job.id, "who is it", "--json"))
    assert answered["text"] == client.generate(job, ASKED).text
    assert "<|turn|>assistant\n  [[" in run("data", job.id)
    saved = Path(run("download", job.id, "-o", str(tmp_path)).strip())
    assert "adapter_config.json" in zipfile.ZipFile(saved).namelist()
    assert client.export(job, format="peft").url.endswith("format=peft")


def test_the_jobs_page_shows_samples_and_chats_before_and_after(client, job):
    with chromium() as browser, visit(browser, client.url) as page:
        page.goto(f"/#/jobs/{job.id}?tab=samples")
        expect(page.locator(".turn.user")).to_have_text("<b>who</b>")
        expect(page.locator(".tab tbody td.tight")).to_have_text(["Start", "200", "400"])
        page.get_by_role("link", name="Data").click()
        expect(page.locator(".transcript mark").first).to_contain_text("<|end|>")
        page.get_by_role("link", name="Try").click()
        page.get_by_label("Most tokens").fill("6")
        page.get_by_label("Message", exact=True).fill("who is it")
        button(page, "Send").click()
        for title, checkpoint in (("Before training", 0), ("After training", "best")):
            text = client.generate(job, ASKED, checkpoint=checkpoint, max_tokens=6).text
            reply = page.locator(f'[data-key="{title}"] .turn.assistant')
            expect(reply).to_contain_text(text)


@pytest.fixture(scope="module")
def theirs(client):
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{client.url}/v1", api_key="any", http_client=http) as opened:
        yield opened


def test_openais_client_uploads_trains_and_chats(theirs, client, base, spec, tmp_path):
    path = write_chats(tmp_path / "mine.jsonl")
    file = theirs.files.create(file=path, purpose="fine-tune")
    assert theirs.files.wait_for_processing(file.id).bytes == path.stat().st_size
    assert theirs.files.content(file.id).content == path.read_bytes()
    assert file.id in [each.id for each in theirs.files.list(limit=1)]

    jobs, hyperparameters = theirs.fine_tuning.jobs, {"n_epochs": 2, "batch_size": 2}
    method = {"type": "supervised", "supervised": {"hyperparameters": hyperparameters}}
    files = {"training_file": file.id, "validation_file": file.id}
    created = jobs.create(model=base, **files, method=method, metadata={"by": "us"}, suffix=None)
    assert jobs.pause(created.id).status == "paused"
    wait_for(lambda: client.job(created.id).state == "paused", "the pause")
    assert jobs.resume(created.id).status in ("queued", "running")
    client.wait(created.id)
    done = jobs.retrieve(created.id)
    assert (done.status, done.fine_tuned_model, done.model) == ("succeeded", created.id, base)
    assert done.trained_tokens == 2 * client.data(done.id).dialogues.counts["train"].tokens
    assert [each.id for each in jobs.list(metadata={"by": "us"}, limit=1)] == [done.id]
    events = list(jobs.list_events(done.id, limit=3))
    assert [each.id for each in events] == [each.id for each in client.events(done.id)][::-1]
    assert any(each.type == "metrics" and each.data["valid_loss"] > 0 for each in events)
    checkpoints = list(jobs.checkpoints.list(done.id, limit=1))
    assert [each.step_number for each in checkpoints][:2] == [4, 2]
    assert done.id in [each.id for each in theirs.models.list()]
    assert theirs.models.retrieve(done.id).owned_by

    # A newer job with a template of its own does not speak for the base.
    client.cancel(client.submit(merged(spec, data={"chat_template": "plain"})))
    options = {"messages": ASKED, "temperature": 0, "max_tokens": 8}
    names = {done.id: "best", checkpoints[1].fine_tuned_model_checkpoint: 2, base: 0}
    for model, checkpoint in names.items():
        ours = client.generate(done.id, ASKED, checkpoint=checkpoint, max_tokens=8)
        reply = theirs.chat.completions.create(model=model, **options)
        assert (reply.choices[0].message.content, reply.usage.completion_tokens) == (
            ours.text,
            ours.tokens,
        )
    *chunks, usage = theirs.chat.completions.create(
        model=base, **options, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == ours.text
    assert chunks[-1].choices[0].finish_reason == ours.finish_reason and usage.usage == reply.usage

    child = jobs.create(model=done.fine_tuned_model, training_file=file.id)
    assert client.wait(child.id).spec["init"]["job"] == done.id
    with pytest.raises(openai.ConflictError) as refusal:
        jobs.cancel(child.id)
    assert refusal.value.response.headers["x-should-retry"] == "false"
    assert theirs.files.delete(file.id).deleted


@pytest.mark.parametrize(
    ("changes", "param"),
    [
        ({"method": {"type": "dpo", "dpo": {"hyperparameters": {"beta": 0.1}}}}, "method.type"),
        ({"model": "gpt-4o-mini"}, "model"),
        ({"hyperparameters": {"n_epochs": 0}}, "hyperparameters.n_epochs"),
        ({}, "training_file"),
    ],
)
def test_what_is_not_supported_is_a_400_in_their_form(theirs, base, changes, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        theirs.fine_tuning.jobs.create(**{"model": base, "training_file": "file_0"} | changes)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")


def test_other_errors_have_their_form_too(theirs, client, job):
    with pytest.raises(openai.BadRequestError, match="n: is not supported"):
        theirs.chat.completions.create(model=job.id, messages=ASKED, n=2)
    with pytest.raises(openai.NotFoundError, match="there is no model"):
        theirs.chat.completions.create(model="nobody/nothing", messages=ASKED)
    assert httpx.get(f"{client.url}/v1/embeddings", trust_env=False).json()["error"]["message"]
