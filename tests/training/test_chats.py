"""Which tokens of a chat or a pair are trained, and the rows that are refused."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.normalizers import Prepend, Replace, Sequence

from service.data.examples import TARGET
from service.data.tokenizer import load_tokenizer
from service.protocol import Pinned
from service.tasks.language_modeling.replies import encode_pair
from tests.support.language_models import model_of
from tests.support.tiny_decoders import CHATS, INSTRUCTIONS, REASONING, TURNS, chat
from tests.support.trainer import merged


def marked(plan, row=0):
    assert plan.kind == "planned", plan
    parts = plan.data.examples[row].transcript.parts
    return "".join(f"[[{each.text}]]" if each.is_trained else each.text for each in parts)


def with_rows(job, *rows):
    job["data"]["train"].write_text("".join(json.dumps(row) + "\n" for row in rows))
    return job


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "llama",
            "<|turn|>system\ns<|end|>\n<|turn|>user\na<|end|>\n<|turn|>assistant\n[[ b <|end|>]]\n"
            "<|turn|>user\nc<|end|>\n<|turn|>assistant\n[[d<|end|>]]",
        ),
        (
            "llama3",
            "<s><|turn|>system: s<|end|><|turn|>user: a<|end|><|turn|>assistant:[[ b<|end|>]]"
            "<|turn|>user: c<|end|><|turn|>assistant: [[d<|end|>]]",
        ),
        ("mistral", "<s>[Q] a [A][[  b <|endoftext|>]][Q] s c [A][[ d<|endoftext|>]]"),
        (
            "qwen3",
            "<|turn|>system\ns<|end|>\n<|turn|>user\na<|end|>\n<|turn|>assistant\n[[ b <|end|>]]\n"
            "<|turn|>user\nc<|end|>\n<|turn|>assistant\n[[<think></think>d<|end|>]]",
        ),
    ],
)
def test_replies_are_found_without_a_generation_tag(trainer, chat_job, name, expected):
    job = chat_job(name, [chat("a", " b ", "c", "d", system="s")])
    assert marked(trainer.plan(job)) == expected


def test_a_generation_tag_changes_nothing(trainer, chat_job):
    tagged = TURNS.replace("{{ m.role", "{% generation %}{{ m.role")
    tagged = tagged.replace("<|end|>\n{% endfor", "{% endgeneration %}<|end|>\n{% endfor")
    job = chat_job()
    assert marked(trainer.plan(merged(job, data={"chat_template": tagged}))) == marked(
        trainer.plan(job)
    )


def test_the_end_token_is_trained_although_it_also_pads(trainer, chat_job):
    model, dataset = model_of(trainer, chat_job("mistral"))
    tokenizer, targets = model.input.tokenizer, dataset.train.take(np.arange(len(CHATS)))[TARGET]
    assert tokenizer.pad_id == tokenizer.end_id
    assert (targets == tokenizer.end_id).sum(axis=1).tolist() == [2, 1, 2, 1]


def test_the_start_token_stands_once(trainer, chat_job):
    job = chat_job("llama3")
    assert marked(trainer.plan(job)).count("<s>") == 1
    with_rows(job, *({"prompt": start + "who", "completion": " is it"} for start in ("", "<s>")))
    plan = trainer.plan(job)
    assert marked(plan) == marked(plan, 1) == "<s>who[[ is it<|endoftext|>]]"
    assert "without the model's chat template" in plan.warnings[-1]
    with_rows(job, {"text": "it is"}, {"text": "<s>it was"})
    (row,) = trainer.plan(merged(job, data={"text": "text"})).data.examples
    assert row.inputs["tokens"].count("<s>") == 2 and row.inputs["tokens"][0] == "<s>"


def test_the_loss_is_a_mean_over_all_tokens_and_is_scored_at_the_start(trainer, chat_job):
    job = chat_job()
    job["data"] |= {"validation": job["data"]["train"], "validation_fraction": None}
    run = trainer.train(merged(job, train={"microbatches": 2}))
    assert run.initial.step == 0
    assert run.initial.metrics["eval/loss"] == pytest.approx(run["loss"][0], rel=1e-5)
    (report,) = run.outcome.reports
    assert report.metrics["loss"] == pytest.approx(run["eval/loss"][-1], rel=1e-5)


def test_weight_0_and_a_literal_end_token(trainer, chat_job):
    messages = chat("a", "b", "c", "d<|end|>e")
    messages[1]["weight"] = 0
    plan = trainer.plan(chat_job(chats=[messages]))
    assert marked(plan).count("[[") == 1 and marked(plan).endswith("[[d<|end|>e<|end|>]]")
    assert "special token written out in 1 row" in plan.warnings[0]


def test_rows_that_are_cut_or_have_nothing_to_learn_are_counted(trainer, chat_job):
    chats = [chat("a", "b"), chat("a", "b" * 99), chat("a" * 99, "b"), chat("a"), chat("a", "")]
    plan = trainer.plan(merged(chat_job(chats=chats), data={"max_length": 50}))
    counts = plan.data.dialogues.counts["train"]
    assert (plan.data.rows, counts.cut_rows, counts.skipped_rows) == ({"train": 3}, 1, 2)
    assert counts.trained == sum(len(at.transcript.trained_positions) for at in plan.data.examples)
    assert len(plan.warnings) == 4 and [each.row for each in plan.data.examples] == [0, 1, 4]
    failure = trainer.plan(merged(chat_job(chats=chats), data={"max_length": 10}))
    assert "no reply begins within data.max_length (10 tokens)" in failure.message


def test_lora_takes_long_rows_by_default_as_far_as_the_model_does(trainer, chat_job):
    job = chat_job(chats=[chat("a", "b" * 300)], lora={})
    del job["data"]["max_length"]
    assert "the model's longest row (256 tokens)" in trainer.plan(job).warnings[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"other": 1}, "messages is missing"),
        ({"messages": "hello"}, "should be a list in JSON"),
        ({"messages": []}, "messages is empty"),
        ({"messages": ["hello"]}, "messages[0] should be an object"),
        ({"messages": [{"role": "bot", "content": "a"}]}, 'has the role "bot"'),
        ({"messages": [{"role": "user"}]}, "messages[0] has no content"),
        ({"messages": [{"role": "user", "content": [{"image_url": "a"}]}]}, "is not text"),
        ({"messages": [{"role": "assistant", "content": "a", "weight": 2}]}, "should be 0 or 1"),
        ({"messages": chat("a", "b"), "tools": [{"name": "f"}]}, "leaves out the tools"),
        (
            {"messages": [*chat("a"), {"role": "assistant", "tool_calls": [{"name": "f"}]}]},
            "leaves out the tool_calls of messages[1]",
        ),
    ],
)
def test_a_bad_row_is_refused_with_its_line(trainer, chat_job, row, cause):
    failure = trainer.plan(with_rows(chat_job(), {"messages": CHATS[0]}, row))
    assert failure.code == "invalid_data" and failure.message.startswith("chats.jsonl: line 2: ")
    assert cause in failure.message


def test_tool_calls_are_trained_where_the_template_writes_them(trainer, chat_job):
    call = {"id": "1", "function": {"name": "f", "arguments": '{"to": "<é>"}'}}
    messages = [*chat("a"), {"role": "assistant", "content": None, "tool_calls": [call]}]
    text = marked(
        trainer.plan(with_rows(chat_job("llama3"), {"messages": messages, "tools": [{}]}))
    )
    assert text.endswith('[[{"name": "f", "arguments": {"to": "<é>"}}<|end|>]]') and "tools" in text


@pytest.mark.parametrize("form", ["csv", "parquet", "sharegpt", "parts", "split"])
def test_chats_as_people_save_them_give_the_same_tokens(trainer, chat_job, tmp_path, form):
    messages, path = chat('a, "b"', "e\u0301\nf"), tmp_path / f"rows.{form}"
    job = chat_job(chats=[messages])
    expected = marked(trainer.plan(job))
    if form == "csv":
        pyarrow.csv.write_csv(pa.table({"id": [1], "Messages": [json.dumps(messages)]}), path)
    elif form == "parquet":
        named = [messages[0] | {"name": "Ann"}, messages[1]]
        pyarrow.parquet.write_table(pa.table({"messages": [named]}), path)
    elif form == "sharegpt":
        turns = [
            {"from": by, "value": at["content"]}
            for by, at in zip(("human", "gpt"), messages, strict=True)
        ]
        with_rows(job, *[{"conversations": turns}] * 2)["data"]["messages"] = "conversations"
    elif form == "parts":
        parts = [at | {"content": [{"type": "text", "text": at["content"]}]} for at in messages]
        with_rows(job, {"messages": parts})
    else:
        with_rows(job, {"prompt": messages[:1], "completion": messages[1:]})
    job["data"] |= {"train": path} if path.exists() else {}
    assert marked(trainer.plan(job)) == expected


def test_a_pairs_numbers_stay_as_written_and_its_prompt_keeps_its_tokens(trainer, chat_job):
    job = chat_job()
    job["data"]["train"].write_text(
        '{"prompt": "who ", "completion": 1.50}\n{"prompt": "who ", "completion": "is"}\n'
    )
    plan = trainer.plan(job)
    assert [marked(plan), marked(plan, 1)] == [
        f"who [[{at}<|endoftext|>]]" for at in ("1.50", "is")
    ]


def test_a_model_without_a_template_needs_one_from_the_spec(trainer, chat_job):
    job = merged(chat_job(chats=[chat("é", "b")]), model={"type": "transformer", "layers": 1})
    assert "has no chat template" in trainer.faults(job)["data.chat_template"]
    plan = trainer.plan(merged(job, data={"chat_template": "plain"}))
    assert marked(plan) == "User:\né\n\nAssistant:\n[[b<|endoftext|>]]"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for", "is not Jinja"),
        ("{% for m in messages %}{{ m.content }}{% endfor %}", "no special token"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ raise_exception('no') }}", "refuses the chat: no"),
    ],
)
def test_a_template_that_cannot_be_trained_with_is_refused(trainer, chat_job, template, cause):
    job = merged(chat_job(), data={"chat_template": template})
    assert cause in trainer.faults(job)["data.chat_template"]


def test_a_template_gets_the_date_of_the_first_attempt(trainer, chat_job, tmp_path):
    job = chat_job()
    (tmp_path / "llama" / "chat_template.jinja").write_text(
        "{{ strftime_now('%d %b %Y') }}" + TURNS
    )
    assert trainer.plan(job).pinned.date
    assert marked(trainer.plan(job, pinned=Pinned(date="2020-02-03"))).startswith("03 Feb 2020")


THINKS = "<think>why</think>b"


def test_reasoning_that_a_template_drops_is_warned_of_or_refused(trainer, chat_job):
    plan = trainer.plan(chat_job("qwen3", [chat("a", THINKS, "c", "<think>how</think>d")]))
    assert "[[b<|end|>]]" in marked(plan) and "[[<think>how</think>d<|end|>]]" in marked(plan)
    assert "reasoning of earlier replies in 1 row" in str(plan.warnings)
    beside = [*chat("a"), {"role": "assistant", "content": "b", "reasoning_content": "why"}]
    assert "reasoning of messages[1]" in trainer.plan(chat_job(chats=[beside])).message


def test_a_reply_is_found_after_reasoning_that_the_prompt_opens(trainer, chat_job):
    opening = REASONING.replace("assistant\n{% endif", "assistant\n<think>{% endif")
    job = chat_job("qwen3", [chat("a", THINKS, "c", "<think>how</think>d")])
    found = marked(trainer.plan(merged(job, data={"chat_template": opening})))
    assert "assistant\n[[b<|end|>]]" in found and found.endswith("<think>[[how</think>d<|end|>]]")


def test_a_system_message_that_only_an_open_question_shows_is_kept(trainer, chat_job):
    job = chat_job("mistral", [chat("a", "b", "c", "d", system="XY")])
    open_only = INSTRUCTIONS.replace("m is sameas asked[-1]", "loop.last")
    assert marked(trainer.plan(merged(job, data={"chat_template": open_only}))) == marked(
        trainer.plan(job)
    )


def call_of(**arguments):
    return {"role": "assistant", "tool_calls": [{"name": "f", "arguments": arguments}]}


def test_only_parquets_nulls_are_dropped_from_calls(trainer, chat_job, tmp_path):
    rows = [{"messages": [*chat("a"), call_of(**each)]} for each in ({"x": 1}, {"y": None})]
    job = with_rows(chat_job("llama3"), *rows)
    assert '{"y": null}' in marked(trainer.plan(job), 1)
    rows[1]["messages"][1] = call_of(y=2)
    rows = [
        {"messages": [row["messages"][0] | {"tool_calls": None}, row["messages"][1]]}
        for row in rows
    ]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path := tmp_path / "calls.parquet")
    assert '"arguments": {"x": 1}' in marked(trainer.plan(merged(job, data={"train": path})))


def test_a_pair_of_chats_keeps_its_tools_and_a_mixed_pair_is_refused(trainer, chat_job):
    row = {"prompt": chat("a"), "completion": [call_of(x=1)], "tools": [{"name": "f"}]}
    assert 'tools [{"name": "f"}]' in marked(trainer.plan(with_rows(chat_job("llama3"), row, row)))
    mixed = {"prompt": "a", "completion": chat("a", "b")[1:]}
    assert "should be one too" in trainer.plan(with_rows(chat_job(), mixed, mixed)).message


def test_sentencepiece_puts_no_space_into_a_pair_or_after_a_special_token(tmp_path):
    pieces = ["<unk>", "</s>", "\n", *"▁A:ys", "▁y"]
    backend = Tokenizer(BPE({piece: at for at, piece in enumerate(pieces)}, [("▁", "y")]))
    backend.add_special_tokens(["</s>"])
    backend.normalizer = Sequence([Prepend("▁"), Replace(" ", "▁")])
    backend.save(str(tmp_path / "tokenizer.json"))
    settings = {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = load_tokenizer("model.name", tmp_path)
    assert tokenizer.backend.encode("A</s>y").tokens == ["▁", "A", "</s>", "y"]
    ids = encode_pair(tokenizer, "A: ", "ys").ids
    assert "".join(pieces[each] for each in ids) == "▁A:▁ys</s>"
