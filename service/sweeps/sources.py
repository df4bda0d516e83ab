"""What a sweep's trials may name, as it was at submission. A worker makes jobs from this alone."""

from pydantic import BaseModel

from service.files.sources import NamedFile
from service.job_spec.spec import JobSpec, file_references
from service.models import Checkpoint, Json
from service.specs.faults import refuse
from service.specs.init import Init
from service.sweeps.spec import canonical

UNCHECKED = "this value was not among those that were checked when the sweep was submitted"


class Named(BaseModel):
    stored: str | list[str]
    """The field's value, with uploads named by their ids."""
    files: list[NamedFile]


class Start(BaseModel):
    """The sweep's own copy of a checkpoint, so that all trials start from the same weights."""

    job_id: str
    step: int
    key: str
    size: int
    metrics: Json


class SweepSources(BaseModel):
    files: dict[str, Named] = {}
    """By `files_key`."""
    starts: dict[str, Start] = {}
    """By `start_key`."""

    def resolve(self, spec: JobSpec) -> tuple[Json, list[NamedFile], Checkpoint | None]:
        """The spec to store, its files, and what it starts from. Raises `InvalidSpec`."""
        stored, files = spec.model_dump(mode="json"), []
        for field, _ in file_references(spec.data, spec.model, spec.init):
            section, name = field.split(".")
            if (named := self.files.get(files_key(field, stored[section][name]))) is None:
                raise refuse(field, UNCHECKED)
            stored[section][name] = named.stored
            files += named.files
        if not (spec.init and spec.init.job):
            return stored, files, None
        if (start := self.starts.get(start_key(spec.init))) is None:
            raise refuse("init", UNCHECKED)
        stored["init"] |= {"job": start.job_id, "checkpoint": start.step}
        return stored, files, Checkpoint(**start.model_dump())


def files_key(field: str, value: object) -> str:
    return canonical([field, value])


def start_key(init: Init) -> str:
    return canonical([init.job, init.checkpoint])
