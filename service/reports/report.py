"""A report as plain data. The parts that do not fit its task are null."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, JsonValue, WithJsonSchema

Split = Literal["validation", "test"]
Amount = int | float
"""A number of rows, or the sum of their weights."""
Score = Annotated[
    float,
    WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]}),
]


class Part(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings", use_attribute_docstrings=True)


class ClassScores(Part):
    label: str
    support: Amount
    precision: float
    recall: float
    f1: float


class Confusion(Part):
    labels: list[str | None]
    """A last `null` stands for all the labels that are not listed."""
    counts: list[list[Amount]]
    """By true label, and then by predicted label."""


class LabelCurve(Part):
    """What follows from answering `label` wherever its probability is at least a threshold."""

    label: str
    roc_auc: float
    pr_auc: float
    positives: Amount
    negatives: Amount
    thresholds: list[float]
    """From the highest down. Each of the other lists has an entry for each."""
    true_positives: list[Amount]
    false_positives: list[Amount]
    precision: list[float]
    recall: list[float]
    false_positive_rate: list[float]


class Residuals(Part):
    """A residual is the target minus the prediction."""

    mean: float
    quantiles: dict[str, float]
    edges: list[float]
    counts: list[int]
    """Of the residuals between each two `edges`."""
    targets: list[float]
    predictions: list[float]
    """With `targets`, a sample for a scatter plot."""


class ReportRow(Part):
    file: str = ""
    row: int
    """From 0, without the header and empty lines."""
    place: str | None = None
    """Where an editor shows it, such as `line 12`."""
    target: JsonValue = None
    prediction: JsonValue = None
    probability: Score | None = None
    """Of the prediction."""
    loss: Score | None
    """Before any weight. A label that the model does not know has none."""
    inputs: dict[str, JsonValue] = {}
    picture: str | None = None
    """A small copy of what the model got, as a data URL."""


class CellRows(Part):
    """The rows with the highest loss in one cell of the confusion matrix."""

    target: str | None
    prediction: str | None
    count: int
    """Of all the rows in the cell."""
    rows: list[ReportRow]


class Report(Part):
    split: Split | None = None
    checkpoint: int | None = None
    rows: int
    metrics: dict[str, Score]
    baseline: dict[str, Score] | None = None
    """The same metrics for a model that always gives `baseline_answer`."""
    baseline_answer: JsonValue = None
    positive_label: str | None = None
    classes: list[ClassScores] | None = None
    confusion: Confusion | None = None
    curves: list[LabelCurve] | None = None
    residuals: Residuals | None = None
    worst: list[ReportRow] = []
    cells: list[CellRows] | None = None
    warnings: list[str] = []
    notes: list[str] = []
    """What was left out or estimated."""

    def listed_rows(self) -> list[ReportRow]:
        return [*self.worst, *(row for cell in self.cells or [] for row in cell.rows)]
