"""Which class each picture of an archive is in, by its folder."""

import posixpath
from collections.abc import Iterator

from service.data.files import InvalidData
from service.data.formats.archives import Index
from service.data.formats.batches import quoted
from service.specs.faults import listing

_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}
_LABELLED = """
    SELECT name, below, nullif(substr(below, 1, max(instr(below, '/') - 1, 0)), '') AS label
    FROM (SELECT name, substr(name, ?) AS below FROM entries WHERE kind = 'picture')
"""
_IN_TURNS = f"""
    SELECT name, label FROM ({_LABELLED})
    ORDER BY (row_number() OVER (PARTITION BY label ORDER BY name) - 1.0)
        / count() OVER (PARTITION BY label), name
"""


class ClassFolders:
    """A folder around all the pictures is no class."""

    def __init__(self, index: Index) -> None:
        self._query = index.query
        (ends,) = index.query("SELECT min(name), max(name) FROM entries WHERE kind = 'picture'")
        around = posixpath.commonpath(list(map(posixpath.dirname, ends)))
        self._start = [len(around) + bool(around) + 1]
        labels = index.query(f"SELECT DISTINCT label FROM ({_LABELLED}) ORDER BY 1", self._start)
        self.names = [name for (name,) in labels if name]
        if len(splits := [name for name in self.names if name.lower() in _SPLITS]) > 1:
            raise InvalidData(
                f"has the folders {listing(splits)}, which are splits and no classes; give each as "
                "a folder or an archive of its own, in data.train, data.validation and data.test"
            )

    def rows(self) -> Iterator[tuple[str, str | None]]:
        """Paths and labels. The classes take turns, so that the first rows are a fair sample."""
        return self._query(_IN_TURNS, self._start)

    def warnings(self) -> list[str]:
        nested = f"SELECT name, label FROM ({_LABELLED}) WHERE below LIKE '%/%/%' LIMIT 1"
        return [
            f"the classes are the outer folders, so {quoted(path, 200)} is in {quoted(label)}"
            for path, label in self._query(nested, self._start)
        ]
