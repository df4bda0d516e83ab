"""What the client commands print: tables and colour on a terminal, plain text elsewhere."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "data",
    "fleet",
    "jobs",
    "lists",
    "plans",
    "predictions",
    "reports",
    "scoring",
    "sweeps",
    "terminal",
    "transfers",
    "words",
]

if TYPE_CHECKING:
    from service.cli.display import (
        data,
        fleet,
        jobs,
        lists,
        plans,
        predictions,
        reports,
        scoring,
        sweeps,
        terminal,
        transfers,
        words,
    )
else:
    # On first use, as --help does without rich and the client.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
