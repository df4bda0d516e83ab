"""Running the known job on some devices, in a trainer process as a worker would."""

import math
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file

from service import protocol
from service.devices import Device
from service.doctor.findings import CheckFailed, Finding
from service.doctor.known_job import TOLERANCES, KnownJob, Result
from service.worker.device_check import fault_of
from service.worker.process import TrainerProcess

# A collective between GPUs that cannot reach each other waits without end.
MAX_SECONDS = 300
POLL_SECONDS = 0.05
LOG_LINES = 15


def try_devices(devices: list[Device], max_seconds: float = MAX_SECONDS) -> Finding:
    """They are all of one kind, and share each batch."""
    name = f"{devices[0].kind}:{','.join(str(device.index) for device in devices)}"
    output: list[str] = []
    finding = Finding.of(name, lambda: _check(devices, output, max_seconds))
    if finding.ok:
        return finding
    # Masked whole, as a cut may fall inside a secret.
    log = Finding(name=name, ok=False, message="".join(output)).message
    lines = [line for line in log.splitlines() if not line.endswith(f"ERROR {finding.message}")]
    return finding.model_copy(update={"log": "\n".join(lines[-LOG_LINES:]) or None})


def _check(devices: list[Device], output: list[str], max_seconds: float) -> str:
    job, kind = KnownJob(), devices[0].kind
    if kind != "cpu" and len(devices) == 1 and (fault := fault_of(devices, max_seconds)):
        raise CheckFailed(fault)
    with tempfile.TemporaryDirectory(prefix="trainop-doctor-") as folder:
        command = protocol.Train(
            job_id="job_doctor",
            inputs=job.inputs(Path(folder), {"device": kind, "count": len(devices)}),
            folder=Path(folder) / "attempt",
            devices=devices,
        )
        result = _result(_train(command, output, max_seconds))
    name, share = job.deviation(result, job.reference())
    if share > TOLERANCES[kind]:
        raise CheckFailed(
            f"{name} differs from NumPy's by {share:.1e}; {TOLERANCES[kind]} is allowed"
        )
    return f"trains as NumPy does, within {share:.1e}; {TOLERANCES[kind]} is allowed"


def _train(command: protocol.Train, output: list[str], max_seconds: float) -> list[protocol.Report]:
    trainer = TrainerProcess(takes_tpu=command.devices[0].kind == "tpu")
    reports: list[protocol.Report] = []

    def read() -> None:
        for entry in trainer.take_entries():
            if isinstance(entry, str):
                output.append(entry)
            elif isinstance(entry, protocol.Fetch):
                trainer.send(protocol.Fetched())
            else:
                reports.append(entry)

    deadline = time.monotonic() + max_seconds
    try:
        trainer.send(protocol.Permit(until=math.inf, silence_seconds=math.inf))
        trainer.send(command)
        while trainer.is_alive:
            if time.monotonic() > deadline:
                raise CheckFailed(f"the job did not end within {max_seconds} seconds")
            read()
            time.sleep(POLL_SECONDS)
    finally:
        trainer.end()
        read()
    match next((each for each in reports if isinstance(each, protocol.Outcome)), None):
        case protocol.Finished():
            return reports
        case protocol.Failed(message=message):
            raise CheckFailed(message)
        case protocol.Stopped():
            raise CheckFailed("the trainer was told to stop")
        case _:
            raise CheckFailed(trainer.explain_exit().message)


def _result(reports: list[protocol.Report]) -> Result:
    blocks = [each.values for each in reports if isinstance(each, protocol.Metrics)]
    last = [each.checkpoint for each in reports if isinstance(each, protocol.Saved)][-1]
    return Result(
        losses=[value for block in blocks for value in block.get("loss", ())],
        gradient_norms=[value for block in blocks for value in block.get("grad_norm", ())],
        weights=load_file(last.folder / protocol.WEIGHTS_FILE),
    )
