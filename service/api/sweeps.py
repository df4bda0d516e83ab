"""Sweeps."""

from collections.abc import Callable
from typing import Annotated

from flask import Response, request
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from service.api.access import caller, check_owner
from service.api.bodies import read_mapping, read_submission
from service.api.jobs import PlanView, planned_job
from service.api.openapi import Resource, checked
from service.api.shared import (
    CommaList,
    Page,
    PageQuery,
    check_choices,
    context,
    newest_page,
    reply,
)
from service.jobs.full_disk import write_despite_full_disk
from service.jobs.views import View
from service.models import Json, State, Sweep
from service.specs.base import Section
from service.specs.faults import InvalidSpec
from service.sweeps import plan, steering, submission
from service.sweeps.drafts import check_sweep
from service.sweeps.scheduler import advance
from service.sweeps.search_check import locate
from service.sweeps.spec import SweepSpec, TrialCount
from service.sweeps.views import SweepSummary, SweepView, summarise, view_sweep

blueprint = Resource("sweeps", __name__)


class SweepPlan(View):
    spec: Json
    metric: str
    mode: str
    trials: int
    draws: list[Json]
    """The params of the first trials, as far as they depend on no score."""
    rungs: list[plan.PlannedRung]
    steps: int | None
    """Of all trials together, if none fails or stops early."""
    steps_without_halving: int | None
    job: PlanView
    """Of one combination."""
    warnings: list[str]


class SweepQuery(PageQuery):
    state: CommaList = []
    """One or more, separated by commas."""
    name: str | None = None


class MoreTrials(Section):
    trials: Annotated[TrialCount, Field(examples=[50])]
    """In all."""


@blueprint.operation(
    "POST /sweeps",
    SweepView,
    status=201,
    body=SweepSpec,
    headers={"Idempotency-Key": "A repeat gives the same sweep; with another body, 409."},
)
def submit_sweep() -> Response:
    """Start a sweep. Its files are sent as a job's are."""
    key = request.headers.get("Idempotency-Key") or None
    sweep_id = submission.submit(context(), *read_submission(), caller().name, key)
    return reply(_view(sweep_id), 201, Location=f"/sweeps/{sweep_id}")


@blueprint.operation("POST /sweeps/plan", SweepPlan, body=SweepSpec)
def plan_sweep() -> Response:
    """Show a sweep's trials, its rungs, and the steps that halving saves.

    A worker builds one trial's model on its CPU. Nothing is stored.
    """
    draft = check_sweep(context(), *read_submission(), caller().name)
    spec = draft.spec
    try:
        job = planned_job(draft.jobs[0])
    except InvalidSpec as error:
        raise InvalidSpec(locate(spec, fault) for fault in error.faults) from None
    rungs, of_draft = plan.planned_rungs(spec, job.steps), draft.jobs[0].warnings
    warnings = [*draft.warnings, *(each for each in job.warnings if each not in of_draft)]
    view = SweepPlan(
        spec=spec.stored(),
        metric=job.spec["evaluation"]["metric"],
        mode=job.spec["evaluation"]["mode"],
        trials=spec.trials,
        draws=plan.known_draws(spec),
        rungs=rungs,
        steps=job.steps and plan.total_steps(spec, rungs, job.steps),
        steps_without_halving=job.steps and spec.trials * job.steps,
        job=job,
        warnings=[*warnings, *plan.plan_warnings(spec, job.steps)],
    )
    return reply(view)


@blueprint.operation("GET /sweeps", Page[SweepSummary])
def list_sweeps(session: Session, query: SweepQuery) -> Response:
    """List sweeps, newest first, without their trials."""
    check_choices("state", query.state, State)
    sweeps = select(Sweep).where(Sweep.state.in_(query.state)) if query.state else select(Sweep)
    sweeps = sweeps if query.name is None else sweeps.where(Sweep.name == query.name)
    return newest_page(session, sweeps, Sweep.id, query, lambda each: summarise(session, each))


@blueprint.operation("GET /sweeps/<sweep_id>", SweepView)
def get_sweep(sweep_id: str) -> Response:
    """Show a sweep with all its trials."""
    return reply(_view(sweep_id))


@blueprint.operation("PATCH /sweeps/<sweep_id>", SweepView, body=MoreTrials)
def extend_sweep(sweep_id: str) -> Response:
    """Give a sweep more trials.

    All are ranked anew at each rung, so an earlier loser may be promoted after all.
    """
    trials = checked(MoreTrials, read_mapping('{"trials": 50}')).trials
    return _steer(sweep_id, lambda session, sweep: steering.add_trials(session, sweep, trials))


@blueprint.operation("DELETE /sweeps/<sweep_id>", status=204)
def delete_sweep(sweep_id: str) -> Response:
    """Delete a finished sweep, with the jobs of all its trials."""
    with context().database.read() as session:
        check_owner(steering.get_sweep(session, sweep_id))
    steering.delete_sweep(context(), sweep_id, caller().name)
    return Response(status=204)


@blueprint.operation("POST /sweeps/<sweep_id>/cancel", SweepView)
def cancel_sweep(sweep_id: str) -> Response:
    """End a sweep and its trials. Their checkpoints stay."""
    return _steer(sweep_id, steering.cancel)


@blueprint.operation("POST /sweeps/<sweep_id>/pause", SweepView)
def pause_sweep(sweep_id: str) -> Response:
    """Pause a sweep's trials, and draw no more."""
    return _steer(sweep_id, steering.pause)


@blueprint.operation("POST /sweeps/<sweep_id>/resume", SweepView)
def resume_sweep(sweep_id: str) -> Response:
    """Go on with a paused, failed or cancelled sweep."""
    return _steer(sweep_id, steering.resume)


def _steer(sweep_id: str, change: Callable[[Session, Sweep], None]) -> Response:
    def changed(session: Session) -> str:
        change(session, sweep := steering.get_sweep(session, sweep_id, lock=True))
        return sweep.state

    state = write_despite_full_disk(context(), caller().name, changed, deletes=False)
    # Its trials stop now. A second turn sees whether that is all done.
    if state in (State.PAUSING, State.CANCELLING) and advance(context(), sweep_id):
        advance(context(), sweep_id)
    context().dispatcher.wake_for_sweep()
    return reply(_view(sweep_id))


def _view(sweep_id: str) -> Json:
    with context().database.read() as session:
        return view_sweep(session, steering.get_sweep(session, sweep_id))
