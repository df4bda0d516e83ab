"""Finding the columns that a job reads in all of its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from service.data.column_types import CHOSEN, JobColumn, inferred, merged
from service.data.description import ColumnUse
from service.data.files import Column, FileInfo, Profile
from service.data.names import ColumnNames
from service.data.parent import Parent
from service.specs.base import as_list
from service.specs.data import Data
from service.specs.faults import Fault, Hints, listing

# Every process checks specs, and a worker does without the formats' libraries.
if TYPE_CHECKING:
    from service.data.formats import Format

NamedInfo = tuple[str, FileInfo]


_VALUES = {
    "image": "pictures",
    "number": "numbers",
    "array": "arrays",
    "date": "dates",
    "boolean": "true and false",
}
_AS_A_TABLE = (
    ". If each line is a label and then a text, set data.read to "
    "{separator: space, header: false}, and name them as column_1 and column_2"
)
_NESTED_ADVICE = {
    "target": "give each row one value, or for lists of labels set task to multilabel",
    "text": "put the model's text in a column of its own, or to train on JSON set the type to text"
    ". For chats, leave data.text out",
}


@dataclass(frozen=True)
class Selection:
    """Columns as the first training file spells them, with the type that they are read as."""

    input: str
    """The kind of input that the features make."""
    features: list[JobColumn]
    target: JobColumn | None = None
    weight: JobColumn | None = None
    split: JobColumn | None = None
    warnings: tuple[str, ...] = ()
    uses: tuple[ColumnUse, ...] = ()


class ColumnFinder:
    """Looks for a column in every file, and notes what is wrong with it."""

    def __init__(
        self,
        files: Mapping[str, list[NamedInfo]],
        formats: "Mapping[str, Format]",
        data: Data,
        parent: Parent | None,
    ) -> None:
        """`files` are by their field: `train`, `validation` and `test`."""
        self.by_field, self._formats, self._parent = files, formats, parent
        self._fields = [field for field in files for _ in self.tables(files[field])]
        self.files = [file for field in files for file in self.tables(files[field])]
        self.train = self.tables(files["train"])
        self.faults: list[Fault] = []
        self.warnings: list[str] = []
        self.features: list[JobColumn] | None = None
        """Once they are chosen, as several kinds of input may ask."""
        self.left_out: set[str] = set()
        """By our choice, and not the spec's."""
        self.unused: dict[str, str] = {}
        """Why, by column."""
        self._columns = [
            {column.name: column for column in info.columns or []} for _, info in self.files
        ]
        self._names, self._hints = list(map(ColumnNames, self._columns)), Hints()
        self._types = {self.named("types", name): type_ for name, type_ in data.types.items()}
        self.excluded = {self.named("exclude", name) for name in as_list(data.exclude)}

    @property
    def columns(self) -> dict[str, Column]:
        return self._columns[0]

    def tables(self, files: list[NamedInfo]) -> list[NamedInfo]:
        return [
            (name, info)
            for name, info in files
            if self._formats[info.format].is_table and info.columns
        ]

    def check_formats(self, task: str, formats: tuple[str, ...], needs: str | None) -> None:
        """The files should be tables, or have one of the `formats`."""
        *tables, last = (each.contents for each in self._formats.values() if each.is_table)
        needs = needs or f"{listing(tables)} or {last}"
        for field, files in self.by_field.items():
            for name, info in files:
                if not (self._formats[info.format].is_table or info.format in formats):
                    contents = self._formats[info.format].contents
                    advice = _AS_A_TABLE if info.format == "text" and not formats else ""
                    self.refuse(field, f"{name} holds {contents}, but {task} needs {needs}{advice}")
                elif info.rows == 0:
                    self.refuse(field, f"{name} has no rows")

    def default(self, name: str) -> str | None:
        """In a file of arrays, `x`, `y` and `sample_weight` need not be named."""
        holds_arrays = self._formats[self.files[0][1].format].holds_arrays
        return name if holds_arrays and name in self.columns.keys() - self.excluded else None

    @property
    def pictures(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.type == "image"]

    @property
    def default_target(self) -> str | None:
        """Pictures need not name a `label` that is their only other column."""
        has_label = self.pictures and self.columns.keys() - self.pictures == {"label"}
        return "label" if has_label else self.default("y")

    def named(self, field: str, wanted: str, place: int = 0) -> str | None:
        """As one of the files spells it."""
        if not self.train:
            return None
        name = self.spelling(wanted, place)
        if name is None:
            hint = self._hints(wanted, self._columns[place], "columns")
            message = f'{self.files[place][0]} has no column "{wanted}"{hint}'
            self.refuse(self._fields[place] if place else field, message)
        return name

    def as_stored(self, column: JobColumn) -> JobColumn:
        """An array's numbers keep their type and their NaNs, even when there is one to a row."""
        are_arrays = all(self._formats[info.format].holds_arrays for _, info in self.files)
        is_array = are_arrays and column.meaning in ("number", "boolean")
        return column.read_as("array") if is_array else column

    def require(self, field: str, what: str) -> None:
        self.refuse(field, f"is required: name {what}; the columns are {listing(self.columns)}")

    def find_all(self, field: str, names: list[str], *, as_text: bool = False) -> list[JobColumn]:
        columns: dict[str, JobColumn] = {}
        for name in names:
            if column := self.find(field, name, as_text=as_text):
                if column.name in columns:
                    self.refuse(field, f'names the column "{column.name}" twice')
                columns[column.name] = column
        return list(columns.values())

    def refuse(self, field: str, message: str) -> None:
        self.faults.append(Fault(f"data.{field}", message))

    def find(
        self, field: str, wanted: str, *, as_text: bool = False, files: int = 0
    ) -> JobColumn | None:
        """It must be in every file, or else in the first few `files`."""
        found = []
        for place in range(files or len(self.files)):
            if (name := self.named(field, wanted, place)) is None:
                return None
            found.append(self._columns[place][name])
        column = self._typed(field, found, as_text)
        if column.meaning == "image" and field != "image":
            self.refuse(field, f'"{column.name}" holds pictures, which only data.image takes')
            return None
        if column.meaning in ("list", "object"):
            advice = _NESTED_ADVICE.get(field, "name it in data.exclude, or split it into columns")
            self.refuse(field, f'"{column.name}" holds {column.meaning}s; {advice}')
            return None
        for place, other in enumerate(found):
            # Numbers beside text are left to the reader: a column with no values counts as text.
            if other.shape != column.shape:
                self.refuse(
                    self._fields[place],
                    f'the column "{column.name}" holds {described(other)} in {self.files[place][0]}'
                    f" but {described(found[0])} in {self.files[0][0]}",
                )
                return None
        return column

    def find_lists(self, field: str, wanted: str) -> JobColumn | None:
        """Read as text, unless all the files hold arrays of one shape in it."""
        found = []
        for place, columns in enumerate(self._columns):
            if (name := self.named(field, wanted, place)) is None:
                return None
            found.append(columns[name])
        column = inferred(found[0], self.files[0][1].profiles.get(found[0].name))
        if column.shape and all(each.shape == column.shape for each in found):
            return column
        return column.model_copy(update={"type": "text", "shape": None})

    def is_typed(self, name: str) -> bool:
        return name in self._types

    def own_type(self, name: str) -> JobColumn:
        """What the first training file alone shows."""
        return self._chosen(inferred(self.columns[name], self.files[0][1].profiles.get(name)))

    def _typed(self, field: str, found: list[Column], as_text: bool) -> JobColumn:
        deciding = found if field == "target" else found[: len(self.train)]
        files = {each.type: name for each, (name, _) in zip(deciding, self.files, strict=False)}
        profiles = [
            info.profiles.get(each.name) for each, (_, info) in zip(found, self.files, strict=False)
        ]
        if len(known := [each for each in profiles if each]) == len(found):
            # Nothing is fitted on the other files, but their codes must survive too.
            codes = [each for each in known[len(deciding) :] if each.kind == "code"]
            column = inferred(found[0], merged(known[: len(deciding)] + codes))
        else:
            is_text = found[0].type == "number" and "text" in files
            column = inferred(
                Column(name=found[0].name, type="text") if is_text else found[0], None
            )
        if as_text:
            if (chosen := self._types.get(column.name)) not in (None, "text"):
                self.refuse("types", f'has no effect on "{column.name}", which is read as text')
            is_plain = column.meaning not in ("array", "image", "list", "object") or (
                chosen and not column.shape and column.meaning != "image"
            )
            return column.taken_as("text", "data.text names it") if is_plain else column
        column = self._chosen(column)
        if column.meaning == "number":
            self._check_units(column.name, profiles)
        if (
            {"number", "text"} <= files.keys()
            and column.type == "text"
            and not self.is_typed(column.name)
        ):
            self.warnings.append(
                f'the column "{column.name}" holds numbers in {files["number"]}, but text or '
                f"nothing in {files['text']}, so all of it is read as text"
            )
        return column

    def _check_units(self, name: str, profiles: list[Profile | None]) -> None:
        # Zero needs no unit.
        units = {
            each.unit: place
            for place, each in enumerate(profiles)
            if each and each.kind in ("number", "integer") and (each.low or each.high)
        }
        if len(units) > 1:
            first, other, *_ = (
                f"{f'the unit {unit}' if unit else 'no unit'} in {self.files[place][0]}"
                for unit, place in units.items()
            )
            problem = f'the column "{name}" has {first}, but {other}'
            self.refuse(self._fields[max(units.values())], f"{problem}; write it in one unit")

    def _chosen(self, column: JobColumn) -> JobColumn:
        chosen = self._types.get(column.name)
        if chosen and column.meaning in ("array", "image"):
            held = _VALUES[column.meaning]
            self.refuse("types", f'"{column.name}" holds {held}, which have no other type')
        elif chosen:
            return column.taken_as(
                "category" if chosen == "text" else chosen, CHOSEN, as_text=chosen == "text"
            )
        elif (kept := self.inherited.get(column.name, column.meaning)) != column.meaning:
            return column.taken_as(kept, "init.job read it so") if not column.shape else column
        return column

    @cached_property
    def inherited(self) -> dict[str, str]:
        """The types of the features of `init.job`, by these files' names for them."""
        types = self._parent.column_types if self._parent else {}
        return {self.spelling(name) or name: type_ for name, type_ in types.items()}

    def spelling(self, wanted: str, place: int = 0) -> str | None:
        return self._names[place].find(wanted)


def described(column: Column) -> str:
    return _VALUES.get(column.type, "text") + (f" of shape {column.shape}" if column.shape else "")
