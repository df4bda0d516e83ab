"""The sections that shape a run: `train`, `evaluation`, `checkpoint` and `summaries`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from service.specs.base import ByShape, Count, Fraction, Index, Name, NonNegative, Positive, Section
from service.specs.faults import Fault
from service.specs.generation import Prompt, TokenCount

MAX_PROMPTS = 16
NEEDS_A_LENGTH = "the job needs a length: set train.steps or train.epochs"

Precision = Literal["float32", "mixed_bfloat16", "mixed_float16"]
# YAML reads the label `true` as a boolean.
Label = Annotated[
    Name, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)
]


def expecting(description: str) -> WrapValidator:
    """One message for a union of plain values, in place of one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {description}") from None

    return WrapValidator(validate)


ClassWeight = Annotated[
    Annotated[Literal["balanced"], expecting("balanced, or a weight for each of some labels")]
    | Annotated[dict[Name, NonNegative], Field(min_length=1)],
    ByShape(),
]


class Train(Section):
    steps: Count | None = None
    epochs: Count | None = None
    batch_size: Count = 32
    microbatches: Count = 1
    """Accumulate the gradient over that many pieces of the batch."""
    seed: Index = 0
    precision: Precision = "float32"
    recompute: bool = False
    """Save memory by computing each block's activations again for its gradient."""
    label_smoothing: Fraction = 0
    class_weight: ClassWeight | None = None
    """`balanced`, or `{label: weight}`, where a label that is left out has the weight 1."""
    compile: Annotated[Literal["auto"] | bool, expecting("auto, true or false")] = "auto"
    """Whether XLA compiles the step."""
    deterministic: bool = False
    """Use only GPU kernels that give the same bytes each time. They may be slower."""

    def faults(self) -> Iterator[Fault]:
        if self.steps is None and self.epochs is None:
            yield Fault("steps", NEEDS_A_LENGTH)
        if self.steps is not None and self.epochs is not None:
            yield Fault("epochs", "cannot be combined with train.steps; choose one")
        if self.microbatches > self.batch_size:
            yield Fault("microbatches", f"cannot exceed batch_size ({self.batch_size})")

    def total_steps(self, steps_per_epoch: int) -> int:
        return self.steps or (self.epochs or 0) * steps_per_epoch


class Evaluation(Section):
    every_steps: Count | None = None
    """By default each epoch. The last step is always evaluated."""
    metric: Name = "loss"
    """Chooses the best checkpoint; by default the task's first metric."""
    mode: Literal["min", "max"] = "min"
    positive_label: Label | None = None
    """Of two labels, the one that roc_auc and pr_auc are about; by default the rarer."""
    max_batches: Count | None = None
    patience: Count | None = None
    """Stop after this many evaluations in a row without improvement."""
    prompts: Annotated[list[Prompt], Field(max_length=MAX_PROMPTS)] = []
    """Texts or chats that a language model answers at the start and at each evaluation."""
    max_tokens: TokenCount = 64
    """Of each of those answers."""

    def faults(self) -> Iterator[Fault]:
        if not self.prompts:
            yield from self.without_effect("without evaluation.prompts", "max_tokens")


class Checkpointing(Section):
    every_steps: Count | None = None
    every_epochs: Count | None = None
    every_seconds: Positive | None = 300
    keep: Annotated[Count | Literal["all"], expecting("a count from 1, or all")] = 3
    keep_every_steps: Count | None = None
    """Save at the multiples of this step, and never remove those."""


class Summaries(Section):
    variables_every_steps: Index | None = 100
    """Norms of each variable and its gradient; 0 or null for none."""
    histograms_every_steps: Index | None = None
    tensorboard: bool = True
