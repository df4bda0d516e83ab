"""From a claim to the command that starts its trainer."""

from concurrent.futures import Future
from logging import Logger, LoggerAdapter
from pathlib import Path

from service import protocol
from service.context import Context
from service.data.files import InvalidData
from service.devices import Device
from service.files.sources import Sources, gather, model_url
from service.files.urls import allowed_folder
from service.job_spec.spec import JobSpec
from service.jobs import leases
from service.jobs.checkpoints import for_trainer
from service.protocol import Failed
from service.storage.errors import Refused, StorageError
from service.storage.keys import job_key
from service.worker.rendezvous import NoPort
from service.worker.retry import Retrier
from service.worker.threads import in_background


def prepare_command(
    context: Context, claim: leases.Claim, devices: list[Device], retrier: Retrier
) -> Future[tuple[protocol.DeviceCommand, Sources]]:
    """In the background, as fetching and hashing files may take longer than a lease."""
    return in_background(lambda: retrier.retry(lambda: _command(context, claim, devices)))


def _command(
    context: Context, claim: leases.Claim, devices: list[Device]
) -> tuple[protocol.Train, Sources]:
    storage, job, sources = context.storage, claim.job, Sources.of(claim.job)
    # The trainer would take every checkpoint for damaged, and start the job afresh.
    if claim.checkpoints and not any(storage.children(job_key(job.id))):
        raise Refused(f"{storage.location} holds nothing of this job; check TRAINOP_STORAGE_URL")
    command = protocol.Train(
        job_id=job.id,
        inputs=gather(sources, context),
        folder=storage.path(claim.attempt.key),
        checkpoints=[for_trainer(checkpoint, storage) for checkpoint in claim.checkpoints],
        rollbacks=[protocol.Rollback.model_validate(each) for each in job.rollbacks],
        restarts=claim.attempt.number > 1,
        adjustments=[protocol.Adjustment.model_validate(each) for each in job.adjustments],
        rungs=[each["step"] for each in job.rungs if "score" not in each],
        pause_at=job.pause_at,
        devices=devices,
    )
    return command, sources


def checkpoint_inputs(context: Context, sources: Sources, checkpoint: Path) -> protocol.JobInputs:
    """What rebuilds a checkpoint's model. Only format 1 needs the job's files."""
    if not (checkpoint / protocol.PREPROCESSING_FILE).exists():
        return gather(sources.model_copy(update={"init_key": None}), context)
    spec, cache = JobSpec.model_validate(sources.spec), context.settings.cache_folder
    if spec.model.has_base and (folder := model_url(spec.model)):
        allowed_folder(folder[1], context.settings)
    return protocol.JobInputs(spec=spec, files={}, cache=cache, is_legacy=sources.is_legacy)


def failure_of(error: Exception, log: Logger | LoggerAdapter[Logger]) -> Failed:
    match error:
        case InvalidData():
            return Failed(code="invalid_data", message=str(error))
        case StorageError():
            return Failed(code="storage", message=f"{error}. Resume the job once storage works.")
        case NoPort():
            return Failed(code="worker_lost", message=str(error))
    log.error("The worker could not go on", exc_info=error)
    return Failed(code="internal", message=f"The worker failed: {type(error).__name__}.")
