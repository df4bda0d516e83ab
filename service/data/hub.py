"""The files of a pretrained model or tokenizer, from the Hugging Face Hub or from a folder."""

from pathlib import Path
from typing import NamedTuple

import httpx2
from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
)

from service.data.files import path_of_url
from service.data.generation_settings import GENERATION_FILE, TEMPLATE_FILE
from service.specs.faults import refuse

TOKENIZER_FILES = [
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    GENERATION_FILE,
    TEMPLATE_FILE,
]
PROCESSOR_FILE = "preprocessor_config.json"
WEIGHT_FILES = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]
MAX_REASON_LENGTH = 300


class HubUnreachable(Exception):
    """Another attempt may succeed."""


class ModelFolder(NamedTuple):
    path: Path
    revision: str | None
    """The hub's commit; None for a local folder."""


def fetch(field: str, name: str, revision: str | None, *, weights: bool) -> ModelFolder:
    """Raises `InvalidSpec` for `field` when there is no such model."""
    if name.startswith("file://"):
        path = path_of_url(name)
        if not path.is_dir():
            raise refuse(field, f"{name} is not a folder on the worker")
        return ModelFolder(path, None)
    files = [*TOKENIZER_FILES, PROCESSOR_FILE, *(WEIGHT_FILES if weights else [])]
    try:
        path = Path(snapshot_download(name, revision=revision, allow_patterns=files))
    except (HFValidationError, HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise _explain(error, field, name, revision) from error
    except (httpx2.RequestError, OSError, RuntimeError) as error:
        if not _is_of_the_transfer(error):
            raise
        # Without the error's own text, which may hold a signed URL.
        message = f"the download of {name} from the Hugging Face Hub broke off"
        raise HubUnreachable(message) from error
    return ModelFolder(path, path.name)


def _is_of_the_transfer(error: Exception) -> bool:
    """Only their words tell a short file, or a failed request of hf_xet, from a disk's fault."""
    if isinstance(error, httpx2.RequestError | ConnectionError | TimeoutError):
        return True
    return any(words in str(error) for words in ("Consistency check failed", "CAS Client Error"))


def _explain(error: Exception, field: str, name: str, revision: str | None) -> Exception:
    # The library reports most refusals as a miss in its cache, with the hub's answer as the cause.
    answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
    status = answer.response.status_code if isinstance(answer, HfHubHTTPError) else None
    if status == 404 and revision and not isinstance(answer, RepositoryNotFoundError):
        return refuse("model.revision", f'{name} has no revision "{revision}"')
    if isinstance(answer, HfHubHTTPError) and status in (401, 403, 404):
        return refuse(field, _why_refused(answer, name))
    if isinstance(error, HFValidationError):
        return refuse(field, f'"{name}" is neither a Hugging Face id nor a file:// folder')
    if constants.HF_HUB_OFFLINE:
        return refuse(field, f"{name} is not in the cache of this worker, which is offline")
    return HubUnreachable(f"the Hugging Face Hub did not answer, and {name} is not in the cache")


def _why_refused(answer: HfHubHTTPError, name: str) -> str:
    status = answer.response.status_code
    has_token = "Authorization" in answer.response.request.headers
    if has_token and status == 401:
        return f'the Hugging Face Hub does not accept the worker\'s HF_TOKEN for "{name}"'
    if isinstance(answer, GatedRepoError):
        if has_token:
            return (
                f'"{name}" is gated, and the account of the worker\'s HF_TOKEN has no access yet; '
                "ask for it on the model's page"
            )
        return f'"{name}" is gated; ask for access on its page, and set HF_TOKEN on the worker'
    if status == 403 and (reason := answer.response.headers.get("X-Error-Message")):
        return f'the Hugging Face Hub refuses "{name}": {reason[:MAX_REASON_LENGTH]}'
    missing = f'the Hugging Face Hub has no model "{name}"'
    if has_token:
        return f"{missing} that the worker's HF_TOKEN may read"
    return f"{missing} to read; a private one needs HF_TOKEN on the worker"
