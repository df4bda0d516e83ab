"""A Celery transport over a folder, for installations without Redis.

Kombu's own file transport lets a reader see a half-written message. Here a message appears by a
rename, and belongs to the reader whose unlink succeeds.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

SUFFIX = ".message"


class Channel(virtual.Channel):
    def _folder(self, queue: str) -> Path:
        transport: Any = self.connection
        folder = Path(transport.client.transport_options["folder"]) / queue
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        draft = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}"
        try:
            draft.write_text(json.dumps(message))
            draft.rename(draft.with_suffix(SUFFIX))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in sorted(self._folder(queue).glob(f"*{SUFFIX}")):
            try:
                text = path.read_text()
                path.unlink()
                return json.loads(text)
            except (FileNotFoundError, ValueError):
                continue
        raise Empty


class Transport(virtual.Transport):
    Channel = Channel
    polling_interval = 0.02
    driver_type = driver_name = "folder"
