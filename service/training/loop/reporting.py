"""Sending metrics and events to the worker."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.protocol import Event, Metrics
from service.training.link import Link


class Reporter:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.latest: dict[str, float] = {}

    def series(self, first: int, columns: Mapping[str, NDArray[Any]]) -> None:
        values = {name: column.astype(np.float64).tolist() for name, column in columns.items()}
        self.latest |= {name: column[-1] for name, column in values.items()}
        steps = list(range(first, first + len(next(iter(values.values())))))
        self._link.send(Metrics(steps=steps, values=values))

    def values(self, step: int, values: Mapping[str, float]) -> None:
        if values:
            self.latest |= (floats := {name: float(value) for name, value in values.items()})
            self._link.send(
                Metrics(steps=[step], values={name: [at] for name, at in floats.items()})
            )

    def event(self, kind: str, step: int, message: str, **data: Any) -> None:
        self._link.send(Event(type=kind, step=step, message=message, data=data))
