"""Any spec of `examples/`, with a few made-up rows and a tiny model with random weights."""

import json
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from service.job_spec.parsing import parse_spec
from service.networks.transformer import build
from service.networks.transformer.families import FAMILIES
from service.networks.transformer.layers import small_normal
from service.specs.base import as_list
from service.tasks import TASKS
from service.tasks.language_modeling.template import PLAIN
from tests.support.pictures import VISION_MODELS, photos, write_vision_model, write_zip
from tests.support.tiny_checkpoints import tiny_tokenizer
from tests.support.tiny_decoders import chat, write_chats
from trainop.documents import read_document

ROWS = 11
DOCUMENTS = {
    path.stem: read_document(path.read_bytes())
    for path in sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
}
EXAMPLES = {name: parse_spec(document).spec for name, document in DOCUMENTS.items()}
SMALLER = {
    "layers": 1,
    "width": 8,
    "heads": 2,
    "hidden": [4],
    "max_length": 16,
    "stride": 2,
    "image_size": 16,
}


def stand_in(name, folder, monkeypatch, family):
    """The example's task, model and data. `family` is used if it has a pretrained model."""
    spec, document = EXAMPLES[name], DOCUMENTS[name]
    model, data = (
        {field: SMALLER.get(field, value) for field, value in document[section].items()}
        for section in ("model", "data")
    )
    for section, field in ((model, "file"), (data, "train")):
        if field in section:
            section[field] = path = folder / section[field]
            WRITERS[path.suffix](path, spec)
    if spec.data.image_size:
        name = family if family in VISION_MODELS else "resnet"
        model["name"] = write_vision_model(folder / name, name).as_uri()
    elif spec.model.repository():
        model["name"] = _tiny_model(folder / family, family, monkeypatch).as_uri()
    data = {field: data[field] for field in data if field not in ("validation", "test")}
    return {"task": spec.task, "model": model, "data": data | {"validation_fraction": 0}}


def _tiny_model(folder, family, monkeypatch):
    """The family's default config, made small, so that no family needs files of its own."""
    folder.mkdir()
    (tokenizer := tiny_tokenizer("bert")).save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"model_type": family}))
    sizes = {"layers": 1, "width": 8, "heads": 2, "feedforward_width": 12, "positions": 32}
    (folder / "chat_template.jinja").write_text(PLAIN)
    sizes |= {"key_heads": None, "head_size": None, "windows": ()}
    sizes["vocabulary"] = tokenizer.get_vocab_size()
    whole, network = FAMILIES[family], build._network
    small = replace(whole, read_config=lambda config: replace(whole.read_config(config), **sizes))
    monkeypatch.setitem(FAMILIES, family, small)
    monkeypatch.setattr(build.PretrainedBuilder, "_fetch_weights", lambda *_: None)
    monkeypatch.setattr(build.PretrainedBuilder, "load_weights", lambda _, network, *__: network)
    monkeypatch.setattr(
        build, "_network", lambda shape, _, *others: network(shape, small_normal, *others)
    )
    return folder


def _table(path, spec):
    def cells(row):
        is_label = TASKS[spec.task].target_type in ("text", "list")
        target = "abc"[row % 3] if is_label else row % 7 + 0.5
        return [row % 4 + 0.25, "pq"[row % 2], *["good" + " the" * row] * len(texts), target]

    texts = as_list(spec.data.text)
    rows = [["a number", "a category", *texts, spec.data.target], *map(cells, range(ROWS))]
    separator = "\t" if path.suffix == ".tsv" else ","
    path.write_text("\n".join(separator.join(map(str, row)) for row in rows))


def _questions(path, spec):
    question = {"id": "", "question": "it", "answers": [{"text": "good", "answer_start": 0}]}
    paragraphs = [{"context": "good" + " the" * n, "qas": [question]} for n in range(ROWS)]
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))


def _arrays(path, spec):
    np.savez(path, x=np.arange(ROWS * 4).reshape(ROWS, 4) % 5, y=np.arange(ROWS) % 3)


def _keras_model(path, spec):
    layers = keras.layers
    stack = [layers.Embedding(5, 4), layers.Conv1D(4, 2), layers.Flatten(), layers.Dense(3)]
    keras.Sequential([keras.Input([4], dtype="int32"), *stack]).save(path)


WRITERS = {
    ".csv": _table,
    ".tsv": _table,
    ".json": _questions,
    ".jsonl": lambda path, spec: write_chats(
        path, [chat("it", "good" + " the" * n) for n in range(ROWS)]
    ),
    ".txt": lambda path, spec: path.write_text("the good and very bad " * 8),
    ".zip": lambda path, spec: write_zip(path, photos(4)),
    ".npz": _arrays,
    ".keras": _keras_model,
}
