"""How a model wants its pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Triple = tuple[float, float, float]
Kernel = Literal["triangle", "keyscubic", "lanczos3"]
DEFAULT_SIZE = 224


@dataclass(frozen=True)
class Framing:
    height: int
    width: int
    short_side: int | None = None
    """A picture is resized to it and its centre cut out. Without one it is stretched to fit."""
    kernel: Kernel = "triangle"


@dataclass(frozen=True)
class PixelScale:
    """A value from 0 to 255 becomes `(value - mean) / deviation`."""

    name: str
    mean: Triple
    deviation: Triple
    is_bgr: bool = False


@dataclass(frozen=True)
class Processor:
    framing: Framing
    scale: PixelScale | None = None
    """None where the model's layers are still to show it."""


FindProcessor = Callable[[int | None], Processor]
"""Takes `data.image_size`. Raises `InvalidSpec`."""
