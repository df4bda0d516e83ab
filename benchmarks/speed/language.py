"""LoRA and generation with SmolLM2, beside transformers and PEFT."""

import json
import time
from functools import partial
from pathlib import Path

from benchmarks.large_data import record_peaks
from benchmarks.speed.service import Service, running_service
from benchmarks.speed.training import NO_DATA, figure, precisions, script, share_of_peak
from benchmarks.speed.turns import Bench, Findings, Ratio
from trainop.documents import read_document

EXAMPLE = Path(__file__).parents[2] / "examples" / "chat.yaml"
CHATS, BATCH = 32, 8
STEPS = CHATS // BATCH
PROMPT, NEW_TOKENS = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,", 128
# The blocks' 106 million frozen weights, forwards and backwards. The logits are not counted.
GFLOP_OF_A_TOKEN = 2 * 2 * 106e6 / 1e9


def chat_spec(service: Service, file: Path, **train: object) -> dict:
    spec = read_document(EXAMPLE.read_bytes())
    data = {"train": service.upload(file), "validation_fraction": 0}
    return spec | {"data": data, "train": {"batch_size": BATCH, **train}, "evaluation": {}}


def lora(bench: Bench) -> Findings:
    if not bench.data:
        yield NO_DATA
        return
    lines = (bench.data / "coffee-chat" / "train.jsonl").read_text().splitlines(keepends=True)
    (file := bench.scratch / "chats.jsonl").write_text("".join(lines[:CHATS]))
    peer = script(bench, "torch", "chat_peft")
    with running_service(bench) as service:
        for precision in precisions():
            spec = chat_spec(service, file, epochs=100, precision=precision)
            tokens = service.client.post("/jobs/plan", json=spec)["dialogues"]["counts"]["train"]
            seconds = bench.medians(
                {
                    "Trainop": lambda spec=spec: (
                        STEPS / service.steps_per_second(spec, STEPS, 2 * STEPS)
                    )
                }
                | {
                    at: partial(figure, *peer, at, file, BATCH, precision)
                    for at in ("grouped", "packed")
                }
            )
            rates = {name: tokens["tokens"] / each for name, each in seconds.items()}
            ours, best = rates.pop("Trainop"), max(rates, key=rates.get)
            yield Ratio(f"{precision}, PEFT {best}", ours, rates[best], "tokens/s", at_least=1.3)
            yield share_of_peak(bench, ours * GFLOP_OF_A_TOKEN, precision)


def lora_memory(bench: Bench) -> Findings:
    """Two rows of 1,024 tokens a step. Once, as a peak hardly varies."""
    file, peaks = bench.scratch / "long.jsonl", {}
    replies = (" ".join(map(str, range(row, 2000))) for row in range(2))
    chats = (
        [{"role": "user", "content": "Count"}, {"role": "assistant", "content": reply}]
        for reply in replies
    )
    file.write_text("".join(json.dumps({"messages": each}) + "\n" for each in chats))
    with running_service(bench) as service:
        job = service.client.post("/jobs", json=chat_spec(service, file, steps=1000, batch_size=2))
        next(step for step, _ in service.arrivals(job["id"]) if step >= 2)
        record_peaks(service.pid, peaks)
    theirs = figure(*script(bench, "torch", "chat_peft"), "memory", file, 2, "float32")
    yield Ratio("the trainer over PEFT", peaks["trainer"], theirs, "MB", at_most=1)


def generation(bench: Bench) -> Findings:
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (file := bench.scratch / "chat.jsonl").write_text(json.dumps({"messages": chat}) + "\n")
    with running_service(bench) as service:
        job = service.client.post("/jobs", json=chat_spec(service, file, steps=1))
        service.client.wait(job["id"])

        def ours() -> float:
            began, body = time.perf_counter(), {"prompt": PROMPT, "max_tokens": NEW_TOKENS}
            reply = service.client.post(f"/jobs/{job['id']}/generate", json=body)
            assert reply["tokens"] == NEW_TOKENS
            return NEW_TOKENS / (time.perf_counter() - began)

        ours()
        peer = (*script(bench, "torch", "chat_peft"), "generate", PROMPT, NEW_TOKENS)
        rates = bench.medians({"Trainop": ours, "transformers": partial(figure, *peer)})
    yield Ratio("transformers' generate", *rates.values(), "tokens/s", at_least=1.2)


GROUPS = {"lora": lora, "lora-memory": lora_memory, "generation": generation}
