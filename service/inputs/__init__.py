"""The kinds of input.

Each folder says in `spec.py` which columns it takes, fits its preprocessing in `codec.py`, and
feeds networks and exports in `input.py`.
"""

from pkgutil import resolve_name

from service.inputs.spec import InputSpec

# The first that takes a job's columns gets them.
_TABLE = (
    "image.spec:ImageSpec",
    "arrays.spec:ArraysSpec",
    "table.spec:TableSpec",
    "text.spec:TextSpec",
)
INPUTS: dict[str, InputSpec] = {
    each.name: each for each in (resolve_name(f"{__name__}.{entry}")() for entry in _TABLE)
}
