"""Choosing the columns that a model reads as numbers."""

from itertools import islice

from service.data.column_types import JobColumn
from service.data.columns import ColumnFinder
from service.data.files import PROFILED_ROWS, Column
from service.specs.base import as_list
from service.specs.data import Data

MAX_COLUMNS_WARNED_OF = 10


def feature_columns(finder: ColumnFinder, data: Data, target: Column | None) -> list[JobColumn]:
    """Notes in `finder.unused` why the others are left out."""
    if finder.features is not None:
        return finder.features
    names = (
        as_list(data.features) or as_list(finder.default("x")) or _by_default(finder, data, target)
    )
    fields = []
    for name in names:
        profile = finder.train[0][1].profiles.get(finder.spelling(name) or name)
        fields += profile.fields if profile and profile.fields else [name]
    columns = finder.features = finder.find_all("features", fields)
    for column in columns:
        if (
            column.profile
            and column.meaning == "number"
            and column.is_named_as_id
            and not finder.is_typed(column.name)
        ):
            finder.warnings.append(
                f'the column "{column.name}" is named as an id, but is read as a quantity; '
                "set its type in data.types, or name it in data.exclude"
            )
    return columns


def _by_default(finder: ColumnFinder, data: Data, target: Column | None) -> list[str]:
    file, info = finder.train[0]
    taken = target.name if target else finder.spelling(data.target or "")
    finder.unused |= {name: "data.exclude names it" for name in finder.excluded if name}
    for name, profile in info.profiles.items():
        if profile.fields:
            why = finder.unused.setdefault(name, "its fields are columns of their own")
            finder.unused |= dict.fromkeys(profile.fields if name in finder.excluded else [], why)
    pictures = [name for name in finder.pictures if name not in finder.unused]
    finder.unused |= dict.fromkeys(pictures, "it holds pictures, and data.image does not name it")
    finder.warnings += [
        f'the column "{name}" is left out: {finder.unused[name]}' for name in pictures
    ]
    names = [name for name in finder.columns if name != taken and name not in finder.unused]
    if pictures and not names:
        advice = "choose a pretrained model, such as microsoft/resnet-50, or a Keras model"
        finder.refuse("train", f"{file} holds pictures, which this model cannot read; {advice}")
    elif not names:
        finder.refuse("train", f"{file} has no column but the target")
    if finder.inherited and finder.inherited.keys() <= set(names):
        if others := [name for name in names if name not in finder.inherited]:
            finder.unused |= dict.fromkeys(others, "init.job did not read it")
        return list(finder.inherited)
    rows = sum(each.rows or 0 for _, each in finder.train) or PROFILED_ROWS
    useless = {
        name: reason
        for name in names
        if not (finder.is_typed(name) or name in finder.inherited)
        and (reason := finder.own_type(name).why_useless(rows))
    }
    # One file may lack the values that others have.
    if len(finder.train) > 1:
        useless = {
            name: why for name, why in useless.items() if info.profiles[name].kind != "empty"
        }
    if len(useless) == len(names):
        finder.warnings += [
            f'the column "{name}" is read for lack of another, though {reason}'
            for name, reason in useless.items()
        ]
        return names
    finder.unused |= useless
    finder.left_out = set(useless)
    finder.warnings += [
        f'the column "{name}" is left out, because {reason}; '
        "to keep it, name it in data.features or give it a type"
        for name, reason in islice(useless.items(), MAX_COLUMNS_WARNED_OF)
    ]
    if (more := len(useless) - MAX_COLUMNS_WARNED_OF) > 0:
        finder.warnings.append(f"{more:,} more columns are left out for such reasons")
    return [name for name in names if name not in useless]
