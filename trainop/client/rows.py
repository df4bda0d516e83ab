"""Rows as JSON, with the values that NumPy and pandas put in them."""

import base64
import json
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from trainop.client.errors import Fault, Invalid


def as_json_rows(body: object) -> bytes:
    """NaN stays NaN, which the API takes for a missing value."""
    return json.dumps(body, default=_plain).encode()


def _plain(value: Any) -> object:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bytes | Path):
        return base64.b64encode(value.read_bytes() if isinstance(value, Path) else value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if hasattr(value, "tolist"):
        # In nanoseconds, NumPy would give a time as a bare count.
        unit = {"M": "M8[us]", "m": "m8[us]"}.get(getattr(getattr(value, "dtype", 0), "kind", ""))
        return (value.astype(unit) if unit else value).tolist()
    raise Invalid([Fault("rows", f"a value of type {type(value).__name__} cannot be sent")])
