"""TPU chips, by their PCI ids, and what libtpu must be told about them."""

import importlib.util
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from service.devices import Device, UnusableDevice

PCI_DEVICES = Path("/sys/bus/pci/devices")
GOOGLE = 0x1AE0
PLUGIN_PATH = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"


class Chip(NamedTuple):
    model: str
    memory_gib: int
    family: str | None
    """As an accelerator type begins; None if TensorFlow cannot use the chip."""
    cores: int
    """An accelerator type ends in the number of cores."""


# By product id, and by subsystem id too where two versions share a product id.
CHIPS = {
    (0x0027, 0x004E): Chip("TPU v2", 16, "v2", 2),
    (0x0027, 0x004F): Chip("TPU v3", 32, "v3", 2),
    (0x005E, None): Chip("TPU v4", 32, "v4", 2),
    (0x0062, None): Chip("TPU v5p", 95, "v5p", 2),
    (0x0063, None): Chip("TPU v5e", 16, "v5litepod", 1),
    (0x006F, None): Chip("TPU v6e", 32, "v6e", 1),
    (0x0076, None): Chip("TPU 7x", 192, None, 2),
}
# How a host's chips are wired, by their number.
BOUNDS = {1: "1,1,1", 4: "2,2,1", 8: "2,4,1"}
NO_TENSORFLOW = "Google does not support TensorFlow on this chip. Use a TPU v6e or an earlier one."


def find_tpus() -> list[Device]:
    devices = []
    for index, chip in enumerate(_chips()):
        device = Device(kind="tpu", index=index, model=chip.model, memory_gib=chip.memory_gib)
        devices.append(device if chip.family else UnusableDevice.of(device, NO_TENSORFLOW))
    return devices


def tpu_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The defaults of a process that takes the TPU. TensorFlow reads them as it is imported."""
    variables = {"NEXT_PLUGGABLE_DEVICE_USE_C_API": "true"}
    if library := environment.get(PLUGIN_PATH) or environment.get("TPU_LIBRARY_PATH") or _libtpu():
        variables |= {PLUGIN_PATH: library, "TPU_LIBRARY_PATH": library}
    # A user who turns the metadata server on wants its answers, which these would overrule.
    if environment.get("TPU_SKIP_MDS_QUERY", "1").lower() in ("0", "false"):
        return variables
    variables |= {
        "TPU_WORKER_ID": "0",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_HOST_BOUNDS": "1,1,1",
    }
    chips = _chips()
    if chips and chips[0].family:
        variables["TPU_ACCELERATOR_TYPE"] = f"{chips[0].family}-{len(chips) * chips[0].cores}"
    if bounds := BOUNDS.get(len(chips)):
        variables["TPU_CHIPS_PER_HOST_BOUNDS"] = bounds
    return variables


def has_libtpu() -> bool:
    return _libtpu() is not None


def _chips() -> list[Chip]:
    chips = []
    for slot in sorted(PCI_DEVICES.glob("*")):
        with suppress(OSError, ValueError):
            vendor, product, subsystem = (
                int((slot / name).read_text(), 16)
                for name in ("vendor", "device", "subsystem_device")
            )
            chip = CHIPS.get((product, subsystem)) or CHIPS.get((product, None))
            if vendor == GOOGLE and chip:
                chips.append(chip)
    return chips


def _libtpu() -> str | None:
    package = importlib.util.find_spec("libtpu")
    return str(Path(package.origin).with_name("libtpu.so")) if package and package.origin else None
