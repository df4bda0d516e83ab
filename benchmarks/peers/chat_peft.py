"""SmolLM2 under PEFT's LoRA, in a loop with fused AdamW. Prints one figure.

`grouped` and `packed` give the seconds of an epoch after one step, `memory` the peak in MB, and
`generate` the tokens a second.
"""

import json
import resource
import sys
import time
from pathlib import Path

import peft
import torch
import transformers

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
mode = sys.argv[1]
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")


def generate(prompt: str, tokens: int) -> float:
    inputs, began = tokenizer(prompt, return_tensors="pt"), time.perf_counter()
    model.generate(**inputs, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens)
    return tokens / (time.perf_counter() - began)


def encoded(messages: list[dict], longest: int) -> dict:
    def ids_of(part: list[dict], opens_reply: bool) -> list[int]:
        return tokenizer.apply_chat_template(part, add_generation_prompt=opens_reply)["input_ids"]

    ids = ids_of(messages, False)
    labels = [-100] * len(ids)
    for at in (at for at, each in enumerate(messages) if each["role"] == "assistant"):
        reply = slice(len(ids_of(messages[:at], True)), len(ids_of(messages[: at + 1], False)) - 1)
        labels[reply] = ids[reply]
    return {"input_ids": ids[:longest], "labels": labels[:longest]}


def train(file: Path, batch_size: int, precision: str) -> float:
    settings = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    adapted = peft.get_peft_model(model, settings).train()
    weights = [each for each in adapted.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(weights, 1e-3, weight_decay=0, fused=True)
    rows = [encoded(json.loads(line)["messages"], 1024) for line in file.read_text().splitlines()]
    rows.sort(key=lambda row: len(row["input_ids"]))
    collate = (
        transformers.DataCollatorWithFlattening()
        if mode == "packed"
        else transformers.DataCollatorForSeq2Seq(tokenizer)
    )
    batches = [collate(rows[at : at + batch_size]) for at in range(0, len(rows), batch_size)]

    def step(batch: dict) -> None:
        with torch.autocast("cpu", enabled=precision != "float32"):
            loss = adapted(**batch, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        optimizer.zero_grad()

    step(batches[0])
    began = time.perf_counter()
    for batch in batches:
        step(batch)
    return time.perf_counter() - began


if mode == "generate":
    generate(sys.argv[2], 4)
    print(generate(sys.argv[2], int(sys.argv[3])))
else:
    seconds = train(Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(peak if mode == "memory" else seconds)
