"""Generating text: the cache, sampling, stopping, and the answers to `evaluation.prompts`."""

from collections import Counter

import numpy as np
import pytest

from service import protocol
from service.specs.faults import InvalidSpec
from service.specs.generation import GenerationRequest
from service.tasks.language_modeling import generator as generating
from service.training import loading
from service.training.model.probe import as_tensors
from service.training.prediction import generations
from tests.support.language_models import generated, model_of
from tests.support.tiny_decoders import chat
from tests.support.trainer import merged


def generator_of(model):
    return model.task.new_generator(model.network, model.input)


@pytest.mark.parametrize("family", ["mistral", "gpt2"])
def test_the_cache_gives_what_the_whole_row_does(trainer, chat_job, tiny, monkeypatch, family):
    monkeypatch.setattr(generating, "PROMPT_TOKENS_AT_ONCE", 3)
    job = merged(chat_job("mistral"), data={"chat_template": "plain"})
    model, _ = model_of(trainer, merged(job, model=tiny("gpt2")) if family == "gpt2" else job)
    answer = generated(generator_of(model), prompt="who is it and who was it", max_tokens=9)
    ids = generating.encode_prompt(model.input.tokenizer, "who is it and who was it")
    row = np.array([ids + answer.token_ids], np.int32)
    batch = {"token_ids": row, "padding_mask": np.ones_like(row), "segment_ids": 0 * row}
    likeliest = model.network.forward(as_tensors(batch), False).numpy()[0].argmax(axis=1)
    assert likeliest[len(ids) - 1 : -1].tolist() == answer.token_ids
    assert (answer.finish_reason, len(answer.token_ids)) == ("length", 9)


def test_a_model_learns_to_stop_at_its_templates_end_of_turn(trainer, chat_job):
    job = merged(
        chat_job(chats=[chat("who", "é it is")] * 2),
        train={"steps": 40},
        evaluation={"prompts": ["who"], "max_tokens": 20},
        checkpoint={"every_steps": 20},
    )
    job["data"] |= {"validation": job["data"]["train"], "validation_fraction": None}
    job["evaluation"]["every_steps"] = 20
    run = trainer.train(job, resume=trainer.train(job, stop_at=20))
    samples = run.events_of("sample")
    assert [each.step for each in samples] == [0, 20, 40]
    assert samples[-1].data == {
        "index": 0,
        "prompt": "who",
        "text": "é it is",
        "finish_reason": "stop",
    }

    def model_at(checkpoint):
        command = protocol.Load(inputs=trainer.inputs(job), checkpoint=checkpoint)
        return generator_of(loading.load_model(command, lambda _: None))

    assert (
        generated(model_at(None), messages=chat("who"), max_tokens=20).text
        == samples[0].data["text"]
    )
    generator = model_at(run.kept[40])
    texts = [
        at.text for at in generator.start(GenerationRequest(messages=chat("who"), stop=["t i"]))
    ]
    assert texts[-1] == "é i" and all(texts[-1].startswith(each) for each in texts)


def test_a_prompt_that_cannot_be_answered_is_refused_before_training(trainer, chat_job):
    job = merged(chat_job(), evaluation={"prompts": ["who", "x" * 300, [{"role": "bot"}]]})
    assert "the model's longest row has 256" in trainer.faults(job)["evaluation.prompts[1]"]
    generator = generator_of(model_of(trainer, chat_job())[0])
    with pytest.raises(InvalidSpec, match="has the role"):
        generator.start(GenerationRequest(messages=[{"role": "bot"}]))
    assert len(generated(generator, prompt="x" * 250).token_ids) == 6


def test_draws_follow_the_temperature_and_top_p():
    logits = np.log(np.array([0.1, 0.6, 0.3], np.float32))

    def shares(**options):
        request = GenerationRequest(prompt="", seed=-1, **options)
        counts = Counter(generating.draw(logits, request, number) for number in range(2000))
        return [counts[token] / 2000 for token in range(3)]

    assert shares() == shares(temperature=1e-30) == shares(temperature=1, top_p=0) == [0, 1, 0]
    assert shares(temperature=1) == pytest.approx([0.1, 0.6, 0.3], abs=0.03)
    assert shares(temperature=1, top_p=0.8) == pytest.approx([0, 2 / 3, 1 / 3], abs=0.03)
    assert shares(temperature=0.5) == pytest.approx(np.array([1, 36, 9]) / 46, abs=0.03)


def test_another_trainer_takes_over_a_text_and_too_many_must_wait(trainer, chat_job, monkeypatch):
    model, _ = model_of(trainer, chat_job(lora={}))
    request = GenerationRequest(prompt="who", temperature=1, seed=3, max_tokens=8)
    first, second = generations.Generations(model), generations.Generations(model)

    def advance(loaded, name, token_ids, seconds=0):
        return loaded.advance(
            protocol.Generate(id=name, request=request, token_ids=token_ids, seconds=seconds)
        )

    whole = advance(first, "whole", [], 60).generation
    begun = advance(first, "a", advance(first, "a", []).generation.token_ids).generation
    assert len(begun.token_ids) == 2 and not begun.finish_reason
    assert advance(second, "a", begun.token_ids, 60).generation.token_ids == whole.token_ids
    monkeypatch.setattr(generations, "MAX_TEXTS", 1)
    assert advance(first, "b", []) == generations.BUSY
    monkeypatch.setattr(generations, "ABANDONED_SECONDS", 0)
    assert advance(first, "b", []).kind == "generated"
