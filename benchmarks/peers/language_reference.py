"""What transformers and PEFT compute, for `benchmarks.language_parity`.

    language_reference.py REQUESTS.json ANSWERS.json

Each request names a `folder`, and has `chats` to score and answer, or `texts` to classify.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from peft import PeftModel

NEW_TOKENS = 12
LOGITS_KEPT = 64


def load(folder: Path) -> torch.nn.Module:
    """As an export's README says."""
    has_manifest = (folder / "manifest.json").exists()
    manifest = json.loads((folder / "manifest.json").read_text()) if has_manifest else {}
    auto_class = getattr(transformers, manifest.get("auto_class", "AutoModelForCausalLM"))
    if "base" not in manifest:
        model, loading = auto_class.from_pretrained(
            folder, dtype="float32", output_loading_info=True
        )
        assert not (loading["missing_keys"] or loading["unexpected_keys"]), loading
        return model
    base = auto_class.from_pretrained(manifest["base"], dtype="float32", **manifest["base_options"])
    return PeftModel.from_pretrained(base, folder)


def on_chat(model: torch.nn.Module, tokenizer, messages: list[dict], stops: list[int]) -> dict:
    ids = tokenizer.apply_chat_template(messages, return_tensors="pt")["input_ids"]
    logits = model(input_ids=ids).logits[0]
    losses = torch.nn.functional.cross_entropy(logits[:-1], ids[0, 1:], reduction="none")
    prompt = tokenizer.apply_chat_template(
        messages[:-1], add_generation_prompt=True, return_tensors="pt"
    )
    whole = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=stops)
    new = [each for each in whole[0, prompt["input_ids"].shape[1] :].tolist() if each not in stops]
    answer = {"ids": ids[0].tolist(), "losses": losses.tolist(), "greedy": new}
    return answer | {"logits": logits[:, :LOGITS_KEPT].tolist()}


def answer(request: dict) -> list:
    folder = Path(request["folder"])
    # For SmolLM2 itself, AutoTokenizer would drop the rule of its tokenizer.json on digits.
    is_export = (folder / "manifest.json").exists()
    reader = transformers.AutoTokenizer if is_export else transformers.PreTrainedTokenizerFast
    model, tokenizer = load(folder).eval(), reader.from_pretrained(folder)
    if "chats" in request:
        return [on_chat(model, tokenizer, each, request["stops"]) for each in request["chats"]]
    outputs = model(**tokenizer(request["texts"], padding=True, return_tensors="pt"))
    if "start_logits" in outputs:
        return torch.stack([outputs.start_logits, outputs.end_logits], -1).tolist()
    return outputs.logits.tolist()


with torch.no_grad():
    answers = list(map(answer, json.loads(Path(sys.argv[1]).read_text())))
Path(sys.argv[2]).write_text(json.dumps(answers))
