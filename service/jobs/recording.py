"""Storing what a trainer reports, in the order in which it was reported."""

from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import ColumnElement, delete, exists, func, insert, select
from sqlalchemy.orm import Session

from service import protocol
from service.jobs import rungs, states, steering
from service.jobs.initial_scores import keep_initial_scores
from service.jobs.job_logs import append_log
from service.jobs.reports import add_report
from service.jobs.views import view_job
from service.metrics import history
from service.models import Checkpoint, Event, Export, Histogram, Job, JobData, VariableList, now
from service.models.database import after_commit
from service.specs.export_formats import SAVED_MODEL
from service.storage import Storage
from service.webhooks import deliveries

Entry = protocol.Report | str
"""A report, or a piece of the trainer's output."""

PER_VARIABLE = ("grad_norm/", "var_norm/", "update_ratio/")


class Recorder:
    """For one attempt."""

    def __init__(self, storage: Storage, discard: Callable[..., object] | None = None) -> None:
        """`discard` removes keys from storage, perhaps later."""
        self._storage, self._appender = storage, history.Appender()
        self._discard = discard or storage.remove

    def record(self, session: Session, job: Job, entries: Sequence[Entry]) -> None:
        job.updated_at = now()
        blocks: list[tuple[int, protocol.Metrics]] = []
        if output := "".join(entry for entry in entries if isinstance(entry, str)):
            append_log(session, job, output)
        for entry in _with_scores_as_metrics(job, entries):
            if isinstance(entry, protocol.Metrics):
                # Metrics with no event between them make one message of the job's stream.
                job.sequence += not (blocks and blocks[-1][0] == job.sequence)
                blocks.append((job.sequence, entry))
                continue
            if isinstance(entry, protocol.Rewound | protocol.Outcome):
                self._store_metrics(session, job, blocks)
                blocks = []
            self._apply(session, job, entry)
        self._store_metrics(session, job, blocks)

    def _store_metrics(
        self, session: Session, job: Job, blocks: list[tuple[int, protocol.Metrics]]
    ) -> None:
        self._appender.append(session, job, blocks)
        latest = {name: values[-1] for _, block in blocks for name, values in block.values.items()}
        job.metrics = job.metrics | _headline(latest)

    def _apply(self, session: Session, job: Job, entry: Entry) -> None:
        match entry:
            case protocol.Status(message=message):
                job.status_message = message and states.storable(message)
            case protocol.Planned():
                _plan(session, job, entry)
            case protocol.ProgressReport():
                job.step, job.epoch = entry.step, entry.epoch
                job.skipped_steps, job.eta_seconds = entry.skipped_steps, entry.eta_seconds
                job.clipped_share = entry.clipped_share
                job.findings = [each.model_dump() for each in entry.findings]
            case protocol.Event():
                states.add_event(session, job, entry.type, entry.step, entry.message, entry.data)
            case protocol.RungScored():
                rungs.record_score(session, job, entry)
            case protocol.Histograms():
                _add_histograms(session, job, entry)
            case protocol.Saved():
                self._add_checkpoint(session, job, entry)
            case protocol.Rewound():
                self._rewind(session, job, entry)
            case protocol.Adjusted(number=number, step=step):
                steering.begin_adjustment(session, job, number, step)
            case protocol.Finished():
                self._appender.merge_all(session, job)
                add_export(session, self._storage, job, entry.export)
                job.export_step = entry.export.step
                if entry.lost_best:
                    _set_best(job, entry.best)
                if entry.export.format != SAVED_MODEL:
                    job.pinned = job.pinned | {"export_format": entry.export.format}
                for report in entry.reports:
                    add_report(session, job.id, report)
                job.run_warnings = [*job.run_warnings, *entry.warnings]
                states.succeed(session, job, entry.message)
            case protocol.Failed(code="worker_lost"):
                states.lose_attempt(session, job, entry.message)
            case protocol.Failed(is_fault_of_host=True) if job.sweep_id:
                # That worker drains, and must not have decided the sweep.
                states.lose_attempt(session, job, entry.message)
            case protocol.Failed():
                states.fail(session, job, entry.code, entry.message)
            case protocol.Stopped() if rungs.is_to_wait(job):
                rungs.wait(session, job)
            case protocol.Stopped() if job.preempted_for:
                states.release(session, job, f"it gave its devices to {job.preempted_for}")
            case protocol.Stopped():
                states.release(session, job, "its worker stopped")

    def _add_checkpoint(self, session: Session, job: Job, saved: protocol.Saved) -> None:
        new = saved.checkpoint
        self._remove(session, Checkpoint, job, Checkpoint.step.in_([new.step, *saved.pruned]))
        key = self._storage.key(new.folder)
        session.add(
            Checkpoint(job_id=job.id, step=new.step, key=key, size=new.size, metrics=new.metrics)
        )
        job.stored_bytes += new.size
        _set_best(job, saved.best)
        data = {"size": new.size, "best": bool(saved.best and saved.best.step == new.step)}
        states.add_event(
            session, job, "checkpoint", new.step, f"Saved checkpoint {new.step}.", data
        )

    def _rewind(self, session: Session, job: Job, rewound: protocol.Rewound) -> None:
        step, data = rewound.step, {"from_step": job.step, "reason": "restart"}
        history.void_after(session, job.id, step)
        self._remove(session, Checkpoint, job, Checkpoint.step > step)
        self._remove(session, Export, job, Export.step > step)
        session.execute(delete(Histogram).where(Histogram.job_id == job.id, Histogram.step > step))
        _set_best(job, rewound.best)
        job.step, job.metrics = step, _headline(history.latest_values(session, job.id, job.metrics))
        if rewound.rollback:
            job.rollbacks = [*job.rollbacks, rewound.rollback.model_dump()]
            data |= {
                "reason": "rollback",
                "learning_rate_scale": rewound.rollback.learning_rate_scale,
            }
        event = states.add_event(session, job, "rewind", step, rewound.message, data)
        if rewound.rollback:
            deliveries.record(session, "job.rolled_back", event, view_job(job).model_dump())

    def _remove(
        self,
        session: Session,
        table: type[Checkpoint | Export],
        job: Job,
        which: ColumnElement[bool],
    ) -> None:
        removal = delete(table).where(table.job_id == job.id, which)
        removed = session.execute(removal.returning(table.key, table.size)).all()
        keys = [each.key for each in removed]
        job.stored_bytes -= sum(each.size for each in removed)
        after_commit(session, lambda: keys and self._discard(*keys))


def _with_scores_as_metrics(job: Job, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Lazily, as each entry may depend on what those before it have done to the job."""
    for entry in entries:
        if isinstance(entry, protocol.InitialScores) and job.initial_scores is None:
            message, data = keep_initial_scores(job, entry)
            yield _points(entry.step, entry.metrics)
            yield protocol.Event(type="evaluation", step=entry.step, message=message, data=data)
        elif isinstance(entry, protocol.Finished) and entry.test_metrics:
            yield _points(max(job.step, entry.export.step), entry.test_metrics)
        yield entry


def _points(step: int, scores: dict[str, float]) -> protocol.Metrics:
    return protocol.Metrics(steps=[step], values={name: [at] for name, at in scores.items()})


def add_export(session: Session, storage: Storage, job: Job, file: protocol.ExportFile) -> None:
    earlier = session.get(Export, (job.id, file.step, file.format))
    if earlier and earlier.key != storage.key(file.path):
        replaced = earlier.key
        after_commit(session, lambda: storage.remove(replaced))
    job.stored_bytes += file.size - (earlier.size if earlier else 0)
    data = {"size": file.size, "format": file.format}
    session.merge(Export(job_id=job.id, step=file.step, key=storage.key(file.path), **data))
    message = f"Exported checkpoint {file.step} as {file.format}."
    states.add_event(session, job, "exported", file.step, message, data)


def was_rewound(session: Session, job_id: str, step: int, since_sequence: int) -> bool:
    """Whether what the job had at `step` has been voided."""
    rewinds = (Event.job_id == job_id, Event.sequence > since_sequence, Event.type == "rewind")
    return bool(session.scalar(select(exists().where(*rewinds, Event.step < step))))


def _headline(values: dict[str, float]) -> dict[str, float]:
    return {
        name: protocol.as_metric(value)
        for name, value in values.items()
        if not name.startswith(PER_VARIABLE)
    }


def _set_best(job: Job, best: protocol.Best | None) -> None:
    sign = 1 if job.spec["evaluation"]["mode"] == "min" else -1
    job.best, job.best_rank = (best.model_dump(), sign * best.value) if best else (None, None)
    job.best_metric = best.metric if best else None


def _plan(session: Session, job: Job, planned: protocol.Planned) -> None:
    job.total_steps, job.run_warnings = planned.steps, planned.warnings
    job.pinned = job.pinned | planned.pinned.model_dump(exclude_none=True)
    variables = [row.model_dump() for row in planned.variables]
    parameters = planned.parameters.model_dump()
    session.merge(VariableList(job_id=job.id, parameters=parameters, variables=variables))
    session.merge(JobData(job_id=job.id, description=planned.data.model_dump()))


def _add_histograms(session: Session, job: Job, report: protocol.Histograms) -> None:
    at_step = (Histogram.job_id == job.id, Histogram.step == report.step)
    before = session.scalar(select(func.count()).where(*at_step)) or 0
    rows = [
        {
            "job_id": job.id,
            "step": report.step,
            "position": position,
            "name": each.name,
            "histogram": each.model_dump(),
        }
        for position, each in enumerate(report.histograms, before)
    ]
    if rows:
        session.execute(insert(Histogram), rows)
