"""Submitting, cancelling and deleting predictions."""

from typing import Annotated

from pydantic import Field
from sqlalchemy.orm import Session

from service.context import Context
from service.errors import Conflict, NotFound
from service.files.uploads import Upload
from service.jobs.checkpoints import copy_checkpoint, find_checkpoint
from service.jobs.creation import hold_file
from service.jobs.predictions import states
from service.jobs.predictions.checks import check_file, position_warnings
from service.jobs.states import get_job
from service.models import (
    FINISHED,
    PREDICTION_PREFIX,
    Job,
    JobData,
    Prediction,
    State,
    new_id,
)
from service.models.database import after_commit
from service.scheduling.members import read_members
from service.scheduling.requirements import read_requirements
from service.specs.base import Name, Section
from service.specs.data import Read
from service.specs.faults import InvalidSpec, refuse
from service.specs.init import CheckpointName
from service.storage import keys
from service.tasks import TASKS

MAX_KEPT_COLUMNS = 1000


class PredictionOptions(Section):
    keep: Annotated[list[Name], Field(max_length=MAX_KEPT_COLUMNS)] = []
    """Columns of the file to copy beside the answers, such as an id."""
    checkpoint: CheckpointName = "best"
    read: Read = Read()
    """What is not set here or with the stored file is as for the job's training file."""


def submit(
    context: Context,
    job_id: str,
    file: str | Upload,
    options: PredictionOptions,
    created_by: str | None,
) -> Prediction:
    """Raises `InvalidSpec`, as for a column that the file lacks."""
    with context.database.read() as session:
        job = get_job(session, job_id)
        checkpoint = find_checkpoint(session, job, options.checkpoint)
        data, inherited = session.get(JobData, job_id), _training_read(job)
    if reason := TASKS[job.spec["task"]].why_no_predictions:
        raise refuse("task", reason)
    columns = data.description["columns"] if data else []
    features = [column["name"] for column in columns if column["use"] == "feature"]
    keep = list(dict.fromkeys(options.keep))
    # The worker finds these, whatever the file calls them.
    pictures = [at["name"] for at in columns if (at["type"], at["use"]) == ("image", "feature")]
    by_name = [name for name in features if name not in pictures]
    named, names = check_file(context, file, options.read, inherited, by_name, keep)
    # Only its path tells which picture of an archive an answer is for.
    if named.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", "/")):
        keep = [name for name in pictures if name not in keep] + keep
    prediction = Prediction(
        id=new_id(PREDICTION_PREFIX),
        job_id=job_id,
        checkpoint=checkpoint.step,
        file_name=named.name,
        file_id=named.file_id,
        has_own_file=isinstance(file, Upload),
        file_sha256=named.sha256,
        read_options=named.read_options,
        keep=keep,
        warnings=position_warnings(named, names, [each["name"] for each in columns], features),
        created_by=created_by,
        state=State.QUEUED,
        priority=job.priority,
        needs=_needs(job),
        max_attempts=job.spec["max_attempts"],
    )
    try:
        copy_checkpoint(context.storage, checkpoint, keys.checkpoint_copy_key(prediction.id))
        if isinstance(file, Upload):
            file.store_as(keys.sent_file_key(prediction.id))
    except Exception:
        context.storage.remove(keys.prediction_key(prediction.id))
        raise
    try:
        with context.database.write() as session:
            _queue(session, context, prediction)
    # After any other error the commit may have happened. The reaper will see.
    except (InvalidSpec, NotFound):
        context.storage.remove(keys.prediction_key(prediction.id))
        raise
    return prediction


def _queue(session: Session, context: Context, prediction: Prediction) -> None:
    """The locks keep the job and the file from being deleted meanwhile."""
    get_job(session, prediction.job_id, lock=True)
    if prediction.file_id and not hold_file(session.connection(), prediction.file_id):
        raise refuse("file", f"{prediction.file_name} ({prediction.file_id}) has been deleted")
    session.add(prediction)
    after_commit(session, context.dispatcher.wake_for_job)


def _training_read(job: Job) -> Read:
    uploaded = next(each.read_options for each in job.inputs if each.field == "data.train")
    asked = Read.model_validate(job.spec["data"].get("read") or {})
    return asked.over(Read.model_validate(uploaded or {}))


def _needs(job: Job) -> str:
    """One device of the kind that the job last trained on."""
    required = read_requirements(job.needs)._replace(devices_per_host=1, hosts=1)
    members = read_members(job.members)
    kind = members[0].devices[0].partition(":")[0] if members else "cpu"
    return required._replace(device=kind).text


def cancel(session: Session, context: Context, prediction: Prediction) -> None:
    states.cancel(prediction)
    if prediction.state == State.CANCELLED:
        after_commit(session, lambda: context.storage.remove(keys.prediction_key(prediction.id)))


def delete(session: Session, context: Context, prediction: Prediction) -> None:
    if prediction.state not in FINISHED:
        raise Conflict(f"the prediction's state is {prediction.state}: cancel it first")
    session.delete(prediction)
    after_commit(session, lambda: context.storage.remove(keys.prediction_key(prediction.id)))
