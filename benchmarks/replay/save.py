"""Saves the train op of three models as StableHLO, with what TensorFlow computes on the CPU.

    python -m benchmarks.replay.save FOLDER [MODEL ...]

MiniLM and GPT-2 are fetched from Hugging Face, and their weights are then replaced by seeded ones.
"""

import argparse
import gzip
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from benchmarks.replay.recording import STEPS, initial_value, sample
from service.training.model.probe import in_float32
from service.training.step.randomness import seed_states
from tests.support.one_step import built, compiled
from tests.support.trainer import Trainer

MAX_BYTES = 50_000_000
ALIAS = re.compile(r"parameter_number = (\d+) : i64}, output_index = array<i64: (\d+)>")
SETTINGS = {"learning_rate": 1e-4, "weight_decay": 0.01, "global_norm": 1.0}


class Case(NamedTuple):
    task: str
    model: dict
    precision: str
    deviation: float
    """Of the seeded weights."""
    sizes: dict[str, tuple[int, ...]]
    """Rows and tokens. A CPU computes the `small` step; the `full` one keeps a GPU busy."""


MINILM = {"type": "pretrained", "name": "sentence-transformers/all-MiniLM-L6-v2"}
GPT2 = {"type": "pretrained", "name": "openai-community/gpt2"}
CASES = {
    "mlp": Case(
        "classification",
        {"type": "mlp", "hidden": [128, 128]},
        "float32",
        0.1,
        {"small": (32,), "full": (8192,)},
    ),
    "minilm": Case(
        "classification", MINILM, "mixed_bfloat16", 0.02, {"small": (8, 32), "full": (256, 128)}
    ),
    "gpt2": Case("language_modeling", GPT2, "float32", 0.02, {"small": (2, 32), "full": (8, 1024)}),
}


def write_data(case: Case, folder: Path) -> dict:
    random, (rows, *tokens) = np.random.default_rng(0), case.sizes["full"]
    if not tokens:
        x = random.standard_normal((rows, 64), np.float32)
        np.savez(file := folder / "rows.npz", x=x, y=x[:, :10].argmax(axis=1))
        # The step would standardise them, and PyTorch's model does not.
        return {"train": file, "scale": False}

    def text(words: int) -> str:
        letters = random.integers(ord("a"), ord("z") + 1, (words, 3), np.uint8)
        return " ".join(word.tobytes().decode() for word in letters)

    if case.task == "language_modeling":
        (file := folder / "text.txt").write_text(text(rows * tokens[0]))
        return {"train": file, "max_length": tokens[0]}
    # Every fourth row is short, so that both sizes have padding.
    lines = (f"{text(tokens[0] if row % 4 else 5)},intent {row % 77}\n" for row in range(rows))
    (file := folder / "text.csv").write_text("text,label\n" + "".join(lines))
    return {"train": file, "max_length": tokens[0], "text": "text", "target": "label"}


def describe(tensor: tf.Variable, name: str | None, deviation: float) -> dict:
    """A weight is drawn from its name. The rest of the state is small, or all one value."""
    entry = {"shape": list(tensor.shape), "dtype": tensor.dtype.name}
    if name:
        return entry | {"name": name, "mean": int(name.endswith("gamma")), "deviation": deviation}
    values = tensor.numpy()
    is_uniform = values.min() == values.max()
    return entry | {"value": (values.flat[0] if is_uniform else values).tolist()}


def save(case: Case, folder: Path, scratch: Path) -> None:
    job = {
        "task": case.task,
        "model": case.model,
        "data": write_data(case, scratch) | {"validation_fraction": 0},
        "optimizer": {"type": "adamw", "weight_decay": SETTINGS["weight_decay"]},
        "clip": {"global_norm": SETTINGS["global_norm"]},
        "train": {"steps": STEPS, "precision": case.precision},
    }
    folder.mkdir(parents=True, exist_ok=True)
    with built(Trainer(scratch).inputs(job)) as (model, op, examples):

        def batch_of(size: str, place: int = 0) -> dict[str, np.ndarray]:
            rows, *tokens = case.sizes[size]
            arrays = examples.take(np.arange(rows) + place * rows)
            return {
                key: array[:, : tokens[0]] if key in model.fillers else array
                for key, array in sorted(arrays.items())
            }

        def arguments(batch: dict[str, np.ndarray], number: int) -> tuple:
            return tf.nest.map_structure(tf.constant, (batch, number, SETTINGS["learning_rate"]))

        step, layouts = compiled(op), []
        names = {id(tensor): name for name, tensor in model.tensors.items()}
        for size in case.sizes:
            given = arguments(batch_of(size), 1)
            module = step.experimental_get_compiler_ir(*given)(stage="stablehlo")
            (folder / f"{size}.mlir.gz").write_bytes(gzip.compress(module.encode(), mtime=0))
            function, first = step.get_concrete_function(*given), len(tf.nest.flatten(given))
            # A function does not list the variables that it only writes.
            known = [*function.variables, *op.state.values(), *seed_states(model.network.root)]
            by_handle = {id(each.handle): each for each in known}
            tensors = [by_handle[id(handle)] for handle in function.captured_inputs]
            outputs = {int(taken) - first: int(result) for taken, result in ALIAS.findall(module)}
            layouts.append(([id(each) for each in tensors], outputs))
        assert layouts[0] == layouts[1], "the sizes take different variables"
        variables = [
            describe(tensor, names.get(id(tensor)), case.deviation) | {"output": outputs.get(at)}
            for at, tensor in enumerate(tensors)
        ]
        for tensor, variable in zip(tensors, variables, strict=True):
            if "name" in variable:
                tensor.assign(initial_value(variable))

        batches = [batch_of("small", place) for place in range(STEPS)]
        first_batch = arguments(batches[0], 1)[0]
        given = in_float32(model.network.for_loss(first_batch, False))
        plain_loss = model.task.loss_sum(given, first_batch, False) / model.task.count(first_batch)
        results = [step(*arguments(batch, at)) for at, batch in enumerate(batches, 1)]
        assert not any(each.verdict for each in results), "a step was skipped"
        weights = sample({name: tensor.numpy() for name, tensor in model.tensors.items()})

    arrays = {f"small/{key}": np.stack([each[key] for each in batches]) for key in batches[0]}
    arrays |= {f"full/{key}": array[None] for key, array in batch_of("full").items()}
    np.savez_compressed(folder / "arrays.npz", weights=weights, **arrays)
    manifest = SETTINGS | {
        "tensorflow": tf.__version__,
        "precision": case.precision,
        "sizes": case.sizes,
        "batch": list(batches[0]),
        "loss": [float(each.loss) for each in results],
        "grad_norm": [float(each.grad_norm) for each in results],
        "loss_without_dropout": float(plain_loss),
        "outputs": results[0]._fields,
        "variables": variables,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=list(CASES), help=", ".join(CASES))
    options = parser.parse_args()
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            save(CASES[name], options.folder / name, Path(scratch))
    size = sum(file.stat().st_size for file in options.folder.glob("*/*"))
    print(f"{options.folder} holds {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        raise SystemExit(f"That is over the limit of {MAX_BYTES / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
