"""Jobs on pictures, from the plan to the exports."""

import base64
import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from service import protocol
from service.data.files import Source
from service.inputs.image.augmentation import augmented
from service.networks.vision.convolution import by_products, convolved, moments
from service.networks.vision.families.resnet import _max_pool
from service.specs.faults import InvalidSpec
from service.training import loading
from tests.support.language_models import model_of
from tests.support.pictures import (
    VISION_MODELS,
    encoded,
    noise,
    photos,
    write_vision_model,
    write_zip,
)
from tests.support.tiny_checkpoints import write_checkpoint
from tests.support.trainer import merged

RECORDED = json.loads((Path(__file__).parents[1] / "cases" / "vision.json").read_text())
ALL_CHANGES = ["crop", "flip", "color"]


def logits(model, pixels):
    return model.network.forward({"pixels": tf.constant(pixels)}, False).numpy()


@pytest.mark.parametrize(("name", "size"), [*((name, 16) for name in VISION_MODELS), ("vit", 24)])
def test_each_family_gives_the_logits_of_transformers(trainer, picture_job, name, size):
    model, _ = model_of(trainer, picture_job(name, image_size=size))
    ours = logits(model, noise(0, size, size)[None])
    np.testing.assert_allclose(ours, RECORDED[f"{name} at {size}"], atol=1e-5)


def test_the_plan_shows_pictures_and_names_damaged_and_shared_ones(trainer, picture_job, tmp_path):
    held_out = write_zip(
        tmp_path / "v.zip", photos(1, start=9) | {"red/x.jpg": photos()["red/2.jpg"]}
    )
    job = picture_job(files=photos() | {"red/bad.jpg": b"<html>"}, validation=held_out)
    plan = trainer.plan(merged(job, data={"validation_fraction": None}))
    assert plan.data.rows == {"train": 18, "validation": 4} and len(plan.data.examples) == 16
    first = plan.data.examples[0]
    assert (first.path, first.target) == ("blue/0.jpg", "blue")
    assert first.picture.startswith("data:image/jpeg;base64,")
    damaged, shared = plan.warnings[:2]
    assert damaged.startswith('left out 1 picture of photos.zip: "red/bad.jpg" is not JPEG')
    assert "1 of 4 validation" in shared and '"red/x.jpg" is the same as "red/2.jpg"' in shared
    many = photos() | {f"red/bad{n}.png": b"" for n in range(3)}
    assert "3 of 21 pictures cannot be read" in trainer.plan(picture_job(files=many)).message


def test_a_model_and_its_data_must_suit_each_other(trainer, picture_job, tmp_path):
    def faults(**changes):
        return str(trainer.faults(merged(picture_job(), **changes)))

    (table := tmp_path / "t.csv").write_text("text,label\na,b\nc,d\n")
    texts = {"train": table, "text": "text", "target": "label"}
    bert = write_checkpoint(tmp_path / "bert", "bert").as_uri()
    assert "reads text" in faults(model={"name": bert})
    assert "reads pictures" in faults(data=texts)
    assert "data.augment" in faults(model={"name": bert}, data=texts | {"augment": ["flip"]})
    assert "this model cannot read" in faults(model={"type": "mlp"})
    assert "no dense layers" in faults(model={"lora": {}})
    assert "data.pixels" in faults(data={"pixels": "raw"})
    odd = write_vision_model(tmp_path / "odd", "resnet", hidden_act="gelu").as_uri()
    assert "sets hidden_act to gelu" in faults(model={"name": odd})
    assert "has no labels" in str(trainer.faults(picture_job(files={"a.png": encoded(noise(0))})))
    assert "multiple of" in str(trainer.faults(picture_job("vit", image_size=18)))


def test_augmentation_follows_from_the_seed_the_step_and_the_row():
    def changed(seed, steps, rows, kinds=ALL_CHANGES):
        pixels = np.stack([noise(0)] * len(rows))
        return augmented(pixels, kinds, seed, np.array(steps), np.array(rows))

    one, other_step, other_row = changed(0, [1, 2, 1], [5, 5, 6])
    assert np.array_equal(one, changed(0, [1], [5])[0])
    assert not any(np.array_equal(one, at) for at in (other_step, other_row, *changed(1, [1], [5])))
    flipped = [
        np.array_equal(at, noise(0)[:, ::-1]) for at in changed(0, [1] * 200, range(200), ["flip"])
    ]
    assert 80 < sum(flipped) < 120


def test_a_job_with_augmentation_resumes_to_the_same_bytes(trainer, picture_job):
    job = merged(
        picture_job(augment=ALL_CHANGES), train={"steps": 8}, checkpoint={"every_steps": 3}
    )
    whole = trainer.train(job)
    resumed = trainer.train(job, resume=trainer.train(job, stop_at=3))
    assert all(np.array_equal(at, resumed.weights()[name]) for name, at in whole.weights().items())
    assert whole["loss"][0] != trainer.train(merged(job, data={"augment": []}))["loss"][0]


@pytest.mark.parametrize("side", [7, 8])
def test_the_stems_pooling_has_tensorflows_gradient(side):
    values = tf.random.stateless_normal([2, side, side, 3], [0, 0])
    with tf.GradientTape() as tape:
        tape.watch(values)
        pooled, gradient = _max_pool(values)
    np.testing.assert_allclose(gradient(pooled), tape.gradient(pooled, values, pooled), rtol=1e-6)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("side", [1, 3])
def test_a_convolution_by_products_has_the_same_values_and_gradients(side, stride):
    inputs = [
        tf.random.stateless_normal(shape, [0, 0]) for shape in ([2, 5, 4, 3], [side, side, 3, 6])
    ]

    def results(convolve):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = convolve(*inputs, stride)
        return outputs, *tape.gradient(outputs, inputs, tf.sin(outputs))

    traced = tf.function(lambda: results(by_products), autograph=False)
    for ours, plain in zip(traced(), results(convolved), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-5)


def test_batch_norms_moments_have_their_true_gradient():
    rows, upstream = (tf.random.stateless_normal([n, 3], [n, 0]) + 2 for n in (7, 2))
    with tf.GradientTape() as tape:
        tape.watch(rows)
        both, gradient = moments(rows)
    np.testing.assert_allclose(both, [np.mean(rows, 0), np.var(rows, 0)], rtol=1e-5)
    np.testing.assert_allclose(gradient(upstream), tape.gradient(both, rows, upstream), atol=1e-5)


def test_frozen_blocks_keep_their_statistics_until_they_thaw(trainer, picture_job):
    job = merged(picture_job(), freeze={"embeddings": True, "layers": 2})
    start = {name: at.numpy() for name, at in model_of(trainer, job)[0].tensors.items()}

    def changed(run):
        names = (name for name, at in run.weights().items() if not np.array_equal(at, start[name]))
        return {name.partition("/")[0] for name in names if "moving_" in name}

    assert changed(trainer.train(job)) == {"layer_2"}
    thawing = merged(job, freeze={"until_step": 2, "thaw_every_steps": 5})
    thawing["optimizer"] = {"type": "adamw", "layer_decay": 0.5}
    assert changed(trainer.train(thawing)) == {"layer_1", "layer_2"}


@pytest.mark.parametrize("name", ["resnet", "vit"])
def test_training_predictions_and_exports_see_one_picture(trainer, picture_job, tmp_path, name):
    job = merged(
        picture_job(name, validation_fraction=0.3), model={"lora": {} if name == "vit" else None}
    )
    run, files = trainer.train(job, export=True), photos(1)
    predictor = trainer.predictor(run, job)
    rows = [{"image": base64.b64encode(each).decode()} for each in files.values()]
    live = [list(each["probabilities"].values()) for each in predictor.predict(rows)]
    served = run.served()[0]["serving_default"](image=tf.constant(list(files.values())))
    np.testing.assert_allclose(served["probabilities"], live, atol=1e-5)
    path = write_zip(tmp_path / "new.zip", files | {"red/bad.jpg": b"x"})
    (scored,) = predictor.score_file(Source("new.zip", path, ""), ["image"])
    assert scored.rows.kept["image"].to_pylist() == [*files, "red/bad.jpg"]
    assert scored.has_target.tolist() == [True] * 3 + [False]
    np.testing.assert_allclose(tf.nn.softmax(scored.outputs[:3]), live, atol=1e-5)
    with pytest.raises(InvalidSpec, match="in base64"):
        predictor.predict([{"image": "photos/a.jpg"}])
    worst = run.outcome.reports[0].worst[0]
    assert worst.inputs["image"] == worst.place in photos() and worst.picture
    for format in ["transformers", "peft"][: 1 + (name == "vit")]:
        export = trainer.export(run, trainer.inputs(job), format=format).export
        assert "preprocessor_config.json" in zipfile.ZipFile(export.path).namelist()


@pytest.mark.parametrize(("task", "target"), [("regression", "number"), ("multilabel", "tags")])
def test_a_table_in_the_archive_gives_other_targets(trainer, picture_job, task, target):
    lines = (f'{path},{at}.5,"{path[0]},{at % 2}x"' for at, path in enumerate(photos()))
    files = photos() | {"labels.csv": "\n".join(["file,number,tags", *lines])}
    job = picture_job(files=files, target=target) | {"task": task}
    run = trainer.train(job, export=True)
    assert run.served()[1]["task"] == task
    new = write_zip(
        trainer.folder / "new.zip", {f"{at}/a.jpg": files["red/0.jpg"] for at in ("test", "train")}
    )
    (scored,) = trainer.predictor(run, job).score_file(
        Source("", new, "", keeps_bad_rows=True), ["file"]
    )
    assert scored.rows.kept["file"].to_pylist() == ["test/a.jpg", "train/a.jpg"]
    assert not scored.rows.errors


def test_a_bad_step_shows_its_pictures(trainer, picture_job):
    run = trainer.train(merged(picture_job(), guard={"reject_norm": 1e-9}), ends="diverged")
    data = run.events_of("bad_step")[0].data
    assert [each["path"] for each in data["pictures"]] == [at["path"] for at in data["rows"][:4]]


@pytest.mark.parametrize(
    ("first", "channels", "chosen", "expected"),
    [
        (lambda: keras.layers.Rescaling(0.5), 3, None, [127.5, 0, 25.5]),
        (lambda: keras.layers.Rescaling(2, -1), 3, None, [1, -1, -0.6]),
        (lambda: keras.layers.Normalization(mean=0.5, variance=0.25), 3, None, [1, -1, -0.6]),
        (lambda: keras.layers.RandomBrightness(0.2), 3, None, [255, 0, 51]),
        (keras.layers.Identity, 3, None, [1, 0, 0.2]),
        (keras.layers.Identity, 3, "signed", [1, -1, -0.6]),
        (keras.layers.Identity, 1, None, [0.3218]),
        (
            lambda: keras.layers.Identity(name="conv2_block1_out"),
            3,
            None,
            [-52.939, -116.779, 131.32],
        ),
    ],
)
def test_a_keras_model_gets_the_pixels_that_it_expects(
    trainer, picture_job, tmp_path, first, channels, chosen, expected
):
    layers = [first(), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)]
    keras.Sequential([keras.Input([6, 8, channels]), *layers]).save(file := tmp_path / "m.keras")
    job = picture_job(pixels=chosen) | {"model": {"type": "keras", "file": file}}
    model, _ = model_of(trainer, job)
    kernel, pixels = layers[-1].get_weights()[0], np.tile(np.uint8([255, 0, 51]), (1, 6, 8, 1))
    np.testing.assert_allclose(logits(model, pixels)[0], expected @ kernel, rtol=1e-4, atol=1e-4)
    assert len(model.input.warnings) == (not chosen)
    if chosen:
        run = trainer.train(job, export=True)
        assert trainer.export(run, trainer.inputs(job), format="keras").kind == "finished"
        assert "data.image_size" in trainer.faults(merged(job, data={"image_size": 16}))


def test_an_export_is_not_loaded_again_without_room_for_it(trainer, picture_job, monkeypatch):
    model, *_ = loading.build_from_files(protocol.Plan(inputs=trainer.inputs(picture_job())), print)
    monkeypatch.setattr("service.networks.transformer.size.usable_memory", lambda: 1000)
    assert model.builder.load_pretrained(trainer.folder, model.input, model.task.head) is None
