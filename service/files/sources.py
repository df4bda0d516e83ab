"""From a spec and the files that it names to the inputs of a trainer."""

from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from service.context import Context
from service.data.files import InvalidData, Source
from service.data.locations import is_object_url
from service.files.folders import as_picture_folder, folder_download
from service.files.object_urls import object_download
from service.files.urls import allowed_folder, hash_url, is_url
from service.job_spec.spec import JobSpec
from service.models import Job, Json
from service.networks import Model
from service.protocol import JobInputs, Pinned
from service.specs.data import Read
from service.storage import StorageError
from service.storage.inputs import Download, LocalFile
from service.storage.keys import REQUESTS, attempt_key, file_key, init_key


class NamedFile(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    field: str
    name: str
    file_id: str | None = None
    key: str | None = Field(None, exclude=True)
    """In storage, of an upload that is no stored file."""
    sha256: str | None = None
    read_options: Json | None = None


class Sources(BaseModel):
    """Means the same on every host, unlike the paths of `JobInputs`."""

    spec: Json
    files: list[NamedFile]
    init_key: str | None
    pinned: Json = {}
    is_legacy: bool = False
    working_key: str = REQUESTS
    """What `gather` downloads stays on its host until this key is evicted."""

    @classmethod
    def of(cls, job: Job) -> "Sources":
        return cls(
            spec=job.spec,
            files=[NamedFile.model_validate(each) for each in job.inputs],
            init_key=init_key(job.id) if job.init_job_id else None,
            pinned=job.pinned,
            is_legacy=job.is_legacy,
            working_key=attempt_key(job.id, job.attempt),
        )


def model_url(model: Model | None) -> tuple[str, str] | None:
    """The field and the URL, where a model or its tokenizer comes from a folder."""
    repository = model.repository() if model else None
    return repository if repository and is_url(repository[1]) else None


def gather(sources: Sources, context: Context) -> JobInputs:
    """Downloads what is not on this host, and fills in the hashes that `sources` lacks.

    Raises `InvalidData` or `StorageError`.
    """
    spec, files = JobSpec.model_validate(sources.spec), defaultdict(list)
    if folder := model_url(spec.model):
        allowed_folder(folder[1], context.settings)
    key = f"{sources.working_key}/inputs"
    places = [_locate(file, context) for file in sources.files]
    downloads = iter(context.inputs.hold([at for at in places if isinstance(at, Download)], key))
    for file, place in zip(sources.files, places, strict=True):
        path, sha256 = next(downloads) if isinstance(place, Download) else place
        if file.sha256 not in (None, sha256):
            raise InvalidData(f"{file.name} has changed since the job's first attempt")
        file.sha256 = sha256
        read = Read.model_validate(file.read_options or {})
        files[file.field].append(Source(file.name, path, sha256, read))
    init = sources.init_key
    return JobInputs(
        spec=spec,
        files=files,
        cache=context.settings.cache_folder,
        init_checkpoint=context.storage.fetch(init, f"{key}/init") if init else None,
        pinned=Pinned.model_validate(sources.pinned),
        is_legacy=sources.is_legacy,
    )


def _locate(file: NamedFile, context: Context) -> LocalFile | Download:
    if file.file_id and file.sha256:
        name = f"{file.name} ({file.file_id})"
        return _locate_upload(name, file_key(file.file_id), file.sha256, context)
    if file.key and file.sha256:
        return _locate_upload(file.name, file.key, file.sha256, context)
    if file.name.endswith("/") and as_picture_folder(file.name, context):
        return folder_download(file.name, context)
    if is_object_url(file.name):
        return object_download(file.name, context)
    return LocalFile(*hash_url(file.name, context.settings))


def _locate_upload(name: str, key: str, sha256: str, context: Context) -> LocalFile | Download:
    gone = f"{name} is no longer in storage"
    if (found := context.storage.find(key)) is None:
        raise InvalidData(gone)
    if isinstance(found, Path):
        return LocalFile(found, sha256)

    def accept(downloaded: str) -> None:
        if downloaded != sha256:
            raise StorageError(f"{name} is damaged in storage: its SHA-256 has changed")

    return Download(sha256, found.size, found.read, gone, accept)
