"""From a spec and its files to a dataset."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from service.data.cache import Cache, NotCached
from service.data.codec import DataContext
from service.data.description import FileReading
from service.data.examples import Dataset
from service.data.files import InvalidData, Source
from service.data.formats import inspect_start
from service.data.framing import FindProcessor
from service.data.parent import Parent
from service.data.tokenizer import TextTokenizer
from service.data.workspace import Workspace
from service.inputs import INPUTS
from service.job_spec.spec import JobSpec
from service.protocol import JobInputs
from service.specs.faults import NO_EFFECT, InvalidSpec, refuse
from service.storage import prepared
from service.tasks import TASKS
from service.tasks.columns import select_columns

SAMPLE_FILES = 4

_USUAL_COMPRESSION = 4


def prepare(
    inputs: JobInputs,
    tokenizer: TextTokenizer | None = None,
    parent: Parent | None = None,
    quick_bytes: float = math.inf,
    find_processor: FindProcessor | None = None,
) -> Dataset:
    """Raises `InvalidSpec` or `InvalidData`. A text model needs its `tokenizer`.

    Of files beyond `quick_bytes` that no job has read, it takes only the first rows. Those may
    lack some labels and categories, and their warnings count only themselves.
    """
    spec = inputs.spec
    train, validation, test = map(inputs.sources, ("data.train", "data.validation", "data.test"))
    workspace, read = (
        Workspace(Cache(inputs.cache, hold=prepared.hold), train, validation, test),
        partial(_dataset, spec, tokenizer, parent, find_processor),
    )
    if sum(map(_likely_bytes, workspace.sources)) <= quick_bytes:
        return read(workspace)
    with suppress(NotCached):
        return read(replace(workspace, cache=replace(workspace.cache, may_build=False)))
    sample = Workspace(
        workspace.cache, train[:SAMPLE_FILES], validation[:1], test[:1], is_sample=True
    )
    # A column may be empty or absent at first, so only the whole file's types can refuse a job.
    with suppress(InvalidSpec, InvalidData):
        return read(replace(sample, inspect=inspect_start))
    return read(sample)


def _likely_bytes(source: Source) -> int:
    is_compressed = source.name.lower().endswith((".gz", ".parquet"))
    return source.path.stat().st_size * (_USUAL_COMPRESSION if is_compressed else 1)


def _dataset(
    spec: JobSpec,
    tokenizer: TextTokenizer | None,
    parent: Parent | None,
    find_processor: FindProcessor | None,
    workspace: Workspace,
) -> Dataset:
    infos = workspace.infos()
    for option in spec.data.read.model_dump(exclude_none=True):
        if all(getattr(info.read, option) is None for each in infos.values() for _, info in each):
            raise refuse(f"data.read.{option}", f"{NO_EFFECT} on files of this format")
    selection = select_columns(spec.task, spec.model, spec.data, infos, parent)
    if INPUTS[selection.input].gives == "tokens" and tokenizer is None:
        raise refuse("model.name", "the model reads pictures, and this job gives it text")
    context = DataContext(
        workspace, spec.data, selection, tokenizer, spec.model.is_users_own, parent, find_processor
    )
    dataset: Dataset = resolve_name(TASKS[spec.task].implementation).dataset(context)
    return replace(
        dataset,
        warnings=[*selection.warnings, *dataset.warnings],
        columns=dataset.columns or selection.uses,
        files=[
            FileReading(field=f"data.{field}", name=name, format=info.format, read=info.read)
            for field, files in infos.items()
            for name, info in files
        ],
        input=selection.input,
        is_whole=not workspace.is_sample,
    )
