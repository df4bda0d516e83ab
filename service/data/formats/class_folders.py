"""Which class each picture of an archive is in, by its folder."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from service.data.files import InvalidData
from service.data.formats.batches import quoted
from service.specs.faults import listing

_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


class Classes(NamedTuple):
    order: list[int]
    """The classes take turns, so that the first rows are a fair sample."""
    labels: list[str | None] | None
    """None where all the pictures lie in one folder."""
    warnings: list[str]


def classes_of(paths: Sequence[str]) -> Classes:
    """`paths` are sorted. A folder around all of them is no class."""
    around = posixpath.commonpath([posixpath.dirname(paths[at]) for at in (0, -1)])
    start = len(around) + bool(around)
    folders = (path[start:].partition("/") for path in paths)
    labels = [folder if slash else None for folder, slash, _ in folders]
    counts = Counter(labels)
    names = sorted(filter(None, counts))
    if not names:
        return Classes(list(range(len(paths))), None, [])
    if len(splits := [name for name in names if name.lower() in _SPLITS]) > 1:
        raise InvalidData(
            f"has the folders {listing(splits)}, which are splits and no classes; give each as a "
            "folder or an archive of its own, in data.train, data.validation and data.test"
        )
    warnings = [
        f"the classes are the outer folders, so {quoted(path, 200)} is in "
        f"{quoted(path[start:].partition('/')[0])}"
        for path in [max(paths, key=lambda path: path.count("/"))]
        if path.count("/", start) > 1
    ]
    seen, turns = Counter[str | None](), []
    for label in labels:
        turns.append(seen[label] / counts[label])
        seen[label] += 1
    return Classes(sorted(range(len(paths)), key=turns.__getitem__), labels, warnings)
