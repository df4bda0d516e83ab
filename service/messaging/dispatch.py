"""Waking workers through Celery. A wake-up carries no job, so a lost or doubled one is harmless."""

import logging
from collections import deque
from time import monotonic
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError

from service.settings import Settings

logger = logging.getLogger(__name__)

JOB_QUEUE, REQUEST_QUEUE, DELIVERY_QUEUE = "trainop", "trainop.requests", "trainop.deliveries"
SWEEP_QUEUE = "trainop.sweeps"
WAKE_TASK = "trainop.wake"
FOLDER_TRANSPORT = "service.messaging.folder_broker:Transport"
# A longer burst of jobs needs no more: a worker takes jobs until it is full, and all poll.
MAX_WAKES_A_SECOND = 10


def celery_app(settings: Settings, **redis_options: Any) -> Celery:
    app = Celery("trainop", set_as_current=False)
    app.conf.update(task_default_queue=JOB_QUEUE, task_ignore_result=True)
    if url := settings.redis:
        app.conf.update(
            broker_url=url.for_kombu, broker_use_ssl=url.tls, broker_transport_options=redis_options
        )
    else:
        # The transport has no use for a host, but Kombu warns without one.
        app.conf.update(broker_url="folder://localhost", broker_transport=FOLDER_TRANSPORT)
        app.conf.broker_transport_options = {"folder": str(settings.home / "broker")}
    return app


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        # Left to its defaults, a publisher waits without end for a frozen Redis.
        self._app = celery_app(settings, max_retries=0, socket_timeout=1, socket_connect_timeout=1)
        self._app.conf.update(task_publish_retry=False, broker_connection_timeout=1)
        self._sent_at: deque[float] = deque(maxlen=MAX_WAKES_A_SECOND)

    def wake_for_job(self) -> None:
        now = monotonic()
        if len(self._sent_at) < MAX_WAKES_A_SECOND or now - self._sent_at[0] >= 1:
            self._sent_at.append(now)
            self._send(JOB_QUEUE)

    def wake_for_request(self) -> None:
        self._send(REQUEST_QUEUE)

    def wake_for_delivery(self) -> None:
        self._send(DELIVERY_QUEUE)

    def wake_for_sweep(self) -> None:
        self._send(SWEEP_QUEUE)

    def _send(self, queue: str) -> None:
        try:
            self._app.send_task(WAKE_TASK, queue=queue, ignore_result=True)
        except (OperationalError, OSError) as error:
            # Or each job of a group commit would wait for a frozen broker in turn.
            self._sent_at.extend([monotonic()] * MAX_WAKES_A_SECOND)
            logger.warning("No wake-up was sent; workers will find the work by polling: %s", error)
