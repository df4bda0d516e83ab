"""The sections of a spec that may be written as one of their fields alone."""

from collections.abc import Iterable

_OF_OPTIMIZER = {(): "type", ("second_moment",): "type", ("weight_decay",): "rate"}
_FIELDS: dict[tuple[str, ...], str] = {
    **{(section,): "type" for section in ("model", "loss", "schedule")},
    **{
        (*optimizer, *path): field
        for optimizer in (["optimizer"], ["groups", "optimizer"])
        for path, field in _OF_OPTIMIZER.items()
    },
}


def spelled_out(path: Iterable[str], value: object) -> object:
    """`path` has the keys that lead to the value, without the positions in lists."""
    field = _FIELDS.get(tuple(path))
    return {field: value} if field and isinstance(value, str | int | float) else value
