"""The database's tables. A neural model is a "network" elsewhere in the code."""

from service.models.base import Base, Json, new_id, now
from service.models.files import File
from service.models.job import ACTIVE, FINISHED, Input, Job, Label, State
from service.models.predictions import (
    PREDICTION_PREFIX,
    WORK_TABLES,
    Prediction,
    PredictionPart,
    Work,
    table_of,
)
from service.models.results import (
    Checkpoint,
    Event,
    Export,
    Histogram,
    JobData,
    LogChunk,
    MetricChunk,
    MetricSummary,
    StoredReport,
    VariableList,
)
from service.models.sweeps import Sweep, SweepFile, Trial
from service.models.tokens import Ticket, Token
from service.models.usage import DeviceUse
from service.models.webhooks import Delivery, Webhook
from service.models.workers import Request, Worker

__all__ = [
    "ACTIVE",
    "FINISHED",
    "PREDICTION_PREFIX",
    "WORK_TABLES",
    "Base",
    "Checkpoint",
    "Delivery",
    "DeviceUse",
    "Event",
    "Export",
    "File",
    "Histogram",
    "Input",
    "Job",
    "JobData",
    "Json",
    "Label",
    "LogChunk",
    "MetricChunk",
    "MetricSummary",
    "Prediction",
    "PredictionPart",
    "Request",
    "State",
    "StoredReport",
    "Sweep",
    "SweepFile",
    "Ticket",
    "Token",
    "Trial",
    "VariableList",
    "Webhook",
    "Work",
    "Worker",
    "new_id",
    "now",
    "table_of",
]
