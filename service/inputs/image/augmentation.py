"""Random changes to training pictures, which follow from the seed, the step and the row."""

import math
from collections.abc import Collection

import numpy as np
from PIL import Image, ImageEnhance

from service.data.examples import Indices
from service.data.shuffling import keys_of
from service.inputs.image.decoding import Pixels
from service.specs.data import Augmentation

MIN_AREA = 0.5
MAX_ASPECT = 4 / 3
MAX_COLOR_CHANGE = 0.3
_ENHANCERS = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
_DRAWS = 5 + len(_ENHANCERS)


def augmented(
    pixels: Pixels, kinds: Collection[Augmentation], seed: int, steps: Indices, rows: Indices
) -> Pixels:
    draws = keys_of(seed, steps[:, None], rows[:, None], np.arange(_DRAWS)) / 2.0**64
    pairs = zip(pixels, draws.tolist(), strict=True)
    return np.stack([_changed(Image.fromarray(each), kinds, *drawn) for each, drawn in pairs])


def _changed(
    picture: Image.Image, kinds: Collection[Augmentation], flip: float, *draws: float
) -> Pixels:
    if "crop" in kinds:
        box = _box(picture.size, *draws[:4])
        picture = picture.resize(picture.size, Image.Resampling.BILINEAR, box)
    if "flip" in kinds and flip < 0.5:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if "color" in kinds:
        for enhancer, draw in zip(_ENHANCERS, draws[4:], strict=True):
            picture = enhancer(picture).enhance(1 + MAX_COLOR_CHANGE * (2 * draw - 1))
    return np.asarray(picture)


def _box(
    size: tuple[int, int], area: float, aspect: float, across: float, down: float
) -> tuple[float, float, float, float]:
    side, stretch = math.sqrt(MIN_AREA + (1 - MIN_AREA) * area), MAX_ASPECT ** (aspect - 0.5)
    spare_x, spare_y = size[0] * max(1 - side * stretch, 0), size[1] * max(1 - side / stretch, 0)
    right, bottom = size[0] - spare_x * (1 - across), size[1] - spare_y * (1 - down)
    return spare_x * across, spare_y * down, right, bottom
