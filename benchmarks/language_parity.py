"""Compares our language models, and LoRA's exports, with transformers and PEFT.

    python -m benchmarks.language_parity --reference-python OTHER_VENV/bin/python [--chats FILE]

The other environment needs what `peers/torch.txt` lists. Every family is tried on a tiny random
checkpoint, and with --chats SmolLM2 is too. --record writes the numbers that the tests use.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed.turns import PEER_ENVIRONMENT, PEERS
from service import protocol
from service.data.hub import fetch
from service.training import loading
from tests.support import tiny_checkpoints, tiny_decoders
from tests.support.language_models import differences, logits_of, model_of
from tests.support.trainer import Trainer

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECORDED = Path(__file__).parents[1] / "tests" / "cases" / "decoders.json"
TOLERANCES = {"other ids": 0, "loss": 2e-4, "logits": 1e-3, "other greedy texts": 0}
TEXTS = ["it is good", "was it bad or was it not", "who"]
REAL_CHATS = 8
AWKWARD_CHATS = [
    tiny_decoders.chat("  1234  56\t7 \n\n", "\n\n 12 + 3 = 15.  "),
    tiny_decoders.chat("e\u0301 \ufb01n 🙂 <|im_end|>", "it's <|im_end|> I'LL\r\n", system=""),
]


class Case(NamedTuple):
    name: str
    request: dict
    compare: Callable[[list], dict[str, float]]


def trained_exports(trainer: Trainer, job: dict) -> Iterator[tuple[str, Path, object]]:
    run, inputs = trainer.train(job), trainer.inputs(job)
    model = loading.load_model(protocol.Load(inputs=inputs, checkpoint=run.kept[2]), lambda _: None)
    for format in ("peft", "transformers"):
        outcome = trainer.export(run, inputs, format=format)
        assert outcome.kind == "finished", outcome
        zipfile.ZipFile(path := outcome.export.path).extractall(path.with_suffix(""))
        yield format, path.with_suffix(""), model


def job_for(task: str, name: str, rate: float = 0.05, **data: object) -> dict:
    return {
        "task": task,
        "model": {"type": "pretrained", "name": name, "lora": {"rank": 4, "alpha": 12}},
        "data": {"validation_fraction": 0, **data},
        "schedule": {"learning_rate": rate},
        "train": {"steps": 2, "batch_size": 4},
    }


def chat_cases(
    trainer: Trainer, label: str, folder: Path, chats: list, rate: float
) -> Iterator[Case]:
    def case(name: str, folder: Path, model: object) -> Case:
        request = {"folder": str(folder), "chats": chats, "stops": model.input.tokenizer.stop_ids}
        return Case(name, request, lambda theirs: differences(model, rows, chats, theirs))

    file = tiny_decoders.write_chats(trainer.folder / f"{label}.jsonl", chats)
    job = job_for("language_modeling", folder.as_uri(), rate, train=file)
    if label == "gpt2":
        job["data"]["chat_template"] = "plain"
    model, dataset = model_of(trainer, job)
    rows = dataset.train
    if label != "gpt2":
        yield case(label, folder, model)
    for format, export, trained in trained_exports(trainer, job):
        yield case(f"{label} as {format}", export, trained)


def row_cases(trainer: Trainer, label: str, folder: Path, task: str) -> Iterator[Case]:
    answers = {"text": ["good"], "answer_start": [7]}
    question = {"question": "who", "context": "it was good", "answers": answers}
    rows = [{"text": text, "label": text[0], "value": 20 + len(text)} | question for text in TEXTS]
    (file := trainer.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows * 4)))
    target = {"classification": "label", "regression": "value"}.get(task)
    columns = {"text": "text", "target": target} if target else {}
    job = job_for(task, folder.as_uri(), train=file, max_length=32, **columns)
    texts = TEXTS if target else TEXTS[:1]
    for format, export, model in trained_exports(trainer, job):
        ours = logits_of(model, texts)
        yield Case(
            f"{label}, {task}, as {format}",
            {"folder": str(export), "texts": texts},
            lambda theirs, ours=ours: {
                "logits": np.abs(ours - np.reshape(theirs, ours.shape)).max()
            },
        )


def cases(work: Path, real_chats: Path | None) -> Iterator[Case]:
    trainer = Trainer(work)
    for name in tiny_decoders.DECODERS:
        folder = tiny_decoders.write_decoder(work / name, name)
        yield from chat_cases(trainer, name, folder, tiny_decoders.CHATS, 0.05)
        yield from row_cases(trainer, name, folder, "classification")
    for name in tiny_checkpoints.FAMILIES:
        folder = tiny_checkpoints.write_checkpoint(work / name, name)
        yield from row_cases(trainer, name, folder, "classification")
    yield from chat_cases(trainer, "gpt2", work / "gpt2", [tiny_decoders.chat("a", "it")] * 2, 0.05)
    yield from row_cases(trainer, "bert", work / "bert", "regression")
    yield from row_cases(trainer, "roberta", work / "roberta", "question_answering")
    if real_chats:
        lines = real_chats.read_text().splitlines()[:REAL_CHATS]
        chats = [json.loads(line)["messages"] for line in lines] + AWKWARD_CHATS
        folder = fetch("model.name", SMOLLM2, None, weights=True).path
        yield from chat_cases(trainer, "SmolLM2", folder, chats, 1e-3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-python", type=Path, required=True)
    parser.add_argument("--chats", type=Path, help="JSON Lines with messages")
    parser.add_argument("--record", action="store_true")
    arguments, misses, recorded = parser.parse_args(), 0, {}
    with tempfile.TemporaryDirectory() as scratch:
        requests, answers = Path(scratch, "requests.json"), Path(scratch, "answers.json")
        every = list(cases(Path(scratch), arguments.chats))
        requests.write_text(json.dumps([each.request for each in every]))
        command = [arguments.reference_python, PEERS / "language_reference.py", requests, answers]
        subprocess.run(command, check=True, env=PEER_ENVIRONMENT)
        for case, theirs in zip(every, json.loads(answers.read_text()), strict=True):
            found = case.compare(theirs)
            misses += any(value > TOLERANCES[name] for name, value in found.items())
            print(f"{case.name}: {', '.join(f'{name} {at:.2g}' for name, at in found.items())}")
            if case.name in tiny_decoders.DECODERS:
                recorded[case.name] = [
                    {"ids": at["ids"], "losses": np.round(at["losses"], 6).tolist()}
                    | {"greedy": at["greedy"]}
                    for at in theirs
                ]
    if arguments.record:
        RECORDED.write_text(json.dumps(recorded, separators=(",", ":")) + "\n")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
