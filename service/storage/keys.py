"""Where things lie in storage."""

FILES, JOBS, PREDICTIONS, SWEEPS = "files", "jobs", "predictions", "sweeps"
REQUESTS = "errands"
"""Like their table, it keeps the name that it was released with."""


def file_key(file_id: str) -> str:
    return f"{FILES}/{file_id}"


def job_key(job_id: str) -> str:
    return f"{JOBS}/{job_id}"


def init_key(job_id: str) -> str:
    """The job's own copy of the checkpoint that it starts from."""
    return f"{job_key(job_id)}/init"


def attempt_key(job_id: str, attempt: int) -> str:
    return f"{job_key(job_id)}/attempt-{attempt}"


def exports_key(job_id: str) -> str:
    """Those made on demand. A job's own export lies with its last attempt."""
    return f"{job_key(job_id)}/exports"


def requested_export_key(job_id: str, request_id: str) -> str:
    return f"{exports_key(job_id)}/{request_id}"


def prediction_key(prediction_id: str) -> str:
    return f"{PREDICTIONS}/{prediction_id}"


def checkpoint_copy_key(prediction_id: str) -> str:
    return f"{prediction_key(prediction_id)}/checkpoint"


def sent_file_key(prediction_id: str) -> str:
    """The file that came with the prediction's request."""
    return f"{prediction_key(prediction_id)}/file"


def prediction_attempt_key(prediction_id: str, attempt: int) -> str:
    return f"{prediction_key(prediction_id)}/attempt-{attempt}"


def request_key(request_id: str) -> str:
    return f"{REQUESTS}/{request_id}"


def sweep_key(sweep_id: str) -> str:
    """Holds its copies of the checkpoints that its trials start from."""
    return f"{SWEEPS}/{sweep_id}"
