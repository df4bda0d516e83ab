"""A model's folder that is edited after a checkpoint was saved."""

import json
from pathlib import Path

import pytest

from service import protocol
from service.data.tokenizer import load_tokenizer
from service.networks.transformer.changes import tokenizer_changes
from service.training import commands
from tests.support.tables import write_table
from tests.support.tiny_checkpoints import write_checkpoint
from tests.support.trainer import Run


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes, indent=3))


def folder_of(job):
    return Path(job["model"]["name"].removeprefix("file://"))


def test_an_edit_is_refused_only_if_it_gives_the_weights_another_meaning(trainer, tiny, tmp_path):
    rows = write_table(tmp_path / "rows.jsonl", text=["It is", "good"] * 2, label=list("abab"))
    job = {
        "task": "classification",
        "model": {"type": "pretrained", **tiny("bert")},
        "data": {"train": rows, "validation": rows, "text": "text", "target": "label"},
        "train": {"steps": 2, "batch_size": 4},
    }
    job["data"]["max_length"] = 8
    run, config = trainer.train(job, stop_at=1), folder_of(job) / "config.json"
    inputs, original = trainer.inputs(job), config.read_text()
    command = protocol.Evaluate(inputs=inputs, checkpoint=run.kept[1], split="validation")

    edit(config, hidden_act="relu")
    message = trainer.train(job, resume=run, ends="invalid_spec").outcome.message
    assert "has changed since checkpoint 1" in message and "values for activation" in message

    config.write_text(original)
    edit(config, transformers_version="9", hidden_dropout_prob=0.25)
    assert commands.run_command(command, Run(inputs.spec)).kind == "evaluated"

    config.with_name("tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert "other token ids" in commands.run_command(command, Run(inputs.spec)).message


def test_a_picture_model_may_not_change_its_processor_or_its_layers(trainer, picture_job):
    job = picture_job("vit")
    run, folder = trainer.train(job, stop_at=1), folder_of(job)
    edit(folder / "preprocessor_config.json", image_mean=[0.1, 0.2, 0.3])
    edit(folder / "config.json", hidden_act="relu")
    message = trainer.train(job, resume=run, ends="invalid_spec").outcome.message
    assert "prepares pictures in another way" in message and "hidden_act" in message


@pytest.mark.parametrize(("before", "expected"), [({}, 0), ({"default": "old"}, 1)])
def test_a_chat_template_is_compared_only_if_one_was_stored(tmp_path, before, expected):
    tokenizer = load_tokenizer("model.name", write_checkpoint(tmp_path / "gpt2", "gpt2"))
    then, now = (tokenizer.with_generation(templates=each) for each in (before, {"default": "new"}))
    assert len(list(tokenizer_changes(then, now))) == expected
