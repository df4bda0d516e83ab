import base64
import io
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from pydantic import JsonValue

from service.data.examples import Arrays, Indices
from service.data.framing import PixelScale
from service.data.new_rows import NewRows
from service.inputs.image.augmentation import augmented
from service.inputs.image.codec import PIXELS, ImageInputs
from service.inputs.image.decoding import Decoder, Pixels, decode
from service.inputs.image.scales import scale_for, scaled
from service.inputs.input import (
    DEFAULT_SIGNATURE,
    Batch,
    Feed,
    KerasInputs,
    OwnModelInput,
    Sample,
    Signature,
    TransformersCall,
)
from service.inputs.keras_inputs import as_declared, declared_inputs
from service.specs.faults import refuse

THUMBNAIL_SIDE = 112


class ImageInput(OwnModelInput):
    Preprocessing = ImageInputs
    preprocessing: ImageInputs
    is_standardised = False
    has_long_steps = True
    example_rows = 16

    def __init__(self, preprocessing: ImageInputs) -> None:
        super().__init__(preprocessing)
        self.framing, self.column = preprocessing.framing, preprocessing.column
        self.shape = (self.framing.height, self.framing.width, 3)
        self.column_kinds = {self.column: "image"}

    @property
    def scale(self) -> PixelScale:
        assert self.preprocessing.scale
        return self.preprocessing.scale

    def values(self, batch: Batch) -> tf.Tensor:
        return scaled(batch[PIXELS], self.scale)

    def row_specs(self) -> dict[str, tf.TensorSpec]:
        return {self.column: tf.TensorSpec(self.shape, tf.float32)}

    def feed(self, model: keras.Model) -> Feed:
        if self.preprocessing.scale is None:
            scale, how = scale_for(model)
            self.preprocessing = replace(self.preprocessing, scale=scale)
            self.warnings.append(f"The model gets its pixels {how}. data.pixels can change that.")
        prepare = self._for(model)
        return lambda batch: prepare(batch[PIXELS])

    def _for(self, model: keras.Model | None) -> Callable[[Any], Any]:
        if not (declared := declared_inputs(model)):
            return partial(scaled, scale=self.scale)
        shapes = [list(each.shape[1:]) for each in declared]
        channels = 1 if shapes[0][-1:] == [1] else 3
        wanted = [*self.shape[:2], channels]
        if len(shapes) > 1 or not tf.TensorShape(shapes[0]).is_compatible_with(wanted):
            problem = f"should take pictures of shape {wanted}, and takes {str(shapes)[1:-1]}"
            raise refuse("model", f"{problem}; data.image_size sets their side")
        if "int" in declared[0].dtype and self.scale.name != "raw":
            raise refuse("data.pixels", f"should be raw, as the model takes {declared[0].dtype}")
        return lambda pixels: as_declared(model, [scaled(pixels, self.scale, channels)])

    def keras_inputs(self, own_model: keras.Model | None) -> KerasInputs:
        return KerasInputs(
            keras.Input(self.shape, name=PIXELS),
            self._for(own_model),
            lambda sample: tf.constant(sample.batch[PIXELS], tf.float32),
            {PIXELS: {"dtype": "float32", "shape": list(self.shape)}},
            ["It takes upright RGB pictures, stretched to that shape, with values from 0 to 255."],
        )

    def signatures(self, own_model: keras.Layer | None) -> dict[str, Signature]:
        def to_batch(given: Batch) -> Batch:
            each, spec = partial(decode, self.framing), tf.TensorSpec(self.shape, tf.uint8)
            return {PIXELS: tf.map_fn(each, given["image"], fn_output_signature=spec)}

        encoded = {"image": tf.TensorSpec([None], tf.string)}
        return {
            DEFAULT_SIGNATURE: Signature(encoded, to_batch, {"image": self.column}),
            PIXELS: Signature({PIXELS: tf.TensorSpec([None, *self.shape], tf.uint8)}, dict),
        }

    def add_to_export(
        self, folder: Path, model_files: Callable[[], Mapping[str, bytes]]
    ) -> dict[str, Any]:
        return {"image": asdict(self.framing)}

    def transformers_call(self) -> TransformersCall:
        note = (
            "Give the processor upright RGB pictures, as `transformers.image_utils.load_image` "
            "does. Trainop also lays a transparent picture on white, and leaves one that already "
            "has the model's size uncropped."
        )
        return TransformersCall("processor", "pictures", note)

    def encode(self, rows: NewRows) -> Arrays:
        decoded = self._decoder(rows.cells[self.column].field("bytes").to_pylist())
        for fault in {each for each in decoded if isinstance(each, str)}:
            has_it = [isinstance(each, str) and each == fault for each in decoded]
            advice = "; in JSON or CSV, give a picture in base64" * fault.startswith("is not")
            rows.refuse(has_it, self.column, fault + advice)
        blank = np.zeros(self.shape, np.uint8)
        return {PIXELS: np.stack([blank if isinstance(at, str) else at for at in decoded])}

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.framing)

    def augmented(self, batch: Arrays, seed: int, steps: Indices, rows: Indices) -> Arrays:
        if not (kinds := self.preprocessing.augment):
            return batch
        return batch | {PIXELS: augmented(batch[PIXELS], kinds, seed, steps, rows)}

    def made_up_rows(self) -> Sample:
        pixels = np.random.default_rng(0).integers(256, size=self.shape, dtype=np.uint8)
        return Sample(
            {PIXELS: pixels[None]}, {self.column: [_saved(Image.fromarray(pixels), "PNG")]}
        )

    def show(self, batch: Arrays) -> list[dict[str, JsonValue]]:
        return [{self.column: f"{self.shape[1]} by {self.shape[0]} pixels"} for _ in batch[PIXELS]]

    def thumbnails(self, batch: Arrays) -> list[str | None]:
        return [_thumbnail(each) for each in batch[PIXELS]]


def _thumbnail(pixels: Pixels) -> str:
    (picture := Image.fromarray(pixels)).thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return "data:image/jpeg;base64," + base64.b64encode(_saved(picture, "JPEG")).decode()


def _saved(picture: Image.Image, format: str) -> bytes:
    picture.save(file := io.BytesIO(), format)
    return file.getvalue()
