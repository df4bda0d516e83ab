"""Uploads: receiving them into storage, and removing them."""

import hashlib
import unicodedata
from contextlib import suppress
from pathlib import PureWindowsPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from service.data.files import Source
from service.data.formats import inspect_file
from service.errors import Conflict, NotFound
from service.models import FINISHED, File, Input, Job, Prediction, Sweep, SweepFile, new_id, now
from service.models.database import after_commit
from service.specs.data import Read
from service.specs.faults import listing
from service.storage import Storage, flush_to_disk
from service.storage.keys import file_key
from trainop.partitions import partition_folders

MAX_NAME_LENGTH = 255


def stored_name(name: str) -> str:
    """Without characters that do not print, and without folders but those of a partition."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name))
    last = "/".join([*partition_folders(path), path.name])
    return "".join(each for each in last if each.isprintable())[-MAX_NAME_LENGTH:] or "file"


class Upload:
    """Takes the bytes of a file as they arrive. Until its row is committed, it is an orphan."""

    def __init__(self, storage: Storage, name: str) -> None:
        self.id, self.name, self.size = new_id("file"), stored_name(name), 0
        self.path = storage.path(file_key(self.id))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._hash = self.path.open("wb"), hashlib.sha256()
        self._storage, self._may_be_stored = storage, False
        self.is_kept = False

    def write(self, data: bytes) -> None:
        self._hash.update(data)
        self.size += len(data)
        self._file.write(data)

    def finish(self) -> None:
        self._file.close()

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def inspect(self, read: Read, created_by: str | None) -> File:
        """Its row, not yet added. Raises `InvalidData`."""
        info = inspect_file(Source(self.name, self.path, self.sha256, read))
        flush_to_disk(self.path, self.path.parent)
        return File(
            id=self.id,
            name=self.name,
            size=self.size,
            sha256=self.sha256,
            read_options=read.model_dump(exclude_none=True) or None,
            info=info.model_dump(exclude_none=True),
            created_by=created_by,
            created_at=now(),
        )

    def publish(self) -> None:
        """Once, however many jobs name it."""
        if not self._may_be_stored:
            self._may_be_stored = True
            self._storage.publish(file_key(self.id))
            self._storage.evict(file_key(self.id))

    def store_as(self, key: str) -> None:
        """For a file that gets no row, and is removed by the owner of `key`."""
        (path := self._storage.path(key)).parent.mkdir(parents=True, exist_ok=True)
        flush_to_disk(self.path.rename(path), path.parent)
        self._storage.publish(key)
        self._storage.evict(key)

    def close(self) -> None:
        # On a full disk, flushing the rest of an unfinished upload fails again.
        with suppress(OSError):
            self._file.close()
        if not self.is_kept:
            self.path.unlink(missing_ok=True)
            if self._may_be_stored:
                self._storage.remove(file_key(self.id))


def get_file(session: Session, file_id: str, *, lock: bool = False) -> File:
    if file := session.get(File, file_id, with_for_update=lock or None):
        return file
    raise NotFound(f"there is no file {file_id}")


def delete_file(session: Session, storage: Storage, file: File) -> None:
    users = select(Job.id).join(Input).where(Input.file_id == file.id, Job.state.not_in(FINISHED))
    predictions = select(Prediction.id).where(
        Prediction.file_id == file.id, Prediction.state.not_in(FINISHED)
    )
    sweeps = (
        select(Sweep.id)
        .join(SweepFile)
        .where(SweepFile.file_id == file.id, Sweep.state.not_in(FINISHED))
    )
    if ids := session.scalars(users.union(predictions, sweeps)).all():
        raise Conflict(f"the file is needed by {listing(ids)}, which has not finished")
    session.delete(file)
    after_commit(session, lambda: storage.remove(file_key(file.id)))
