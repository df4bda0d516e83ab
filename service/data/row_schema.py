"""The columns that a model reads, and how its training files wrote them."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, JsonValue

from service.data.files import Column


class Notation(BaseModel):
    """What reading a column's training cells has settled. A list is empty if no cell showed it."""

    decimal_marks: list[Literal[".", ","]] = []
    units: list[str] = []
    date_orders: list[Literal["day first", "month first"]] = []

    @classmethod
    def merged(cls, notations: Iterable[Self]) -> Self:
        found = list(notations)
        return cls(
            **{
                field: sorted({value for each in found for value in getattr(each, field)})
                for field in cls.model_fields
            }
        )


Notations = dict[str, Notation]


class KnownColumn(Column):
    """Its `type` is the kind of value that the reader gives."""

    meaning: str
    """The type that the user sees."""
    notation: Notation = Notation()


class RowSchema(BaseModel):
    """With this, new rows are read as the training rows were. Each checkpoint stores it."""

    features: list[KnownColumn]
    target: KnownColumn | None = None
    weight: KnownColumn | None = None


class InputColumn(BaseModel):
    """What a caller is told of a column that a model reads."""

    name: str
    type: str
    """`number`, `category`, `date`, `boolean`, `text`, `array` or `image`."""
    shape: list[int] | None = None
    unit: str | None = None
    decimal_mark: str = "."
    """Of a number that is given as text."""
    choices: list[str] | None = None
    """The categories that the model knows, with the commonest first."""
    typical: JsonValue = None
    """The mean of the training rows, or their commonest value."""
