"""Writing a trial's params into the job's spec."""

import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from service.models import Json
from service.specs.faults import refuse
from trainop.short_forms import spelled_out

PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[[0-9]{1,4}\])*")
_PART = re.compile(r"\[([0-9]+)\]|([^.\[]+)")


def is_within(path: str, outer: str) -> bool:
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


def with_params(job: Json, params: Mapping[str, Any]) -> Json:
    """A whole section is set before the fields within it. Raises `InvalidSpec`."""
    document = deepcopy(job)
    for path in sorted(params, key=len):
        _set(document, path, deepcopy(params[path]))
    return document


def _set(document: Json, path: str, value: object) -> None:
    parts = [int(place) if place else name for place, name in _PART.findall(path)]
    holder: Any = document
    for at, part in enumerate(parts):
        if isinstance(part, int) and not (isinstance(holder, list) and part < len(holder)):
            raise refuse(
                path, f"write {parts[at - 1]} in the job, as a list with an entry [{part}]"
            )
        if isinstance(part, str) and not isinstance(holder, dict):
            raise refuse(path, f"the job's {parts[at - 1]} has no fields")
        if at == len(parts) - 1:
            holder[part] = value
            return
        inner = holder[part] if isinstance(part, int) else holder.get(part)
        keys = [each for each in parts[: at + 1] if isinstance(each, str)]
        holder[part] = holder = {} if inner is None else spelled_out(keys, inner)
