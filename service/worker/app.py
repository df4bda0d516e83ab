"""Running a worker under Celery."""

import os
import signal
import warnings
from typing import Any

import celery.apps.worker
from celery import bootsteps, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker import state
from kombu import Consumer, Exchange, Queue

from service.context import Context
from service.messaging.dispatch import (
    DELIVERY_QUEUE,
    REQUEST_QUEUE,
    SWEEP_QUEUE,
    WAKE_TASK,
    celery_app,
)
from service.processes import on_stop_signals
from service.scheduling.requirements import WorkerResources
from service.worker.agent import Agent


class Worker(celery.apps.worker.Worker):
    def install_platform_tweaks(self, worker: object) -> None:
        """Celery's signal handlers come after the first claim, and restart on a hang-up."""


def run_worker(context: Context, resources: WorkerResources, slots: int | None) -> None:
    """Returns after SIGTERM or Ctrl-C, once its jobs have checkpointed. A second Ctrl-C exits."""
    # Without timeouts, a frozen Redis would keep the worker from stopping.
    app = celery_app(context.settings, socket_timeout=5, socket_connect_timeout=5)
    agent = Agent(context, resources, slots)
    app.conf.update(
        # Together these keep a busy worker from hoarding the wake-ups of idle ones.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=bool(context.settings.redis_url),
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_max_retries=None,
    )

    @app.task(name=WAKE_TASK, shared=False)
    def wake() -> None:
        agent.work()

    class SideConsumer(bootsteps.ConsumerStep):
        """Beside the pool, whose threads may all be running jobs."""

        def get_consumers(self, channel: Any) -> list[Consumer]:
            wakes = {
                REQUEST_QUEUE: agent.requests.wake,
                DELIVERY_QUEUE: agent.webhooks.wake,
                SWEEP_QUEUE: agent.sweeps.wake,
            }
            return [
                Consumer(channel, [Queue(name, Exchange(name), name)], no_ack=True, on_message=wake)
                for name, wake in wakes.items()
            ]

    app.steps["consumer"].add(SideConsumer)

    def leave(number: int, _: object) -> None:
        if number == signal.SIGINT and state.should_stop is not None:
            os._exit(1)
        if not agent.leaving.is_set():
            agent.leaving.set()
        state.should_stop = 0  # type: ignore[assignment]

    on_stop_signals(leave)
    # With a receiver here, Celery leaves our logging alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # Celery's warning about root is about pickled messages, which this app does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    # It announces a future default for tasks that lose their broker. Ours must go on.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    try:
        agent.start()
        # Only the threads pool lets a running task hear of SIGTERM.
        Worker(
            app=app,
            hostname=agent.id,
            pool_cls="threads",
            concurrency=agent.slots.count,
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        ).start()
    finally:
        agent.close()
