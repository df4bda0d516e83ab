from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from service.networks.spec import ModelSpec, too_few_blocks
from service.specs.base import Count, Fraction, Name, Positive, Section
from service.specs.faults import Fault
from service.specs.gradients import Freeze
from service.specs.patterns import Patterns

BYTES = "bytes"
LORA_LEARNING_RATE = 5e-4


class Transformer(ModelSpec):
    """A GPT-2 style decoder, trained from scratch."""

    implementation = "service.networks.transformer.build:ScratchBuilder"
    reads = ("tokens",)
    export_formats = (*ModelSpec.export_formats, "transformers")

    type: Literal["transformer"]
    layers: Annotated[Count, Field(le=1000)] = 4
    width: Count = 128
    heads: Count = 4
    dropout: Fraction = 0
    tokenizer: Name = BYTES
    """`bytes`, a Hugging Face id, or a `file://` folder."""

    def faults(self) -> Iterator[Fault]:
        if self.width % self.heads:
            yield Fault("heads", f"should divide width ({self.width})")

    def repository(self) -> tuple[str, str] | None:
        return None if self.tokenizer == BYTES else ("model.tokenizer", self.tokenizer)

    def freeze_faults(self, freeze: Freeze) -> Iterator[Fault]:
        return too_few_blocks(freeze, self.layers)


class Lora(Section):
    rank: Annotated[Count, Field(le=1024)] = 8
    alpha: Positive = 16
    """An adapter's product counts `alpha / rank` times."""
    dropout: Fraction = 0
    """On an adapter's inputs."""
    match: Patterns = []
    """The kernels to adapt, by our names or those of transformers; by default all in the blocks."""
    base_type: Literal["float32", "bfloat16", "float16"] = "float32"
    """How the frozen kernels and embeddings are kept. 16 bits take half the memory."""

    @property
    def scale(self) -> float:
        return self.alpha / self.rank


class Pretrained(ModelSpec):
    implementation = "service.networks.pretrained:new_builder"
    reads = ("tokens", "pixels")
    export_formats = (*ModelSpec.export_formats, "transformers")
    learning_rate = 5e-5

    type: Literal["pretrained"]
    name: Name
    """A Hugging Face id, or a `file://` folder under an allowed root."""
    revision: Name | None = None
    dropout: Fraction | None = None
    """By default the checkpoint's own."""
    attention_dropout: Fraction | None = None
    """By default `dropout` where that is set, and else the checkpoint's own."""
    lora: Lora | None = None
    """Train small adapters, and leave the pretrained weights as they are."""

    @classmethod
    def default_rate(cls, model: Mapping[str, Any]) -> float | None:
        return cls.learning_rate if model.get("lora") is None else LORA_LEARNING_RATE

    @classmethod
    def export_formats_of(cls, model: Mapping[str, Any]) -> tuple[str, ...]:
        return (*cls.export_formats, "peft") if model.get("lora") else cls.export_formats

    @property
    def has_base(self) -> bool:
        return self.lora is not None

    def faults(self) -> Iterator[Fault]:
        if self.name.startswith("file://"):
            yield from self.without_effect("on a folder", "revision")

    def repository(self) -> tuple[str, str]:
        return "model.name", self.name
