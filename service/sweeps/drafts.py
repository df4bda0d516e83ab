"""Checking a sweep, and the files and checkpoints that any of its trials may name."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from service.context import Context
from service.files.sources import model_url
from service.files.uploads import Upload
from service.job_spec.spec import file_references
from service.jobs.drafts import Draft, check_job, unused_warnings
from service.models import File, Json
from service.specs.base import faults_of
from service.specs.faults import InvalidSpec, refuse
from service.sweeps.paths import is_within, with_params
from service.sweeps.search_check import Probe, locate, probe_search, search_warnings
from service.sweeps.sources import Named, files_key, start_key
from service.sweeps.spec import MAX_TRIALS, SweepSpec

MAX_SETS_OF_FILES = 50


@dataclass(frozen=True)
class SweepDraft:
    spec: SweepSpec
    """With the files named as they were submitted."""
    jobs: list[Draft]
    """Enough trials to name every file and checkpoint once."""
    warnings: list[str]

    @property
    def uploads(self) -> dict[Upload, File]:
        return {upload: file for each in self.jobs for upload, file in each.uploads.items()}

    @property
    def files(self) -> dict[str, Named]:
        """Under the names that were written, and under the stored ones."""
        found: dict[str, Named] = {}
        for draft in self.jobs:
            for field in dict.fromkeys(each.field for each in draft.files):
                written, stored = (_at(spec, field) for spec in (draft.spec, draft.stored_spec))
                named = Named(stored=stored, files=[f for f in draft.files if f.field == field])
                found |= {files_key(field, written): named, files_key(field, stored): named}
        return found

    @property
    def stored_spec(self) -> Json:
        """Its job names the request's own files by their ids, so it can be submitted again."""
        spec, first = self.spec.stored(), self.jobs[0]
        fixed = {
            field: _at(first.stored_spec, field)
            for field in {each.field for each in first.files}
            if not any(
                is_within(field, path) or is_within(path, field) for path in self.spec.search
            )
        }
        labels = {"labels": first.spec["labels"]} if "labels" in spec["job"] else {}
        return spec | {"job": with_params(spec["job"], fixed) | labels}


def check_sweep(
    context: Context, document: object, uploads: Sequence[Upload], created_by: str | None
) -> SweepDraft:
    """Writes nothing. Raises `InvalidSpec`."""
    spec, warnings = _parse(document)
    probes = probe_search(spec)
    jobs = []
    for probe in _naming_all_sources(probes):
        try:
            jobs.append(
                check_job(context, with_params(spec.job, probe.params), uploads, created_by)
            )
        except InvalidSpec as error:
            raise InvalidSpec(locate(spec, fault) for fault in error.faults) from None
    lengths = [each.spec.train.steps for each in probes if each.spec]
    if spec.halving and all(steps and steps <= spec.halving.first_steps for steps in lengths):
        raise refuse(
            "halving.first_steps", f"should be below the job's {max(filter(None, lengths)):,} steps"
        )
    restored = [
        j.fork.checkpoint.step for j in jobs if j.fork and j.spec["init"]["restore"] == "all"
    ]
    if spec.halving and spec.halving.first_steps <= max(restored, default=0):
        problem = (
            f"should be above {max(restored):,}, the step from which init has the trials go on"
        )
        raise refuse("halving.first_steps", problem)
    draft = SweepDraft(
        spec.model_copy(update={"name": spec.name or jobs[0].spec["name"]}), jobs, warnings
    )
    of_one_job = unused_warnings(uploads, jobs[0].uploads)
    warnings += [each for each in jobs[0].warnings if each not in of_one_job]
    warnings += [*unused_warnings(uploads, draft.uploads), *search_warnings(spec, probes)]
    return draft


def _parse(document: object) -> tuple[SweepSpec, list[str]]:
    if not isinstance(document, dict) or ("task" in document and "job" not in document):
        raise refuse("spec", "should be a mapping with a job's spec under job, and search")
    given = {key: value for key, value in document.items() if value is not None}
    try:
        spec = SweepSpec.model_validate(given)
    except ValidationError as error:
        raise InvalidSpec(faults_of(error)) from None
    if spec.sampler != "grid" or ("trials" in given and spec.trials <= spec.grid_size):
        return spec, []
    if (size := spec.grid_size) > MAX_TRIALS:
        raise refuse(
            "trials", f"the grid has {size:,} points, and a sweep at most {MAX_TRIALS:,} trials"
        )
    capped = [f"The grid has only {size:,} points, so there are that many trials."]
    return spec.model_copy(update={"trials": size}), capped * ("trials" in given)


def _naming_all_sources(probes: list[Probe]) -> list[Probe]:
    chosen, seen = [], set[str]()
    for probe in probes:
        if spec := probe.spec:
            named = file_references(spec.data, spec.model, spec.init)
            keys = {files_key(field, _at(dict(spec), field)) for field, _ in named}
            keys |= {start_key(spec.init)} if spec.init and spec.init.job else set()
            keys |= {files_key(*folder)} if (folder := model_url(spec.model)) else set()
            chosen += [probe] * bool(keys - seen)
            seen |= keys
    if len(chosen) > MAX_SETS_OF_FILES:
        raise refuse("search", f"may choose among at most {MAX_SETS_OF_FILES} files or checkpoints")
    return chosen


def _at(spec: Json, field: str) -> str | list[str]:
    section, name = field.split(".")
    value: str | list[str] = dict(spec[section])[name]
    return value
