"""The optimizers. Each folder has its fields in `spec.py` and its formulas in `rule.py`."""

from pkgutil import resolve_name
from typing import Annotated

from service.optimizers.spec import OptimizerSpec
from service.specs.base import ByType, by_type

_TABLE = (
    "adam.spec:Adam",
    "adam.spec:AdamW",
    "lamb.spec:Lamb",
    "adafactor.spec:Adafactor",
    "sgd.spec:Sgd",
    "rmsprop.spec:RmsProp",
    "adagrad.spec:Adagrad",
    "adadelta.spec:Adadelta",
    "lion.spec:Lion",
    "muon.spec:Muon",
)
OPTIMIZERS: dict[str, type[OptimizerSpec]] = by_type(
    resolve_name(f"{__name__}.{entry}") for entry in _TABLE
)
Optimizer = Annotated[OptimizerSpec, ByType("adamw", OPTIMIZERS.values())]
