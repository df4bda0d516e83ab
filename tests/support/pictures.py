"""Small pictures, archives of them, and tiny models for them with random weights."""

import io
import json
import zipfile

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

SIZE = 16
COLOURS = {"blue": (30, 40, 220), "green": (40, 200, 50), "red": (220, 30, 40)}
_RESNET = {"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [8, 12], "depths": [2, 1]}
_VIT = {"model_type": "vit", "image_size": SIZE, "patch_size": 4, "hidden_size": 8}
_VIT |= {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 12}
VISION_MODELS = {
    "resnet": _RESNET,
    "basic": _RESNET | {"layer_type": "basic", "downsample_in_first_stage": True},
    "early": _RESNET | {"downsample_in_bottleneck": True},
    "vit": _VIT,
}


def encoded(picture, format="PNG", **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def noise(seed, height=SIZE, width=SIZE, around=128):
    values = np.random.RandomState(seed).randint(-30, 30, (height, width, 3)) + around
    return values.astype(np.uint8)


def photos(each=6, start=0):
    """By path. A class is the colour of its pictures."""
    return {
        f"{name}/{n}.jpg": encoded(noise(n, 20 + n % 7, 24, colour), "JPEG")
        for name, colour in COLOURS.items()
        for n in range(start, start + each)
    }


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_vision_model(folder, name, **settings):
    """Writes the same files every time. Its head is for `COLOURS`."""
    folder.mkdir(parents=True, exist_ok=True)
    config = VISION_MODELS[name] | {"id2label": dict(enumerate(COLOURS))}
    (folder / "config.json").write_text(json.dumps(config | settings))
    kind = "ViT" if name == "vit" else "ConvNext"
    processor = {"image_processor_type": f"{kind}ImageProcessor", "size": SIZE}
    processor |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    random, tensors = np.random.RandomState(0), {}
    for key, shape in (_vit_shapes if name == "vit" else _resnet_shapes)(config):
        is_scale = "norm" in key and key.endswith(("weight", "var"))
        values = random.uniform(0.5, 1.5, shape) if is_scale else random.normal(0, 0.2, shape)
        tensors[key] = values.astype(np.float32)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def _dense(key, outputs, *inputs):
    return [(f"{key}.weight", (outputs, *inputs)), (f"{key}.bias", (outputs,))]


def _resnet_shapes(config):
    def unit(key, inputs, outputs, side):
        yield f"resnet.{key}.convolution.weight", (outputs, inputs, side, side)
        for part in ("weight", "bias", "running_mean", "running_var"):
            yield f"resnet.{key}.normalization.{part}", (outputs,)

    yield from unit("embedder.embedder", 3, 4, 7)
    for block, inputs, outputs in (
        ("0.layers.0", 4, 8),
        ("0.layers.1", 8, 8),
        ("1.layers.0", 8, 12),
    ):
        inner = outputs // 4
        units = [(inputs, inner, 1), (inner, inner, 3), (inner, outputs, 1)]
        if config.get("layer_type") == "basic":
            units = [(inputs, outputs, 3), (outputs, outputs, 3)]
        for place, sizes in enumerate(units):
            yield from unit(f"encoder.stages.{block}.layer.{place}", *sizes)
        if inputs != outputs:
            yield from unit(f"encoder.stages.{block}.shortcut", inputs, outputs, 1)
    yield from _dense("classifier.1", 3, 12)


def _vit_shapes(config):
    yield "vit.embeddings.cls_token", (1, 1, 8)
    yield "vit.embeddings.position_embeddings", (1, 17, 8)
    yield from _dense("vit.embeddings.patch_embeddings.projection", 8, 3, 4, 4)
    square = [f"attention.attention.{each}" for each in ("query", "key", "value")]
    parts = dict.fromkeys([*square, "attention.output.dense"], (8, 8))
    parts |= {"intermediate.dense": (12, 8), "output.dense": (8, 12)}
    parts |= dict.fromkeys(["layernorm_before", "layernorm_after"], (8,))
    for block in range(2):
        for part, shape in parts.items():
            yield from _dense(f"vit.encoder.layer.{block}.{part}", *shape)
    yield from _dense("vit.layernorm", 8)
    yield from _dense("classifier", 3, 8)
