"""The Python client. It knows only the public API; users import it as `trainop`."""
# ruff: noqa: F403, F405

from trainop.client.client import Client
from trainop.client.errors import *
from trainop.client.fleet import Caller, Delivery, Pruned, Pruning, Usage, Webhook
from trainop.client.generation import Generation
from trainop.client.predictions import Prediction, PredictionFailed
from trainop.client.replies import *
from trainop.client.reports import Report
from trainop.client.specs import load_spec
from trainop.client.streams import Message
from trainop.client.sweeps import Sweep, SweepFailed, SweepPlan, SweepSummary, Trial

__all__ = [
    "AccessDenied",
    "ApiError",
    "Busy",
    "Caller",
    "Checkpoint",
    "Client",
    "Conflict",
    "DataDescription",
    "Delivery",
    "Event",
    "Export",
    "Fault",
    "File",
    "Generation",
    "Histogram",
    "InputColumn",
    "Invalid",
    "Job",
    "JobFailed",
    "Message",
    "Metrics",
    "NotFound",
    "Plan",
    "Prediction",
    "PredictionFailed",
    "Pruned",
    "Pruning",
    "Report",
    "RowPrediction",
    "Series",
    "Sweep",
    "SweepFailed",
    "SweepPlan",
    "SweepSummary",
    "TimedOut",
    "TrainopError",
    "Trial",
    "Unreachable",
    "Usage",
    "Variables",
    "Webhook",
    "Worker",
    "load_spec",
]
