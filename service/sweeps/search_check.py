"""Telling a wrong path or range from combinations that merely do not go together."""

import math
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import cycle, islice
from typing import NamedTuple

from pydantic import JsonValue

from service.job_spec.parsing import faults_of_single_fields, parse_spec
from service.job_spec.spec import JobSpec
from service.models import Json
from service.specs.faults import Fault, InvalidSpec, listing, printable, refuse
from service.sweeps.paths import PATH, is_within, with_params
from service.sweeps.spec import Range, SweepSpec, canonical
from service.tasks import TASKS

PROBES = 100
MAX_PROBED_BYTES = 4 * 2**20
UNKNOWN = "unknown field"
# Of `data`. Trials that differ in these are scored on other rows.
SPLIT_FIELDS = {"validation", "validation_fraction", "split_seed", "split", "target", "weight"}


class Probe(NamedTuple):
    params: Json
    spec: JobSpec | None
    faults: list[Fault]


def probe_search(sweep: SweepSpec) -> list[Probe]:
    """Tries every choice and the ends of every range, in combinations. Raises `InvalidSpec`."""
    if malformed := [path for path in sweep.search if not PATH.fullmatch(path)]:
        example = "should be the path of a field, such as schedule.learning_rate or model.hidden[0]"
        raise InvalidSpec(Fault(f"search.{printable(path)}", example) for path in malformed)
    probes = [_probe(sweep.job, params) for params in _combinations(sweep)]
    if faults := list(_wrong_by_themselves(sweep, probes)):
        raise InvalidSpec(faults)
    if not (specs := [each.spec for each in probes if each.spec]):
        raise InvalidSpec(locate(sweep, fault) for fault in probes[0].faults)
    if len(metrics := {(each.evaluation.metric, each.evaluation.mode) for each in specs}) > 1:
        names = listing(sorted(f"{metric} ({mode})" for metric, mode in metrics))
        raise refuse("search", f"trials are ranked by one metric, and these would have {names}")
    if not all(each.data.evaluates for each in specs):
        fault = Fault("data.validation_fraction", "a sweep needs validation rows for its scores")
        raise InvalidSpec([locate(sweep, fault)])
    return probes


def search_warnings(sweep: SweepSpec, probes: list[Probe]) -> Iterator[str]:
    specs = [each.spec for each in probes if each.spec]
    if invalid := [each for each in probes if not each.spec]:
        field, message = invalid[0].faults[0]
        yield f"Some combinations will be failed trials, as they give no spec: {field}: {message}."
    splits = {each.data.model_dump_json(include=SPLIT_FIELDS) for each in specs}
    files = {canonical(each.data.train) for each in specs if not each.data.validation}
    if len(splits) > 1 or len(files) > 1:
        yield "The trials are scored on different rows, so the winner's may only be easier."
    if specs[0].evaluation.metric == "loss" and len({each.loss for each in specs}) > 1:
        yield "The trials differ in their loss, so that is no fair score: set evaluation.metric."
    tokenizers = {found[1] if (found := each.model.repository()) else None for each in specs}
    if len(tokenizers) > 1 and TASKS[specs[0].task].scores_per_token:
        yield (
            f"The {specs[0].evaluation.metric} is per token, and the trials may differ in their "
            "tokenizer. If they do, the winner's tokens may only be shorter."
        )


def locate(sweep: SweepSpec, fault: Fault) -> Fault:
    """From a fault of a trial's spec, one at the field of the sweep that caused it."""
    if (path := _owner(sweep, fault)) is None:
        return Fault(f"job.{fault.field}", fault.message)
    where = "" if fault.field == path else f"{fault.field}: "
    return Fault(f"search.{path}", where + fault.message)


def _owner(sweep: SweepSpec, fault: Fault) -> str | None:
    """The searched path that wrote the field, or that made it up on its way."""
    if around := [path for path in sweep.search if is_within(fault.field, path)]:
        return max(around, key=len)
    is_in_job = fault.field in sweep.job and fault.message.startswith(UNKNOWN)
    if is_in_job or not fault.message.startswith((UNKNOWN, "should be a valid")):
        return None
    return next((path for path in sweep.search if is_within(path, fault.field)), None)


def _combinations(sweep: SweepSpec) -> Iterable[Json]:
    draw, columns = random.Random(0), {path: _values(each) for path, each in sweep.search.items()}
    wanted = max(PROBES, *map(len, columns.values()))
    count = min(wanted, max(MAX_PROBED_BYTES // len(canonical(sweep.job)), 4))
    for path, values in columns.items():
        columns[path] = draw.sample(list(islice(cycle(values), count)), count)
    drawn = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return {canonical(params): params for params in drawn}.values()


def _values(searched: Range) -> list[JsonValue]:
    if not searched.ends:
        return list(searched.choice or ())
    low, high = searched.ends
    if values := searched.values:
        return list(dict.fromkeys(values[(len(values) - 1) * part // 7] for part in range(8)))
    # Just inside, as a field such as a dropout may take all but the end itself.
    return [math.nextafter(low, high), low + (high - low) / math.pi, math.nextafter(high, low)]


def _probe(job: Json, params: Json) -> Probe:
    try:
        return Probe(params, parse_spec(with_params(job, params)).spec, [])
    except InvalidSpec as error:
        return Probe(params, None, error.faults)


def _wrong_by_themselves(sweep: SweepSpec, probes: list[Probe]) -> Iterator[Fault]:
    """A value that its field never takes. Whether a field exists may depend on a searched type."""
    blamed: set[str] = set()
    for probe in (each for each in probes if each.faults):
        with suppress(InvalidSpec):
            for fault in faults_of_single_fields(with_params(sweep.job, probe.params)):
                if (path := _owner(sweep, fault)) is None or path in blamed:
                    continue
                is_of_value = fault.field != path and is_within(fault.field, path)
                is_of_type = fault.message.startswith((UNKNOWN, "is required"))
                if not is_of_type or (is_of_value and fault.message.startswith(UNKNOWN)):
                    blamed.add(path)
                    field, message = locate(sweep, fault)
                    yield Fault(field, f"{message} ({_described(sweep, path, probe)})")


def _described(sweep: SweepSpec, path: str, probe: Probe) -> str:
    value = probe.params[path]
    if isinstance(value, float) and sweep.search[path].ends:
        return f"the range includes {value:.6g}"
    return f"it may be {printable(canonical(value))}"
