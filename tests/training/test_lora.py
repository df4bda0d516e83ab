"""LoRA's adapters: in training, in checkpoints and in exports."""

import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file

from service import protocol
from service.training import loading
from tests.support.language_models import model_of, token_losses
from tests.support.tables import write_table
from tests.support.tiny_checkpoints import FAMILIES
from tests.support.tiny_decoders import CHATS, write_decoder
from tests.support.trainer import assert_same_bytes, assert_same_run, merged


def exported(trainer, run, job, format):
    outcome = trainer.export(run, trainer.inputs(job), format=format)
    assert outcome.kind == "finished", outcome
    zipfile.ZipFile(path := outcome.export.path).extractall(path.with_suffix(""))
    return path.with_suffix("")


def loaded(trainer, run, job):
    command = protocol.Load(inputs=trainer.inputs(job), checkpoint=run.kept[max(run.kept)])
    return loading.load_model(command, lambda _: None)


def test_the_base_has_no_gradient_no_state_and_no_place_in_a_checkpoint(trainer, chat_job):
    run = trainer.train(
        chat_job("llama3", lora={"rank": 2, "match": ["q_proj", "attention/value"]})
    )
    trained = {row.name for row in run.planned.variables if row.role == "trained"}
    assert (
        trained
        == run.weights().keys()
        == {
            f"layer_{block}/attention/{name}/lora_{side}"
            for block in range(2)
            for name in ("query", "value")
            for side in "ab"
        }
    )
    assert all("lora_" in name for name in run.state() if "layer_" in name)
    assert all("lora_" in name for name in run.history if "_norm/" in name)
    assert run["loss"][-1] < run["loss"][0]
    assert (
        "nearest names"
        in trainer.faults(chat_job(lora={"match": "query_proj"}))["model.lora.match[0]"]
    )


@pytest.mark.parametrize("precision", ["float32", "mixed_bfloat16"])
def test_the_whole_train_op_works_on_adapters_and_resumes_to_the_byte(trainer, chat_job, precision):
    job = merged(
        chat_job(lora={"rank": 2, "dropout": 0.2, "base_type": "bfloat16"}),
        optimizer={"type": "muon"},
        groups=[{"match": "lora_b", "learning_rate_scale": 4, "optimizer": {"type": "sgd"}}],
        freeze={"layers": 1, "until_step": 2},
        clip={"global_norm": 0.1},
        average={"decay": 0.5},
        train={"steps": 6, "batch_size": 2, "recompute": True, "precision": precision},
        checkpoint={"every_steps": 3},
    )
    whole = trainer.train(job)
    assert_same_run(trainer.train(job, resume=trainer.train(job, stop_at=3)), whole)
    rows = {row.name: row for row in whole.planned.variables}
    assert rows["layer_0/attention/query/kernel"].dtype == "bfloat16"
    assert (
        rows["layer_0/attention/query/lora_a"].optimizer == "muon" and whole["grad_scale"].max() < 1
    )


def test_a_base_that_has_changed_is_noticed(trainer, chat_job, tmp_path):
    job = merged(chat_job(lora={}), checkpoint={"every_steps": 1})
    run = trainer.train(job, stop_at=1)
    write_decoder(tmp_path / "llama", "llama", seed=1)
    assert "no longer the one" in trainer.export(run, trainer.inputs(job), format="peft").message
    assert (
        "no longer the one" in trainer.train(job, resume=run, ends="invalid_spec").outcome.message
    )
    child, parent = merged(job, init={"job": "parent"}), run.kept[max(run.kept)].folder
    assert "belong to the weights of" in trainer.faults(child, init_checkpoint=parent)["init.job"]


def test_a_fork_needs_the_same_scale_and_adapters_of_its_own(trainer, chat_job):
    run = trainer.train(chat_job(lora={}))
    start, init = {"init_checkpoint": run.kept[3].folder}, {"job": "parent"}
    assert trainer.train(merged(chat_job(lora={}), init=init), **start)["loss"][0] < run["loss"][-1]
    assert "model.lora.alpha" in trainer.faults(
        merged(chat_job(lora={"alpha": 4}), init=init), **start
    )
    assert (
        "transformers export" in trainer.faults(merged(chat_job(), init=init), **start)["init.job"]
    )


def test_merging_is_in_float32_and_leaves_tied_embeddings_alone(trainer, chat_job, tmp_path):
    job = merged(chat_job(lora={"base_type": "bfloat16"}), schedule={"learning_rate": 1e-3})
    run = trainer.train(job)
    folder, trained = exported(trainer, run, job, "transformers"), loaded(trainer, run, job)
    again, dataset = model_of(
        trainer, job | {"model": {"type": "pretrained", "name": folder.as_uri()}}
    )
    batch = dataset.train.take(np.arange(len(CHATS)))
    np.testing.assert_allclose(token_losses(again, batch), token_losses(trained, batch), atol=2e-5)

    theirs, ours = (load_file(at / "model.safetensors") for at in (tmp_path / "llama", folder))
    assert ours.keys() == theirs.keys() and {at.dtype.name for at in ours.values()} == {"float32"}
    table = "model.embed_tokens.weight"
    assert np.array_equal(ours[table], theirs[table].astype("bfloat16").astype("float32"))
    stops = json.loads((folder / "generation_config.json").read_text())["eos_token_id"]
    assert again.input.tokenizer.backend.token_to_id("<|end|>") in stops


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_job_ends_with_pefts_files_which_can_start_another(trainer, chat_job, tiny, family):
    job = chat_job(lora={"rank": 2})
    if family == "gpt2":
        job = merged(job, model=tiny("gpt2"), data={"chat_template": "plain"})
    run = trainer.train(job, export=True)
    assert run.outcome.export.format == "peft"
    folder = exported(trainer, run, job, "peft")
    config = json.loads((folder / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"], config["task_type"]) == (2, 16, "CAUSAL_LM")
    init = {"file": folder / "adapter_model.safetensors"}
    still = trainer.train(merged(job, init=init, schedule={"learning_rate": 1e-30}))
    assert_same_bytes(still.weights(), run.weights())
    assert any("lora_alpha" in each for each in still.planned.warnings)
    for lora in ({"rank": 3}, {"rank": 2, "match": "query"}, None):
        assert "init.file" in trainer.faults(merged(job, init=init, model={"lora": lora}))


@pytest.mark.parametrize("family", [*FAMILIES, "qwen2"])
def test_a_classifier_trains_its_head_beside_the_adapters(
    trainer, tiny, chat_job, tmp_path, family
):
    rows = [{"text": f"it is {at}", "label": "ab"[at % 2]} for at in range(8)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = chat_job(family)["model"] if family == "qwen2" else tiny(family)
    job = {
        "task": "classification",
        "model": {"type": "pretrained", **model, "lora": {"rank": 2}},
        "data": {"train": path, "text": "text", "target": "label", "max_length": 16},
        "train": {"steps": 2, "batch_size": 4},
    }
    run = trainer.train(job)
    assert {name.split("/")[0] for name in run.weights() if "lora_" not in name} - {"pooler"} == {
        "head"
    }
    assert all(
        np.abs(each).max() > 0 for name, each in run.weights().items() if "value/lora_b" in name
    )
    assert trainer.predictor(run, job).predict([{"text": "it"}])[0]["label"] in "ab"
    saved = load_file(exported(trainer, run, job, "peft") / "adapter_model.safetensors")
    assert any("lora_" not in key for key in saved)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pefts_files_give_another_job_the_head_too(trainer, tiny, tmp_path, task):
    rows = write_table(tmp_path / "rows.jsonl", text=["it", "good"] * 2, label=[10, 50] * 2)
    job = {
        "task": task,
        "model": {"type": "pretrained", **tiny("bert"), "lora": {"rank": 2}},
        "data": {"train": rows, "text": "text", "target": "label", "validation_fraction": 0},
        "schedule": {"learning_rate": 0.05},
        "train": {"steps": 1, "batch_size": 4},
    }
    job["data"]["max_length"] = 8
    run = trainer.train(job)
    init = {"file": exported(trainer, run, job, "peft") / "adapter_model.safetensors"}
    still = trainer.train(merged(job, init=init, schedule={"learning_rate": 1e-30}))
    for name, values in run.weights().items():
        np.testing.assert_allclose(still.weights()[name], values, atol=1e-6, err_msg=name)
    names_labels = any("10, 50, in that order" in each for each in still.planned.warnings)
    assert names_labels == (task == "classification")
