"""A job that starts from another keeps what that one's weights mean."""

import json
import shutil

import numpy as np
import pytest

from service.inputs.spec import InputSpec
from service.training.checkpoints.inheritance import inheritance_of
from service.training.model.build import fresh_builder
from tests.support.tables import write_table
from tests.support.tiny_checkpoints import write_checkpoint
from tests.support.trainer import Trainer, merged, predict

ASKED = {"size": [5.0, 50.0, 95.0, np.nan], "city": ["Oslo", "Rome", "Bern", "Oslo"]}


def month(folder, name, low, high, cities, labels, **more):
    draw = np.random.default_rng(0)
    size, city = draw.uniform(low, high, 200).round(2), draw.choice(cities, 200)
    places = np.minimum(((size - low) / (high - low) * len(labels)).astype(int), len(labels) - 1)
    columns = {"size": size, "city": city, "y": np.array(labels)[places], "price": size * 3}
    return write_table(folder / name, **columns | more)


def job_on(table, task="classification", **changes):
    target, other = ("y", "price") if task == "classification" else ("price", "y")
    job = {
        "task": task,
        "model": {"type": "mlp", "hidden": [8]},
        "data": {"train": table, "target": target, "exclude": other},
        "schedule": {"learning_rate": 0.03},
        "train": {"steps": 100},
        "evaluation": {"every_steps": 100},
    }
    return merged(job, **changes)


def child_on(table, task="classification", init=(), **changes):
    still = job_on(table, task, schedule={"learning_rate": 1e-9}, train={"steps": 1})
    return merged(still, init={"job": "parent", **dict(init)}, **changes)


@pytest.fixture(scope="module")
def january(tmp_path_factory):
    return month(
        tmp_path_factory.mktemp("january"),
        "january.csv",
        0,
        100,
        ["Oslo", "Rome"],
        ["small", "large"],
    )


@pytest.fixture(scope="module")
def parent(january):
    return Trainer(january.parent).train(job_on(january), export=True)


@pytest.fixture
def february(tmp_path):
    """A narrower range, a category and a label that sort first, a gap, and a further column."""
    table = month(
        tmp_path,
        "february.csv",
        60,
        70,
        ["Bern", "Oslo", "Rome"],
        ["huge", "small", "large"],
        extra=[1, 2] * 100,
    )
    header, first, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *["," + first.partition(",")[2]] * 3, *rows]))
    return table


def test_a_child_at_a_rate_near_zero_predicts_as_its_parent(trainer, parent, february):
    child = trainer.train(child_on(february), init_checkpoint=parent.kept[100].folder, export=True)
    before, after = predict(parent, **ASKED), predict(child, **ASKED)
    assert child.served()[1]["labels"] == ["large", "small", "huge"]
    assert after["label"].tolist() == before["label"].tolist()
    np.testing.assert_allclose(after["probabilities"][:, :2], before["probabilities"], atol=2e-4)
    warnings = "\n".join(child.planned.warnings)
    assert (
        '"size" has drifted' in warnings and "added: Bern" in warnings and "added: huge" in warnings
    )
    assert (child.initial.step, child.initial.metrics["eval/loss"]) == (
        0,
        pytest.approx(child["eval/loss"][0]),
    )


def test_a_child_learns_what_is_new_and_can_keep_the_optimizers_state(trainer, parent, tmp_path):
    cities = ["Bern", "Oslo", "Rome", "Rome"] * 50
    table = month(
        tmp_path,
        "march.csv",
        0,
        100,
        cities,
        ["small"],
        city=cities,
        y=["other" if city == "Bern" else "small" for city in cities],
    )
    job = job_on(table, init={"job": "parent", "restore": "all"}, train={"steps": 300})
    child = trainer.train(job, init_checkpoint=parent.kept[100].folder)
    assert child.initial.step == 100 and child.initial.metrics["eval/accuracy"] < 0.7
    assert child.best.value == 1


def test_the_same_data_gives_no_warning_and_the_parents_score(trainer, parent, january):
    child = trainer.train(child_on(january), init_checkpoint=parent.kept[100].folder)
    assert child.planned.warnings == parent.planned.warnings
    assert child.initial.metrics.items() <= parent.kept[100].metrics.items()


def test_a_regression_keeps_its_targets_scale_unless_it_is_refitted(trainer, january, february):
    parent = trainer.train(job_on(january, "regression"), export=True)
    folder = parent.kept[100].folder
    narrow = month(february.parent, "narrow.csv", 60, 70, ["Oslo", "Rome"], ["small"])
    kept = trainer.train(child_on(narrow, "regression"), init_checkpoint=folder, export=True)
    np.testing.assert_allclose(
        *(predict(run, **ASKED)["value"] for run in (kept, parent)), rtol=1e-5
    )
    assert any('"price" has drifted' in each for each in kept.planned.warnings)
    matched = trainer.train(child_on(narrow, "regression", {"match": "."}), init_checkpoint=folder)
    assert matched.best == kept.best
    refitted = trainer.plan(
        child_on(narrow, "regression", {"preprocessing": "refit"}), init_checkpoint=folder
    )
    assert any("another scaling" in each for each in refitted.warnings)
    assert max(abs(each.inputs["size"]) for each in refitted.data.examples) > 1


def test_columns_are_matched_by_name_and_keep_their_types(trainer, tmp_path):
    columns = {
        "zip": ["01000", "75001"] * 20,
        "size": [1.5, 2.5] * 20,
        "y": ["0", "1"] * 20,
        "price": [1] * 40,
    }
    folder = trainer.train(job_on(write_table(tmp_path / "a.csv", **columns))).kept[100].folder
    later = write_table(
        tmp_path / "b.parquet", y=[1.0] * 40, Size=[2.5] * 40, price=[1] * 40, zip=[75001] * 40
    )
    child = trainer.train(child_on(later), init_checkpoint=folder)
    assert child.planned.data.examples[0].inputs == {"zip": "75001", "Size": 1}
    assert child.best.value == 1


def test_a_column_that_is_gone_is_refused(trainer, parent, january):
    job = child_on(january, data={"exclude": ["price", "city"]})
    faults = trainer.faults(job, init_checkpoint=parent.kept[100].folder)
    assert 'init.job read the category "city"' in faults["init.preprocessing"]


def test_a_new_head_has_its_own_labels(trainer, parent, tmp_path):
    table = month(tmp_path, "other.csv", 0, 100, ["Oslo"], ["small", "b", "c"])
    job = child_on(table, init={"match": "^layer_"})
    plan = trainer.plan(job, init_checkpoint=parent.kept[100].folder)
    assert [each.label for each in plan.data.labels] == ["b", "c", "small"]


def test_a_checkpoint_of_format_1_keeps_what_it_has(trainer, parent, february, tmp_path):
    folder = shutil.copytree(parent.kept[100].folder, tmp_path / "old")
    (folder / "preprocessing.json").unlink()
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["sha256"]["preprocessing.json"]
    manifest["setting"] = manifest.pop("data")
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))

    narrow = month(tmp_path, "narrow.csv", 60, 70, ["Oslo", "Rome"], ["huge", "large"])
    child = trainer.train(child_on(narrow), init_checkpoint=folder, export=True)
    before, after = (predict(run, **ASKED)["probabilities"] for run in (parent, child))
    np.testing.assert_allclose(after[:, :2], before, atol=2e-4)
    faults = trainer.faults(child_on(february), init_checkpoint=folder)
    assert '"city" has other values than it had. Version 0.1.0' in faults["init.preprocessing"]


def test_a_head_that_is_matched_keeps_its_labels_in_any_case(trainer, parent, tmp_path):
    table = month(tmp_path, "other.csv", 0, 100, ["Oslo"], ["Small", "zz"])
    plan = trainer.plan(
        child_on(table, init={"match": "kernel|bias"}), init_checkpoint=parent.kept[100].folder
    )
    assert [(each.label, each.count > 0) for each in plan.data.labels] == [
        ("large", False),
        ("small", True),
        ("zz", True),
    ]


def test_a_child_says_that_it_drops_its_parents_weights(trainer, january):
    job = job_on(january, data={"weight": "price", "exclude": None}, train={"steps": 1})
    plan = trainer.plan(child_on(january), init_checkpoint=trainer.train(job).kept[1].folder)
    assert 'init.job weighed its rows by "price"; to do so too, set data.weight.' in plan.warnings


def test_a_plan_of_a_large_file_refuses_a_job_that_ends_where_it_starts(
    trainer, parent, tmp_path, monkeypatch
):
    monkeypatch.setattr(InputSpec, "quick_bytes", 100)
    table = month(tmp_path, "large.csv", 0, 90, ["Oslo", "Rome"], ["small", "large"])
    job = job_on(table, init={"job": "parent", "restore": "all"}, average={"decay": 0.9})
    faults = trainer.faults(job, init_checkpoint=parent.kept[100].folder)
    assert "goes on from step 100" in faults["train.steps"]


@pytest.mark.parametrize("preprocessing", ["keep", "refit"])
def test_a_damaged_parent_is_refused(trainer, parent, january, tmp_path, preprocessing):
    folder = shutil.copytree(parent.kept[100].folder, tmp_path / "damaged")
    (folder / "state.safetensors").write_bytes(b"")
    job = child_on(january, init={"preprocessing": preprocessing})
    assert "is damaged" in trainer.faults(job, init_checkpoint=folder)["init.checkpoint"]


@pytest.fixture(scope="module")
def text_parent(tmp_path_factory):
    """Its job and its checkpoint. The pretrained head is for other labels."""
    folder = tmp_path_factory.mktemp("texts")
    model = write_checkpoint(folder / "bert", "bert", "classification")
    table = write_table(folder / "texts.csv", text=["good", "bad"] * 2, y=["yes", "no"] * 2)
    job = {
        "task": "classification",
        "model": {"type": "pretrained", "name": model.as_uri()},
        "data": {"train": table, "text": "text", "target": "y", "validation_fraction": 0},
        "train": {"steps": 1},
    }
    return job, Trainer(folder).train(job).kept[1].folder


@pytest.mark.parametrize(("match", "is_new"), [([], False), (["^head"], False), (["^layer"], True)])
def test_a_child_hears_of_a_new_head_only_if_it_gets_one(trainer, text_parent, match, is_new):
    job, folder = text_parent
    plan = trainer.plan(job | {"init": {"job": "parent", "match": match}}, init_checkpoint=folder)
    assert any("a new head" in each for each in plan.warnings) == is_new


@pytest.mark.parametrize(
    ("match", "is_parents"), [([], True), (["^embeddings"], True), (["^head"], False)]
)
def test_the_tokenizer_goes_with_the_embeddings(trainer, text_parent, tmp_path, match, is_parents):
    job, folder = text_parent
    path = write_checkpoint(tmp_path / "other", "bert") / "tokenizer.json"
    other = json.loads(path.read_text())
    ids = other["model"]["vocab"]
    ids["good"], ids["bad"] = ids["bad"], ids["good"]
    path.write_text(json.dumps(other))
    job = merged(job, model={"name": path.parent.as_uri()}, init={"job": "parent", "match": match})
    inputs = trainer.inputs(job, init_checkpoint=folder)
    tokenizer = inheritance_of(inputs).tokenizer_for(fresh_builder(inputs, print).tokenizer)
    assert tokenizer.backend.token_to_id("good") == ids["bad" if is_parents else "good"]
