"""Tells a file's format from its content and, where that leaves a doubt, from its name."""

import re

from service.data.files import InvalidData, Source
from service.data.formats.archives import is_tar
from service.data.formats.base import Sample
from service.data.formats.registry import FORMATS

_PICKLE = (
    "is a Python pickle, which is never loaded; "
    "save data as Parquet or npz, and weights as safetensors"
)
_WORKBOOK = (
    "is a spreadsheet in a format that is not read, or has a password; save it as .xlsx or CSV"
)
_SAVED_MODEL = (
    "is a SavedModel, which Keras 3 cannot train; give a .keras file, or go on from a job with "
    "init.job"
)
_ARCHIVE = (
    "is an archive or is compressed with something other than gzip; unpack it first. Only pictures "
    "are read from an archive, which must be zip or tar"
)
_REFUSED_STARTS = {
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x93NUMPY": "is a single NumPy array; save it with np.savez(file, x=x, y=y)",
    rb"\x89HDF": 'is an HDF5 file; save a model with model.save("model.keras"), and data as npz',
    rb"ARROW1\0": "is an Arrow file; save it as Parquet",
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP": "is one picture; give a folder or a zip of pictures",
    rb"%PDF-": "is a PDF; save its text as a plain text file",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b": _ARCHIVE,
}


def detect_format(source: Source) -> str:
    """The file's key in `FORMATS`."""
    sample = Sample(source)
    if not sample.head:
        raise InvalidData("is empty")
    for name, format_ in FORMATS.items():
        if not format_.is_text and format_.recognises(sample):
            return name
    _refuse_other_binary(sample)
    _refuse_other_text(sample)
    return next(name for name, f in FORMATS.items() if f.is_text and f.recognises(sample))


def _refuse_other_binary(sample: Sample) -> None:
    if (members := sample.members) is not None:
        if any(name.endswith(".pkl") for name in members):
            raise InvalidData(_PICKLE)
        if any(name.endswith("saved_model.pb") for name in members):
            raise InvalidData(_SAVED_MODEL)
        is_workbook = "xl/workbook.bin" in members or "content.xml" in members
        raise InvalidData(_WORKBOOK if is_workbook else _ARCHIVE)
    for pattern, cause in _REFUSED_STARTS.items():
        if re.match(pattern, sample.head, re.DOTALL):
            raise InvalidData(cause)
    if is_tar(sample.head):
        raise InvalidData(_ARCHIVE)
    if sample.suffix in (".pkl", ".pickle"):
        raise InvalidData(_PICKLE)
    if any(sample.suffix in f.suffixes for f in FORMATS.values() if not f.is_text):
        if sample.head.startswith(b"version https://git-lfs"):
            raise InvalidData("is a Git LFS pointer, not the file itself; run `git lfs pull`")
        raise InvalidData(f"is named {sample.suffix}, but does not start like such a file")


def _refuse_other_text(sample: Sample) -> None:
    if not sample.text:
        raise InvalidData("is empty")
    is_named_as_data = any(sample.suffix in format_.suffixes for format_ in FORMATS.values())
    if is_named_as_data and re.match(r"(?i)<(!doctype |html)", sample.text):
        raise InvalidData("is a web page, not data; download the raw file")
