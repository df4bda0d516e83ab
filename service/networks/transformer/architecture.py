"""One description for every supported transformer."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from service.specs.faults import InvalidSpec, listing, refuse

Config = dict[str, Any]
Rate = Annotated[float, Field(ge=0, lt=1)]
Activation = Literal["gelu", "gelu_tanh", "relu", "silu"]

_ACTIVATIONS: dict[str, Activation] = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


@dataclass(frozen=True)
class Dropouts:
    embeddings: Rate | None
    """None, here and below, where the family has no such dropout."""
    attention: Rate
    """On the attention probabilities."""
    after_attention: Rate | None
    after_feedforward: Rate | None
    before_pooler: Rate | None = None
    before_classifier: Rate | None = None
    before_spans: Rate | None = None

    def overridden(self, dropout: float | None, attention: float | None) -> "Dropouts":
        rates = {}
        if dropout is not None:
            rates = {name: dropout for name, rate in vars(self).items() if rate is not None}
        if attention is not None:
            rates["attention"] = attention
        return replace(self, **rates)


@dataclass(frozen=True)
class Rotary:
    """Rotary position embeddings, which take the place of a table of positions."""

    theta: PositiveFloat
    factor: PositiveFloat = 1
    """Slows every rotation down by this much, or with `turns` only the slow ones."""
    turns: tuple[PositiveFloat, PositiveFloat] | None = None
    """Llama 3 slows what turns less often within `positions`, and blends between the two."""
    positions: PositiveInt = 1


@dataclass(frozen=True)
class Architecture:
    vocabulary: PositiveInt
    positions: PositiveInt
    layers: Annotated[int, Field(gt=0, le=1000)]
    width: PositiveInt
    heads: PositiveInt
    feedforward_width: PositiveInt
    activation: Activation
    epsilon: PositiveFloat
    dropouts: Dropouts
    segments: Annotated[int, Field(ge=0)] = 0
    padding_position: Annotated[int, Field(ge=0)] | None = None
    """RoBERTa gives padding tokens their id as position, and counts the others from there."""
    pooler_activation: Literal["tanh", "relu"] | None = None
    tied: bool = True
    is_causal: bool = False
    """Whether a token sees only those before it."""
    norm_first: bool = False
    """Norms precede the branches and follow the last block, instead of following the sums."""
    rotary: Rotary | None = None
    key_heads: PositiveInt | None = None
    """Each serves a group of the query heads."""
    head_size: PositiveInt | None = None
    windows: tuple[PositiveInt | None, ...] = ()
    """For each block: how many tokens a token sees, itself included, if not all."""
    has_rms_norms: bool = False
    norms_heads: bool = False
    """Whether each head's queries and keys have a norm."""
    is_gated: bool = False
    has_projection_bias: bool = True
    """On the queries, keys and values."""
    has_output_bias: bool = True
    has_feedforward_bias: bool = True
    has_classifier_bias: bool = True
    matrix_type: Literal["float32", "bfloat16", "float16"] = "float32"
    """Of the kernels and embeddings. Only frozen ones may have 16 bits."""

    @property
    def head_width(self) -> int:
        return self.head_size or self.width // self.heads

    @property
    def longest_row(self) -> int:
        unused = 0 if self.padding_position is None else self.padding_position + 1
        return self.positions - unused

    @property
    def matrix_parameters(self) -> int:
        attention = 2 * self.head_width * (self.heads + (self.key_heads or self.heads))
        block = attention + (2 + self.is_gated) * self.feedforward_width
        tables = self.vocabulary * (1 if self.tied else 2) + (0 if self.rotary else self.positions)
        return self.width * (tables + self.segments + self.layers * block)


def validated(read: Architecture) -> Architecture:
    """Also gives the activation our name for it."""
    if (name := str(read.activation)) not in (*_ACTIVATIONS, *_ACTIVATIONS.values()):
        raise bad_config(f'has the activation "{name}"; supported are {listing(_ACTIVATIONS)}')
    try:
        checked = TypeAdapter(Architecture).validate_python(
            asdict(read) | {"activation": _ACTIVATIONS.get(name, name)}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise bad_config(f"has a wrong value for {fault['loc'][0]}: {fault['input']!r}") from None
    if checked.width % checked.heads and not checked.head_size:
        raise bad_config(f"has {checked.heads} heads, which do not divide {checked.width}")
    if checked.heads % (checked.key_heads or 1):
        raise bad_config(f"has a num_key_value_heads that does not divide {checked.heads} heads")
    if checked.rotary and checked.head_width % 2:
        raise bad_config(f"has heads of the odd width {checked.head_width}, which cannot rotate")
    return checked


def bad_config(problem: str) -> InvalidSpec:
    return refuse("model.name", f"the model's config.json {problem}")


def unsupported(key: str, value: object) -> InvalidSpec:
    return bad_config(f"sets {key} to {json.dumps(value)[:200]}, which is not supported")
