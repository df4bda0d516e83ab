"""The commands that run the service."""

import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING

import click

from service.cli.installation import home_option, installation, named_database
from service.memory import keep_heap_small

if TYPE_CHECKING:
    from service.devices.discovery import Trial
    from service.scheduling.requirements import WorkerResources

host_option = click.option("--host", default="127.0.0.1", show_default=True)
port_option = click.option("--port", type=click.IntRange(1, 65535), default=8700, show_default=True)
slots_option = click.option(
    "--slots",
    type=click.IntRange(1),
    help="The most jobs that a worker runs at once.  [default: one for each device, but short jobs "
    "share the CPU's cores]",
)
devices_option = click.option(
    "--devices",
    default="auto",
    show_default=True,
    help="The devices to offer: auto, or kinds with optional counts (gpu, cpu:2, gpu:4,cpu).",
)
pool_option = click.option("--pool", help="Take only the jobs whose resources.pool is this.")


@click.command()
@home_option
@host_option
@port_option
@click.option("--workers", type=click.IntRange(0), default=1, show_default=True)
@slots_option
@devices_option
@pool_option
def up(
    host: str, port: int, workers: int, slots: int | None, devices: str, pool: str | None
) -> None:
    """Migrate, then run the API and workers on this machine.

    Ctrl-C checkpoints the running jobs and stops everything; the next start resumes them.
    """
    from concurrent.futures import ProcessPoolExecutor

    from service.cli.stack import Stack

    _check_is_free(host, port)
    # In a child, as this process lasts and has no further use for 70 MiB of imports.
    with ProcessPoolExecutor(1) as child:
        home, choices = child.submit(_prepare, workers, slots, devices, pool).result()
    commands = [["api", "--host", host, "--port", str(port)]]
    options = [f"--{name}={value}" for name, value in [("slots", slots), ("pool", pool)] if value]
    commands += [["worker", f"--devices={choice}", *options] for choice in choices]
    Stack(commands).run(host, port, home)


def _prepare(
    workers: int, slots: int | None, devices: str, pool: str | None
) -> tuple[Path, list[str]]:
    """Migrates. Gives the home, and each worker's choice of devices."""
    from service.worker.device_check import try_accelerators

    choices = [devices] * workers
    # A device that was asked for by name and fails must stop this command, not only its worker.
    trial = list if devices == "auto" else try_accelerators
    if workers and _resources(devices, slots, pool, trial).devices[0].kind != "cpu":
        # An accelerator serves one worker, or two jobs would be given the same one.
        choices[1:] = ["cpu"] * (workers - 1)
    with installation(migrating=True) as context:
        context.database.engine.dispose()
    return context.settings.home, choices


@click.command()
@home_option
@host_option
@port_option
def api(host: str, port: int) -> None:
    """Run the HTTP API."""
    from service.api.server import Server

    keep_heap_small()
    with installation() as context:
        context.database.engine.dispose()
    Server(context.settings, host, port).run()


@click.command()
@home_option
@slots_option
@devices_option
@pool_option
def worker(slots: int | None, devices: str, pool: str | None) -> None:
    """Run a worker. On SIGTERM it checkpoints its jobs and puts them back in the queue."""
    from service.worker.app import run_worker
    from service.worker.device_check import try_accelerators

    keep_heap_small()
    with installation() as context:
        resources = _resources(devices, slots, pool, try_accelerators)
        run_worker(context, resources, slots)


@click.command()
@home_option
def migrate() -> None:
    """Create the database, or bring it to this version's schema."""
    with named_database(migrating=True):
        click.echo("The database is up to date.")


def _resources(
    devices: str, slots: int | None, pool: str | None, trial: "Trial"
) -> "WorkerResources":
    from service.devices import DeviceError
    from service.devices.discovery import find_devices
    from service.scheduling.requirements import WorkerResources
    from service.specs.resources import POOL_NAME

    if pool and not re.fullmatch(POOL_NAME, pool):
        raise click.BadParameter(
            "should be up to 63 letters, digits, dots, dashes or underscores", param_hint="--pool"
        )
    try:
        found, left_out = find_devices(devices, slots, trial)
    except DeviceError as error:
        raise click.ClickException(str(error)) from None
    found.sort(key=lambda each: each.kind == "cpu")
    return WorkerResources(pool or None, tuple(found), tuple(left_out))


def _check_is_free(host: str, port: int) -> None:
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        raise click.ClickException(f"cannot listen on {host}:{port}: {error.strerror}") from None
