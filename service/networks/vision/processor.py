"""A model's preprocessor_config.json: the size, the crop and the range of its pictures."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveFloat

from service.data.framing import Framing, Kernel, PixelScale, Processor, Triple
from service.data.hub import PROCESSOR_FILE
from service.networks.vision.model import read_settings
from service.specs.faults import InvalidSpec, refuse

# By Pillow's numbers.
_KERNELS: dict[int, Kernel] = {1: "lanczos3", 2: "triangle", 3: "keyscubic"}
_CROPPING = "ConvNext"
# From this size on, that processor stretches a picture and crops nothing.
_UNCROPPED_SIZE = 384

Side = Annotated[int, Field(ge=1, le=2048)]


class _Settings(BaseModel):
    size: Side | dict[Literal["height", "width", "shortest_edge"], Side] | None = None
    crop_pct: Annotated[float, Field(ge=0.1, le=1)] = 0.875
    resample: Literal[1, 2, 3] | None = None
    do_resize: Literal[True] = True
    do_center_crop: Literal[False] = False
    do_rescale: bool = True
    rescale_factor: PositiveFloat = 1 / 255
    do_normalize: bool = True
    image_mean: Triple = (0.5, 0.5, 0.5)
    image_std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.5, 0.5, 0.5)


def read_processor(files: Mapping[str, bytes], usual: str, size: int | None) -> Processor:
    written = _written(files)
    settings, crops = read_settings(_Settings, written, PROCESSOR_FILE), _crops(written, usual)
    own = settings.size or (_UNCROPPED_SIZE if crops else 224)
    own_size, *others = set(own.values()) if isinstance(own, dict) else {own}
    if others:
        raise _bad("has a size that is not square, which is not supported")
    size = size or own_size
    short_side = int(size / settings.crop_pct) if crops and size < _UNCROPPED_SIZE else None
    framing = Framing(size, size, short_side, _KERNELS[settings.resample or (3 if crops else 2)])
    factor = settings.rescale_factor if settings.do_rescale else 1
    mean, deviation = (
        (each[0] / factor, each[1] / factor, each[2] / factor)
        for each in (
            (settings.image_mean, settings.image_std)
            if settings.do_normalize
            else ((0, 0, 0), (1, 1, 1))
        )
    )
    return Processor(framing, PixelScale("the model's own", mean, deviation))


def for_export(files: Mapping[str, bytes], usual: str, framing: Framing) -> dict[str, Any]:
    written = _written(files)
    crops, size = _crops(written, usual), framing.height
    kept = {key: value for key, value in written.items() if key != "feature_extractor_type"}
    return kept | {
        "image_processor_type": f"{_CROPPING if crops else 'ViT'}ImageProcessor",
        "size": {"shortest_edge": size} if crops else {"height": size, "width": size},
        "resample": next(number for number, name in _KERNELS.items() if name == framing.kernel),
    }


def _written(files: Mapping[str, bytes]) -> dict[str, Any]:
    if PROCESSOR_FILE not in files:
        raise _bad("is missing, so the size and the range of its pictures are not known")
    try:
        return dict(json.loads(files[PROCESSOR_FILE]))
    except (TypeError, ValueError):
        raise _bad("should hold an object in JSON") from None


def _crops(written: dict[str, Any], usual: str) -> bool:
    name = str(
        written.get("image_processor_type") or written.get("feature_extractor_type") or usual
    )
    if not name.startswith((_CROPPING, "ViTImage", "ViTFeature")):
        raise _bad(f"is for {name[:80]}; supported are ConvNext's and ViT's processors")
    return name.startswith(_CROPPING)


def _bad(problem: str) -> InvalidSpec:
    return refuse("model.name", f"the model's {PROCESSOR_FILE} {problem}")
