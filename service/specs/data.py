"""The `data` section."""

import codecs
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from service.specs.base import Count, Fraction, Index, Name, Names, Section, as_list
from service.specs.faults import Fault
from service.specs.generation import PromptText

DEFAULT_VALIDATION_FRACTION = 0.1
DEFAULT_WEIGHT = "sample_weight"
IMAGE_FIELDS = ("data.image", "data.image_size", "data.augment", "data.pixels")


ColumnType = Literal["number", "category", "date", "boolean", "text"]
Augmentation = Literal["crop", "flip", "color"]

_SEPARATOR_WORDS = {"tab": "tab", "\t": "tab", "\\t": "tab", "space": " "}


class Read(Section):
    """How to read a table. What is not set here is told from the file."""

    header: bool | None = None
    """Whether the first row names the columns. Without one they are `column_1`, `column_2`, ..."""
    separator: Annotated[str, Field(min_length=1, max_length=5)] | None = None
    """One character, or `tab`. A space stands for any run of spaces."""
    encoding: Name | None = None
    """Such as `cp1251` or `shift_jis`."""
    sheet: Name | None = None
    """Of an Excel workbook."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = _SEPARATOR_WORDS.get(separator.lower(), separator)
        if separator != "tab" and (len(separator) > 1 or not separator.isascii()):
            raise ValueError('should be one ASCII character, such as ";", or tab or space')
        if separator != "tab" and (separator.isalnum() or separator in '"\r\n\0'):
            raise ValueError("should not be a letter, a digit, a quote or a line end")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            # The others that Python knows are escapes and transforms, and no files are in them.
            is_known = "\\é.".encode(encoding, "replace") and not re.search(
                "escape|punycode", codecs.lookup(encoding).name
            )
        except (LookupError, ValueError):
            is_known = False
        if not is_known:
            raise ValueError("is not an encoding; examples are utf-8, cp1251, gbk and shift_jis")
        return encoding

    @property
    def separator_character(self) -> str | None:
        return "\t" if self.separator == "tab" else self.separator

    def over(self, other: "Read") -> "Read":
        return other.model_copy(update=self.model_dump(exclude_none=True))


class Split(Section):
    time: Name | None = None
    """Hold out the latest rows by this column."""
    group: Name | None = None
    """Hold out whole groups of the rows that agree in this column."""

    def faults(self) -> Iterator[Fault]:
        if (self.time is None) == (self.group is None):
            yield Fault("", "takes one of time and group")


class Data(Section):
    train: Names
    validation: Names | None = None
    test: Names | None = None
    """Scored once, at the end, with the best checkpoint. It chooses nothing."""
    read: Read = Read()
    validation_fraction: Fraction | None = None
    """Without a validation file, the share of rows held out (0.1); 0 turns evaluation off."""
    split_seed: Index = 0
    split: Split | None = None
    """By default rows are held out at random."""
    target: Name | None = None
    """A column; `y` in an npz."""
    features: Names | None = None
    """Columns: by default all but the target and ids; `x` in an npz."""
    exclude: Names | None = None
    """Columns to leave out."""
    types: dict[Name, ColumnType] = {}
    """By column, in place of the types that are inferred."""
    weight: Name | None = None
    """A column with each row's weight in the loss; `sample_weight` in an npz."""
    scale: bool | None = None
    """Whether numbers are standardised; by default unless the model does so, or takes arrays."""
    inputs: Annotated[dict[Name, Name], Field(min_length=1)] | None = None
    """For a Keras model with several inputs: the column that each one takes, as it is."""
    text: Names | None = None
    """A column, or two for sentence pairs."""
    image: Name | None = None
    """The column of pictures, if there are others that the model could read."""
    image_size: Annotated[Count, Field(ge=8, le=2048)] | None = None
    """The side of a picture in pixels; by default the model's own."""
    augment: list[Augmentation] = []
    """Random changes to each training picture."""
    pixels: Literal["raw", "unit", "signed", "imagenet", "caffe"] | None = None
    """How your own model gets a pixel's values; by default as its layers suggest."""
    messages: Name | None = None
    """The column of chats, if it is not `messages`."""
    chat_template: Annotated[PromptText, Field(min_length=1)] | None = None
    """In place of the model's own: a template in Jinja, or `plain`."""
    max_length: Annotated[Count, Field(ge=2)] = 128
    """Tokens in a row; for a language model under LoRA, 1,024 by default."""
    stride: Index | None = None
    """Tokens that neighbouring windows of a context share: a third of `max_length`."""
    max_answer_length: Count = 30
    shuffle: bool = True
    group_by_length: bool = True
    """Batch shuffled text with rows of like length, to pad less."""

    @property
    def evaluates(self) -> bool:
        return bool(self.validation or self.validation_fraction)

    @model_validator(mode="before")
    @classmethod
    def _hold_out_by_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fraction = data.get("validation_fraction")
        if data.get("validation") is None and fraction is None:
            return {**data, "validation_fraction": DEFAULT_VALIDATION_FRACTION}
        if data.get("validation") is not None and fraction == DEFAULT_VALIDATION_FRACTION:
            return {**data, "validation_fraction": None}
        return data

    def faults(self) -> Iterator[Fault]:
        if self.validation:
            yield from self.without_effect(
                "beside a validation file", "validation_fraction", "split_seed", "split"
            )
        elif not self.validation_fraction:
            yield from self.without_effect("when no rows are held out", "split_seed", "split")
        elif self.split and self.split.time:
            yield from self.without_effect("on a split by time", "split_seed")
        if self.inputs:
            yield from self.without_effect("beside data.inputs", "features")
        if (self.inputs or self.features) and as_list(self.exclude) != [DEFAULT_WEIGHT]:
            yield from self.without_effect("when the model's columns are named", "exclude")
        # An array may be its own target, which only the files can tell.
        if self.target in as_list(self.features) and len(as_list(self.features)) > 1:
            yield Fault("features", f'includes the target "{self.target}"')
        if self.target in as_list(self.text):
            yield Fault("text", f'includes the target "{self.target}"')
        if self.text:
            yield from self.without_effect("beside data.text", "messages", "chat_template")
        if self.image and self.image == self.target:
            yield Fault("image", f'is the target "{self.target}"')
        if len(as_list(self.text)) > 2:
            yield Fault("text", "takes one column, or two for sentence pairs")
        if self.stride is not None and self.stride >= self.max_length:
            yield Fault("stride", f"should be below max_length ({self.max_length})")
