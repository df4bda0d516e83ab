"""What the API knows of a task."""

from collections.abc import Iterator
from typing import Any, Literal

from service.data.column_types import JobColumn
from service.data.columns import ColumnFinder, Selection
from service.data.row_columns import split_column, weight_column
from service.networks.spec import ModelSpec
from service.specs.data import IMAGE_FIELDS, Data
from service.specs.faults import Fault
from service.specs.loss import LossSpec


class TaskSpec:
    """As it stands, a task that predicts one column of a table from the others."""

    name: str
    implementation: str
    """Its `Task`, by name, so that checking a spec loads no TensorFlow."""
    metrics: dict[str, Literal["min", "max"]]
    """Where each is best. The first is the default."""
    losses: tuple[LossSpec, ...] = ()
    """Those that the `loss` section may choose. The first is the default."""
    takes_any_metric = False
    target_may_be_input = False
    fields: tuple[str, ...] = (
        "data.target",
        "data.text",
        *IMAGE_FIELDS,
        "data.group_by_length",
        "data.types",
        "data.weight",
        "data.split",
    )
    """Those that it takes, of the fields that not every task does."""
    models: tuple[str, ...] = ()
    """The only types of model that can do it, if not all can."""
    target_type: str | None = None
    """The dashboard suggests the task for a target column of this type."""
    formats: tuple[str, ...] = ()
    """Those that it reads besides tables. The dashboard suggests the task for such a file."""
    needs: str | None = None
    """Its files, in words, where not every table will do."""
    why_no_predictions: str | None = None
    generates = False
    scores_per_token = False
    """Then only the scores of models with one tokenizer can be compared."""

    @property
    def default_metric(self) -> str:
        return next(iter(self.metrics))

    def with_defaults(self, data: dict[str, Any], model: object) -> dict[str, Any]:
        """The `data` section as written, with the defaults that the task adds."""
        return data

    def faults(self, model: ModelSpec, data: Data) -> Iterator[Fault]:
        yield from ()

    def select(self, finder: ColumnFinder, model: ModelSpec, data: Data) -> Selection:
        if not finder.train:
            return Selection("", [])
        target = self.select_target(finder, data.target or finder.default_target)
        weight, split = weight_column(finder, data), split_column(finder, data)
        kind, features = next(
            (kind, features)
            for kind in model.inputs()
            if (features := kind.select(finder, data, target, model.is_users_own)) is not None
        )
        # An autoencoder's input is its target, but a table's target would only give itself away.
        may_be_input = (
            self.target_may_be_input and target and (target.shape or len(data.inputs or ()) == 1)
        )
        if target and target.name in [column.name for column in features] and not may_be_input:
            field = "text" if data.text else "inputs" if data.inputs else "features"
            finder.refuse(field, f'includes the target "{target.name}"')
        return Selection(kind.name, features, target, weight, split)

    def select_target(self, finder: ColumnFinder, name: str | None) -> JobColumn | None:
        if name is None and list(finder.columns) == finder.pictures:
            problem = "has no labels; put the pictures of each class in a folder of their own"
            finder.refuse("train", f"{finder.train[0][0]} {problem}, or add a table")
        elif name is None:
            finder.require("target", "the column to predict")
        return finder.find("target", name) if name else None
