"""Creating a sweep."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from service.context import Context
from service.errors import Conflict
from service.files.uploads import Upload
from service.job_spec.parsing import parse_spec
from service.jobs.checkpoints import copy_checkpoint
from service.jobs.creation import hold_file
from service.jobs.submission import fingerprints
from service.models import State, Sweep, SweepFile, new_id
from service.specs.faults import InvalidSpec, refuse
from service.storage.keys import sweep_key
from service.sweeps.drafts import SweepDraft, check_sweep
from service.sweeps.sources import Start, SweepSources, start_key


def submit(
    context: Context,
    document: object,
    uploads: Sequence[Upload],
    created_by: str | None,
    idempotency_key: str | None,
) -> str:
    """Gives its id. Raises `InvalidSpec`."""
    key, request = fingerprints(document, uploads, created_by, idempotency_key)
    if earlier := _repeated(context, key, request):
        return earlier
    draft, sweep_id = check_sweep(context, document, uploads, created_by), new_id("sweep")
    evaluation = draft.jobs[0].spec["evaluation"]
    sweep = Sweep(
        id=sweep_id,
        name=draft.spec.name,
        spec=draft.stored_spec,
        sources=_store_sources(context, draft, sweep_id).model_dump(mode="json"),
        metric=evaluation["metric"],
        mode=evaluation["mode"],
        warnings=draft.warnings,
        idempotency_key=key,
        request_sha256=request,
        created_by=created_by,
        state=State.QUEUED,
    )
    try:
        _insert(context, sweep, draft)
    except (IntegrityError, InvalidSpec):
        context.storage.remove(sweep_key(sweep_id))
        for upload in uploads:
            upload.is_kept = False
        if earlier := _repeated(context, key, request):
            return earlier
        raise
    context.dispatcher.wake_for_sweep()
    return sweep_id


def _store_sources(context: Context, draft: SweepDraft, sweep_id: str) -> SweepSources:
    sources = SweepSources(files=draft.files)
    for job in draft.jobs:
        job.publish_uploads()
        init = parse_spec(job.document).spec.init
        if job.fork and init and start_key(init) not in sources.starts:
            found, key = job.fork.checkpoint, f"{sweep_key(sweep_id)}/start-{len(sources.starts)}"
            copy_checkpoint(context.storage, found, key)
            sources.starts[start_key(init)] = Start.model_validate(vars(found) | {"key": key})
    # Kept even if the commit seems to fail, as it may have happened. The reaper will see.
    for upload in draft.uploads:
        upload.is_kept = True
    return sources


def _insert(context: Context, sweep: Sweep, draft: SweepDraft) -> None:
    files = {each.file_id: each for job in draft.jobs for each in job.files if each.file_id}
    with context.database.write(sweep.created_by) as session:
        session.add_all([sweep, *draft.uploads.values()])
        session.flush()
        for file_id, file in files.items():
            if not hold_file(session.connection(), file_id):
                raise refuse(f"job.{file.field}", f"{file.name} ({file_id}) has been deleted")
            session.add(SweepFile(sweep_id=sweep.id, file_id=file_id))


def _repeated(context: Context, key: str | None, request: str) -> str | None:
    if key is None:
        return None
    with context.database.read() as session:
        sweep = session.scalar(select(Sweep).where(Sweep.idempotency_key == key))
    if sweep and sweep.request_sha256 != request:
        raise Conflict(f"this Idempotency-Key was used for {sweep.id}, with another body")
    return sweep.id if sweep else None
