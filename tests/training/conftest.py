import tomllib
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.support.pictures import photos, write_vision_model, write_zip
from tests.support.recipe_cases import DATA, MODEL
from tests.support.tiny_checkpoints import write_checkpoint
from tests.support.tiny_decoders import CHATS, write_chats, write_decoder
from trainop.plugins import Plugin


@pytest.fixture
def tokens_job():
    """Embeddings, two blocks with layer norms, `ln_f` and a head, on 32 rows in file order."""
    return {
        "task": "classification",
        "model": {"type": "keras", "file": MODEL},
        "data": {"train": DATA, "shuffle": False, "validation_fraction": 0},
        "optimizer": {"type": "sgd"},
        "schedule": {"learning_rate": 0.1},
        "train": {"steps": 4, "batch_size": 8},
    }


@pytest.fixture(scope="session")
def initial_weights():
    from service.networks.network import Network, named_variables

    named = named_variables(Network(keras.saving.load_model(MODEL), None, []))
    return {name: variable.numpy() for name, (variable, _) in named.items()}


@pytest.fixture
def arrays():
    """37 rows, so that batches of 8 end in a short one."""
    x = np.random.default_rng(0).normal(size=(37, 4)).astype(np.float32)
    return {"x": x, "y": (x[:, 0] > 0).astype(np.int32) + (x[:, 1] > 0)}


@pytest.fixture
def job_of(tmp_path, arrays):
    """A job that trains a Keras model, or a list of layers, on arrays in file order."""
    count = iter(range(100))

    def job(model, **changed_arrays):
        name, data = next(count), arrays | changed_arrays
        if isinstance(model, list):
            model = keras.Sequential([keras.Input(data["x"].shape[1:], name="x"), *model])
        model.save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / f"{name}.npz", **data)
        return {
            "task": "classification",
            "model": {"type": "keras", "file": tmp_path / f"{name}.keras"},
            "data": {"train": tmp_path / f"{name}.npz", "shuffle": False, "validation_fraction": 0},
            "optimizer": {"type": "sgd"},
            "schedule": {"learning_rate": 0.1},
            "train": {"steps": 5, "batch_size": 8},
        }

    keras.utils.set_random_seed(0)
    return job


@pytest.fixture
def plugin_job(job_of, monkeypatch):
    """The same, for a plugin that builds its model by calling `model`."""

    def job(model, **changed_arrays):
        plugin = type("Own", (Plugin,), {"build_model": lambda *_: model()})
        monkeypatch.setattr("service.networks.plugin.build._load", lambda _: plugin())
        own = {"model": {"type": "plugin", "name": "own"}}
        return job_of([keras.layers.Identity()], **changed_arrays) | own

    return job


@pytest.fixture
def train_on(trainer, monkeypatch):
    def train(replicas, job, **options):
        with monkeypatch.context() as patch:
            patch.setattr("service.training.commands.replicas_on", lambda *_: replicas)
            return trainer.train(job, **options)

    return train


@pytest.fixture
def penguins_job(penguins):
    return {
        "task": "classification",
        "model": {"type": "mlp", "hidden": [16]},
        "data": {"train": penguins, "target": "species"},
        "train": {"steps": 30},
    }


@pytest.fixture
def tiny(tmp_path):
    return lambda family: {"name": write_checkpoint(tmp_path / family, family).as_uri()}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installed as pip would, from the entry points in its own pyproject.toml."""
    folder = Path(__file__).parents[2] / "examples" / "quantile_plugin"
    groups = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    info = tmp_path / "site" / "trainop_quantiles-0.1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: trainop-quantiles\n")
    lines = [f"[{group}]\n{name} = {to}" for group in groups for name, to in groups[group].items()]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(folder)


@pytest.fixture
def picture_job(tmp_path):
    """A tiny model of that name, on a zip of these files."""

    def job(name="resnet", files=None, **data):
        folder = write_vision_model(tmp_path / name, name)
        archive = write_zip(tmp_path / "photos.zip", files or photos())
        return {
            "task": "classification",
            "model": {"type": "pretrained", "name": folder.as_uri()},
            "data": {"train": archive, "validation_fraction": 0, **data},
            "schedule": {"learning_rate": 0.02},
            "train": {"steps": 3, "batch_size": 4},
        }

    return job


@pytest.fixture
def chat_job(tmp_path):
    """A tiny decoder of that name, whose config has `settings`, on a few chats."""

    def job(name="llama", chats=CHATS, lora=None, **settings):
        folder = write_decoder(tmp_path / name, name, **settings)
        rows = write_chats(tmp_path / "chats.jsonl", chats)
        return {
            "task": "language_modeling",
            "model": {"type": "pretrained", "name": folder.as_uri(), "lora": lora},
            "data": {"train": rows, "validation_fraction": 0, "max_length": 200},
            "schedule": {"learning_rate": 0.02},
            "train": {"steps": 3, "batch_size": 4},
        }

    return job
