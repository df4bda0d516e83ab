"""Which class each picture of an archive is in, by its folder."""

import posixpath
import re
from collections.abc import Iterator

from service.data.files import InvalidData
from service.data.formats.archives import Index
from service.data.formats.batches import quoted
from service.specs.faults import listing

_SPLIT = re.compile(r"(?<![a-z])(train|val|dev|test)(?:ing|id|idation)?(?:set|data)?(?![a-z])")
# Among more folders, such words are rather those of classes, such as "test tube".
_MAX_SPLITS = 4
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
    """A folder around all the pictures is no class, unless it has no folders."""

    def __init__(self, index: Index, is_scored: bool) -> None:
        """Pictures that are only to be scored may lie in any folders."""
        self._query = index.query
        (ends,) = index.query("SELECT min(name), max(name) FROM entries WHERE kind = 'picture'")
        around = posixpath.commonpath(list(map(posixpath.dirname, ends)))
        self.names = self._classes_in(around)
        if is_scored:
            return
        self.names = self.names or self._classes_in(posixpath.dirname(around))
        splits = {name: found[1] for name in self.names if (found := _SPLIT.search(name.lower()))}
        if len({*splits.values()}) > 1 and len(self.names) <= _MAX_SPLITS:
            raise InvalidData(
                f"has the folders {listing(splits)}, which are splits and no classes; give each as "
                "a folder or an archive of its own, in data.train, data.validation and data.test"
            )

    def _classes_in(self, folder: str) -> list[str]:
        self._start = [len(folder) + bool(folder) + 1]
        labels = self._query(f"SELECT DISTINCT label FROM ({_LABELLED}) ORDER BY 1", self._start)
        return [name for (name,) in labels if name]

    def rows(self) -> Iterator[tuple[str, str | None]]:
        """Paths and labels. The classes take turns, so that the first rows are a fair sample."""
        return self._query(_IN_TURNS, self._start)

    def warnings(self) -> list[str]:
        nested = f"SELECT name, label FROM ({_LABELLED}) WHERE below LIKE '%/%/%' LIMIT 1"
        only = [f"has only the class {quoted(name)}" for name in self.names if len(self.names) == 1]
        return only + [
            f"the classes are the outer folders, so {quoted(path, 200)} is in {quoted(label)}"
            for path, label in self._query(nested, self._start)
        ]
