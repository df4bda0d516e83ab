"""Finding a page of jobs, with work that follows the page's size and not the table's.

The queries are shaped so that only one index suits each. SQLite keeps no statistics by which to
choose, and neither database can merge several ranges of an index in order.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    bindparam,
    column,
    func,
    literal_column,
    or_,
    select,
    text,
    true,
    union_all,
    values,
)
from sqlalchemy.orm import Session, selectinload

from service.jobs.states import get_job
from service.jobs.text_search import has_words, is_whole_name
from service.models import Job, Label, State
from service.models.job import MAX_INDEXED_NAME_LENGTH, has_indexed_name

# So many jobs are sorted sooner than they are found among all the others.
FEW = 2000
MAX_LABEL_KEY_LENGTH = 200

Condition = ColumnElement[bool]


class Search(NamedTuple):
    states: Collection[str] = ()
    name: str | None = None
    labels: Collection[str] = ()
    """`key:value`, or a key alone."""
    created_by: str | None = None
    text: str = ""
    """Looked for in every job that passes the rest, as no index holds parts of names."""
    sweep: str | None = None
    has_trials: bool = True
    """Without `sweep`: whether the trials of all sweeps pass."""


class Filter(NamedTuple):
    """A job passes if it is in any of the ranges. An index has each in the order of the ids."""

    job_id: ColumnElement[str]
    ranges: list[Condition]

    def ids(self) -> list[Select[Any]]:
        return [select(self.job_id).where(each) for each in self.ranges]

    def passes(self, job_id: Any) -> Condition:
        return _has_row(self.job_id == job_id, or_(*self.ranges))


def _has_row(*conditions: Condition) -> Condition:
    """Not EXISTS, which PostgreSQL makes a join of, and then weighs every order of the joins."""
    return select(literal_column("1")).where(*conditions).limit(1).scalar_subquery().is_not(None)


def newest(session: Session, search: Search, after: str | None, limit: int) -> Sequence[Job]:
    """Jobs whose whole name is the search's text come first."""
    filters = [*_filters(session, search), *_state_filter(search), *_sweep_filter(search)]
    if not search.text.split():
        return _load(session, _newest_ids(session, filters, after, limit))
    jobs, found = Job.__table__.alias(), []
    is_exact = is_whole_name(jobs.c.name, search.text)
    if not after or session.scalar(select(is_exact).where(jobs.c.id == after)):
        exact = Filter(jobs.c.id, [is_exact])
        found, after = _newest_ids(session, filters, after, limit, exact), None
    others = Filter(jobs.c.id, [has_words(jobs, search.text) & ~is_exact])
    found += _newest_ids(session, filters, after, limit - len(found), others)
    return _load(session, found)


def _newest_ids(
    session: Session, indexed: list[Filter], after: str | None, limit: int, *unindexed: Filter
) -> list[str]:
    if len(indexed) > 1:
        indexed = sorted(indexed, key=lambda each: _size(session, each))
    rarest, *others = [*indexed, *unindexed] or [Filter(Job.id.expression, [true()])]
    conditions = [each.passes(rarest.job_id) for each in others]
    conditions += [rarest.job_id < after] if after else []
    found: set[str] = set()
    for ids in rarest.ids():
        found.update(
            session.scalars(ids.where(*conditions).order_by(rarest.job_id.desc()).limit(limit))
        )
    return sorted(found, reverse=True)[:limit]


def best(session: Session, search: Search, after: str | None, limit: int) -> Sequence[Job]:
    """By the name of their metric, and of equal ones the newest first. The unscored come last."""
    filters = [*_filters(session, search), *_sweep_filter(search)]
    states = search.states or list(State)
    sizes = [_size(session, each) for each in filters]
    source: Condition = Job.state == bindparam("state")
    parts = [{"state": state} for state in states]
    if sizes and min(sizes) < FEW:
        rarest = filters.pop(sizes.index(min(sizes)))
        source, parts = Job.id.in_(union_all(*rarest.ids())), [{}]
        filters += _state_filter(search)
    jobs = select(Job.id, Job.best_metric, Job.best_rank).where(
        source, has_words(Job.__table__, search.text), *(each.passes(Job.id) for each in filters)
    )
    order = (Job.best_metric, Job.best_rank, Job.id.desc())
    found: list[str] = []
    for stretch in _stretches(get_job(session, after) if after else None):
        if len(found) < limit:
            query = jobs.where(stretch).order_by(*order).limit(limit)
            rows = [row for part in parts for row in session.connection().execute(query, part)]
            rows.sort(key=lambda row: row.id, reverse=True)
            rows.sort(key=lambda row: (row.best_metric or "", row.best_rank or 0))
            found += [row.id for row in rows]
    return _load(session, found[:limit])


def _stretches(last: Job | None) -> list[Condition]:
    """What follows `last`, in order."""
    unranked = Job.best_metric.is_(None) & Job.best_rank.is_(None)
    if last is None:
        return [Job.best_metric.is_not(None), unranked]
    if last.best_metric is None:
        return [unranked & (Job.id < last.id)]
    alike = Job.best_metric == last.best_metric
    worse = alike & (Job.best_rank > last.best_rank)
    tied = alike & (Job.best_rank == last.best_rank) & (Job.id < last.id)
    return [tied, worse, Job.best_metric > last.best_metric, unranked]


def _filters(session: Session, search: Search) -> list[Filter]:
    if len(search.labels) > 1 and session.get_bind().dialect.name == "postgresql":
        # It would compile each subquery, which takes far longer than to run them all.
        session.execute(text("SET LOCAL jit = off"))
    filters = [_label_filter(session, label) for label in dict.fromkeys(search.labels)]
    if search.name is not None:
        jobs = Job.__table__.alias()
        is_named = jobs.c.name == search.name
        if len(search.name) <= MAX_INDEXED_NAME_LENGTH:
            is_named &= has_indexed_name(jobs.c.name)
        filters.append(Filter(jobs.c.id, [is_named]))
    if search.created_by is not None:
        jobs = Job.__table__.alias()
        filters.append(Filter(jobs.c.id, [jobs.c.created_by == search.created_by]))
    return filters


def _sweep_filter(search: Search) -> list[Filter]:
    """It goes last: of filters that many jobs pass, the first is taken for the rarest."""
    jobs, is_needed = Job.__table__.alias(), search.sweep is not None or not search.has_trials
    return [Filter(jobs.c.id, [jobs.c.sweep_id == search.sweep])] if is_needed else []


def _state_filter(search: Search) -> list[Filter]:
    jobs = Job.__table__.alias()
    ranges = [jobs.c.state == state for state in search.states]
    return [Filter(jobs.c.id, ranges)] if ranges else []


def _label_filter(session: Session, label: str) -> Filter:
    labels = Label.__table__.alias()
    # A key may hold a colon too.
    colons = [at for at, each in enumerate(label[: MAX_LABEL_KEY_LENGTH + 1]) if each == ":"]
    if len(colons) > 1:
        keys = _keys_in_use(session, [label[:at] for at in colons])
        colons = [at for at in colons if label[:at] in keys]
    pairs = [(labels.c.key == label[:at]) & (labels.c.value == label[at + 1 :]) for at in colons]
    return Filter(labels.c.job_id, [labels.c.key == label, *pairs])


def _keys_in_use(session: Session, keys: list[str]) -> set[str]:
    wanted = values(column("key", Text), name="wanted").data([(key,) for key in keys]).cte()
    return set(session.scalars(select(wanted.c.key).where(_has_row(Label.key == wanted.c.key))))


def _size(session: Session, which: Filter) -> int:
    """Counts no further than `FEW`."""
    some = union_all(*which.ids()).limit(FEW).subquery()
    return session.execute(select(func.count()).select_from(some)).scalar_one()


def _load(session: Session, ids: list[str]) -> list[Job]:
    jobs = session.scalars(select(Job).where(Job.id.in_(ids)).options(selectinload(Job.labels)))
    by_id = {job.id: job for job in jobs}
    return [by_id[each] for each in ids]
