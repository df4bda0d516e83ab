"""What a trainer imports before its first command, so that a job does not wait for it.

Nothing here may run a TensorFlow operation: that starts threads, which a fork would lose.
"""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from service.inputs import INPUTS
from service.networks import MODELS
from service.optimizers import OPTIMIZERS
from service.specs.export_formats import EXPORT_FORMATS, SAVED_MODEL
from service.tasks import TASKS


def preload() -> None:
    import_module("service.training.serving")
    tables: list[Mapping[str, Any]] = [TASKS, INPUTS, MODELS, OPTIMIZERS]
    implementations = [entry.implementation for table in tables for entry in table.values()]
    for name in (*implementations, EXPORT_FORMATS[SAVED_MODEL]):
        resolve_name(name)
