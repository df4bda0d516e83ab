"""A report, as typed objects. The parts that do not fit its task are None."""

from typing import Any

from trainop.client.replies import Json, Reply

Amount = int | float
"""A number of rows, or the sum of their weights."""


class ClassScores(Reply):
    label: str
    support: Amount
    precision: float
    recall: float
    f1: float


class Confusion(Reply):
    labels: list[str | None]
    """A last None stands for all the labels that are not listed."""
    counts: list[list[Amount]]
    """By true label, and then by predicted label."""


class LabelCurve(Reply):
    """Each list has an entry for each of the `thresholds`, which descend."""

    label: str
    roc_auc: float
    pr_auc: float
    positives: Amount
    negatives: Amount
    thresholds: list[float]
    true_positives: list[Amount]
    false_positives: list[Amount]
    precision: list[float]
    recall: list[float]
    false_positive_rate: list[float]


class Residuals(Reply):
    mean: float
    quantiles: dict[str, float]
    edges: list[float]
    counts: list[int]
    targets: list[float]
    predictions: list[float]


class ReportRow(Reply):
    file: str
    row: int
    """From 0, without the header and empty lines."""
    place: str | None = None
    target: Any = None
    prediction: Any = None
    probability: float | None = None
    loss: float | None = None
    inputs: Json = {}
    picture: str | None = None


class CellRows(Reply):
    target: str | None
    prediction: str | None
    count: int
    rows: list[ReportRow]


class Report(Reply):
    split: str | None = None
    checkpoint: int | None = None
    rows: int
    metrics: dict[str, float]
    baseline: dict[str, float] | None = None
    baseline_answer: Any = None
    positive_label: str | None = None
    classes: list[ClassScores] | None = None
    confusion: Confusion | None = None
    curves: list[LabelCurve] | None = None
    residuals: Residuals | None = None
    worst: list[ReportRow] = []
    cells: list[CellRows] | None = None
    warnings: list[str] = []
    notes: list[str] = []
