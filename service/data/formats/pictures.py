"""A column of encoded pictures."""

import binascii
import io
import re
import struct
import warnings

import pyarrow as pa
from PIL import Image

PICTURE = pa.struct([("bytes", pa.large_binary()), ("path", pa.string())])
MAX_PIXELS = 120_000_000
MAX_SIDE = 30_000

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
_START = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|GIF8[79]a|BM....\0{4}", re.DOTALL)
_TOO_LARGE = f"has more than {MAX_PIXELS:,} pixels, or more than {MAX_SIDE:,} on a side"

# Ours is the limit.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def is_pictures(cells: pa.Array) -> bool:
    return bool(cells.type == PICTURE)


def holds_pictures(cells: pa.Array) -> bool:
    """As bytes, or as Hugging Face's datasets saves them."""
    contents = _contents(cells)
    return contents is not None and any(_START.match(each or b"") for each in contents.to_pylist())


def may_hold_pictures(type_: pa.DataType) -> bool:
    return _contents(pa.nulls(0, type_)) is not None


def as_pictures(cells: pa.Array) -> pa.Array:
    """Text is taken as base64, which may be a data URL. Any other cell holds no bytes."""
    if is_pictures(cells):
        return cells
    contents, paths = _contents(cells), pa.nulls(len(cells), pa.string())
    if contents is None:
        contents = pa.array(map(_from_base64, cells.to_pylist()), pa.large_binary())
    elif pa.types.is_struct(cells.type) and "path" in cells.type.names:
        paths = cells.flatten()[cells.type.names.index("path")].cast(pa.string())
    return pa.StructArray.from_arrays([contents.cast(pa.large_binary()), paths], type=PICTURE)


def header_fault(content: bytes | None) -> str | None:
    """What can be told without decoding it."""
    if not content:
        return "is missing" if content is None else "is empty"
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as picture:
            width, height = picture.size
    except Image.DecompressionBombError:
        return _TOO_LARGE
    except (OSError, ValueError, SyntaxError, struct.error):
        return "is damaged" if _START.match(content) else "is not JPEG, PNG, WebP, GIF or BMP"
    # TensorFlow ignores a palette, and takes an unused fourth byte for transparency.
    if content.startswith(b"BM") and content[28:29] != b"\x18":
        return "is a BMP of other than 24 bits"
    return _TOO_LARGE if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE else None


def first_too_large(cells: pa.Array) -> tuple[int, str] | None:
    """Its row, and why."""
    faults = enumerate(map(header_fault, cells.field("bytes").to_pylist()))
    return next(((row, _TOO_LARGE) for row, fault in faults if fault == _TOO_LARGE), None)


def _contents(cells: pa.Array) -> pa.Array | None:
    if pa.types.is_struct(cells.type) and "bytes" in cells.type.names:
        cells = cells.flatten()[cells.type.names.index("bytes")]
    return cells if cells.type in (pa.binary(), pa.large_binary()) else None


def _from_base64(cell: object) -> bytes | None:
    if cell is None:
        return None
    try:
        text = re.sub(r"^data:[^,]*,|\s", "", str(cell)).replace("-", "+").replace("_", "/")
        return binascii.a2b_base64(text + "=" * (-len(text) % 4), strict_mode=True)
    except ValueError:
        return str(cell).encode(errors="replace")
