"""Whether this worker's memory can hold a transformer."""

from service.devices.cpu import usable_memory
from service.networks.network import FLOAT32_BYTES
from service.networks.transformer.architecture import Architecture
from service.specs.faults import refuse


def check_size(architecture: Architecture, field: str, has_adapters: bool = False) -> None:
    """Only the least that any such job needs. Its plan estimates the rest."""
    parameters, memory = architecture.matrix_parameters, usable_memory()
    is_halved = architecture.matrix_type != "float32"
    # Without adapters, a checkpoint is written from a copy of all the weights.
    needed = parameters * (FLOAT32_BYTES // (1 + is_halved) if has_adapters else 2 * FLOAT32_BYTES)
    if needed <= memory:
        return
    advice = ""
    if field == "model.name" and not is_halved:
        advice = ". model.lora with base_type bfloat16 needs 2 bytes for each"
    positions = "" if architecture.rotary else f" and {architecture.positions} positions"
    raise refuse(
        field,
        f"{architecture.layers} layers of width {architecture.width}{positions} make "
        f"{parameters:,} parameters, which need at least {needed / 2**30:,.0f} GiB, and the "
        f"worker has {memory / 2**30:,.0f} GiB{advice}",
    )


def has_room_for_a_copy(parameters: int) -> bool:
    """In float32, beside the model itself and what training has left behind."""
    return 4 * FLOAT32_BYTES * parameters <= usable_memory()
