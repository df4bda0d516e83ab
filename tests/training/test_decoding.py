"""Our pixels beside Pillow's."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from service.data.framing import Framing
from service.inputs.image.decoding import Decoder
from tests.support.pictures import encoded, noise

ROWS, COLUMNS = np.mgrid[:24, :32]
PLAIN = np.stack([ROWS * 10, COLUMNS * 8, 250 - ROWS * 3 - COLUMNS * 4], -1).astype(np.uint8)
PICTURE, GREY = Image.fromarray(PLAIN), PLAIN[..., 0]
CLEAR = Image.fromarray(np.dstack([PLAIN, (COLUMNS * 8).astype(np.uint8)]))
WHOLE = Decoder(Framing(24, 32))


def apart(ours, theirs):
    assert not isinstance(ours, str), ours
    return np.abs(ours.astype(int) - np.asarray(theirs)).max()


def by_pillow(content):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


KINDS = {
    "jpeg": encoded(PICTURE, "JPEG"),
    "progressive": encoded(PICTURE, "JPEG", progressive=True),
    "grey jpeg": encoded(GREY, "JPEG"),
    "cmyk": encoded(PICTURE.convert("CMYK"), "JPEG"),
    "png": encoded(PICTURE),
    "grey png": encoded(GREY),
    "bits": encoded(PICTURE.convert("1")),
    "clear png": encoded(CLEAR),
    "clear grey": encoded(CLEAR.convert("LA")),
    "palette": encoded(PICTURE.quantize(16)),
    "clear palette": encoded(PICTURE.quantize(16), transparency=3),
    "deep palette": encoded(PICTURE.quantize(200)),
    "webp": encoded(PICTURE, "WEBP"),
    "clear webp": encoded(CLEAR, "WEBP", lossless=True),
    "animated": encoded(PICTURE, "WEBP", save_all=True, append_images=[CLEAR], lossless=True),
    "gif": encoded(PICTURE, "GIF"),
    "bmp": encoded(PICTURE, "BMP"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_picture_has_pillows_pixels(kind):
    assert apart(*WHOLE([KINDS[kind]]), by_pillow(KINDS[kind])) <= 1


def test_sixteen_bits_keep_their_brightness():
    assert apart(*WHOLE([encoded(GREY.astype(np.uint16) * 257)]), GREY[..., None]) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("endian", "<>")
def test_exif_turns_a_picture(format, endian):
    for orientation in range(1, 9):
        (exif := Image.Exif()).update({0x10F: "a maker", 0x112: orientation})
        exif.endian = endian
        stored = PICTURE.transpose(Image.Transpose.TRANSPOSE) if orientation > 4 else PICTURE
        content = encoded(stored, format, exif=exif.tobytes())
        assert apart(*WHOLE([content]), by_pillow(content)) <= 1, orientation


def test_resizing_and_cropping_are_pillows():
    content = encoded(PICTURE)
    assert apart(*Decoder(Framing(10, 12))([content]), PICTURE.resize((12, 10), 2)) <= 1
    cropped = PICTURE.resize((24, 18), 3).crop((4, 1, 20, 17))
    assert apart(*Decoder(Framing(16, 16, 18, "keyscubic"))([content]), cropped) <= 1


def test_resizing_rounds_as_pillow_does():
    """Rounding only once changes a seventh of the values, and that can change a near tie."""
    picture = Image.fromarray(noise(0, 90, 120))
    (ours,) = Decoder(Framing(32, 32, kernel="keyscubic"))([encoded(picture)])
    assert (ours != np.asarray(picture.resize((32, 32), 3))).mean() < 0.01


def test_a_bmp_that_would_be_misread_is_refused():
    others = [encoded(PICTURE.convert(mode), "BMP") for mode in ("P", "RGBA")]
    assert WHOLE(others) == ["is a BMP of other than 24 bits"] * 2


def test_what_cannot_be_decoded_says_why():
    cut = [KINDS[kind][:-40] for kind in ("jpeg", "png", "webp")]
    assert WHOLE([None, b"", b"<html>", *cut]) == [
        "is missing",
        "is empty",
        "is not JPEG, PNG, WebP, GIF or BMP",
        *["is damaged"] * 3,
    ]
