"""Compares our models for pictures, and their exports, with transformers and PEFT.

    python -m benchmarks.vision_parity --reference-python OTHER_VENV/bin/python [--photos FILE...]

The other environment needs what `peers/torch.txt` lists. Every family is tried on a tiny random
checkpoint. With --photos, ResNet-50 and ViT answer them through predictions and a SavedModel.
--record writes the numbers that the tests use.
"""

import argparse
import base64
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from benchmarks.speed.turns import PEER_ENVIRONMENT, PEERS
from service.data.hub import fetch
from service.inputs.image.decoding import Decoder
from tests.support import pictures
from tests.support.language_models import model_of
from tests.support.trainer import Trainer

REAL = ("microsoft/resnet-50", "google/vit-base-patch16-224")
RECORDED = Path(__file__).parents[1] / "tests" / "cases" / "vision.json"
TOLERANCE = 1e-3


class Case(NamedTuple):
    name: str
    folder: Path
    files: list[Path]
    is_resized: bool
    """Otherwise each side resizes them, and only the likeliest class must agree."""
    ours: np.ndarray


def job_for(name: str, archive: Path, size: int | None = None, lora: dict | None = None) -> dict:
    return {
        "task": "classification",
        "model": {"type": "pretrained", "name": name, "lora": lora},
        "data": {"train": archive, "validation_fraction": 0, "image_size": size},
        "schedule": {"learning_rate": 0.05},
        "train": {"steps": 2, "batch_size": 4},
    }


def tiny_cases(trainer: Trainer, name: str, size: int) -> Iterator[Case]:
    def logits(model) -> np.ndarray:
        return model.network.forward({"pixels": tf.constant(pixels[None])}, False).numpy()

    work, pixels = trainer.folder, pictures.noise(0, size, size)
    folder = pictures.write_vision_model(work / name, name)
    (file := work / f"{size}.png").write_bytes(pictures.encoded(pixels))
    archive = pictures.write_zip(work / "photos.zip", pictures.photos())
    job = job_for(folder.as_uri(), archive, size, {} if name == "vit" else None)
    yield Case(f"{name} at {size}", folder, [file], True, logits(model_of(trainer, job)[0]))
    run = trainer.train(job)
    ours = logits(trainer.predictor(run, job).model)
    for format in ["transformers", "peft"][: 1 + (name == "vit")]:
        path = trainer.export(run, trainer.inputs(job), format=format).export.path
        zipfile.ZipFile(path).extractall(path.with_suffix(""))
        yield Case(f"{name} at {size} as {format}", path.with_suffix(""), [file], True, ours)


def real_cases(trainer: Trainer, name: str, photos: list[Path]) -> Iterator[Case]:
    """A job that keeps the model's own head, and learns nothing."""
    one = pictures.encoded(pictures.noise(0))
    archive = pictures.write_zip(trainer.folder / "a.zip", {f"{n}/a.png": one for n in range(1000)})
    job = job_for(name, archive) | {"freeze": {"only": "head/"}}
    job["schedule"]["learning_rate"] = 1e-30
    run, folder = trainer.train(job, export=True), fetch("", name, None, weights=True).path
    predictor, (served, manifest) = trainer.predictor(run, job), run.served()
    order, contents = (
        np.argsort(list(map(int, manifest["labels"]))),
        [p.read_bytes() for p in photos],
    )
    resized = [trainer.folder / f"{folder.name}-{at}.png" for at in range(len(photos))]
    for path, pixels in zip(resized, Decoder(predictor.model.input.framing)(contents), strict=True):
        path.write_bytes(pictures.encoded(pixels))
    for files in (resized, photos):
        contents = [each.read_bytes() for each in files]
        live = predictor.predict([{"image": base64.b64encode(at).decode()} for at in contents])
        ways = {
            "predict": [list(each["probabilities"].values()) for each in live],
            "the SavedModel": served["serving_default"](image=tf.constant(contents))[
                "probabilities"
            ],
        }
        for way, probabilities in ways.items():
            label = f"{name}, {'resized' if files is resized else 'whole'}, through {way}"
            yield Case(label, folder, files, files is resized, np.log(probabilities)[:, order])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-python", type=Path, required=True)
    parser.add_argument("--photos", type=Path, nargs="*", default=[])
    parser.add_argument("--record", action="store_true")
    arguments, misses, recorded = parser.parse_args(), 0, {}
    with tempfile.TemporaryDirectory() as scratch:
        trainer, every = Trainer(Path(scratch)), []
        for name, size in [*((name, 16) for name in pictures.VISION_MODELS), ("vit", 24)]:
            every += tiny_cases(trainer, name, size)
        for name in REAL if arguments.photos else ():
            every += real_cases(trainer, name, arguments.photos)
        requests, answers = Path(scratch, "requests.json"), Path(scratch, "answers.json")
        requests.write_text(json.dumps([each[1:4] for each in every], default=str))
        command = [arguments.reference_python, PEERS / "vision_reference.py", requests, answers]
        subprocess.run(command, check=True, env=PEER_ENVIRONMENT)
        for case, theirs in zip(every, json.loads(answers.read_text()), strict=True):
            # Probabilities tell logits only up to a constant.
            apart = np.abs(
                tf.nn.log_softmax(np.float32(case.ours)) - tf.nn.log_softmax(theirs)
            ).max()
            agrees = np.array_equal(case.ours.argmax(1), np.argmax(theirs, 1))
            misses += not agrees or (case.is_resized and apart > TOLERANCE)
            print(f"{case.name}: logits {apart:.2g}, {'the same' if agrees else 'another'} class")
            if case.folder.name in pictures.VISION_MODELS:
                recorded[case.name] = np.round(theirs, 6).tolist()
    if arguments.record:
        RECORDED.write_text(json.dumps(recorded) + "\n")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
