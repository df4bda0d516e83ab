"""What the trainer needs of a neural model, whatever its source."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.inputs.input import Batch
from service.specs.loss import LossSpec

FLOAT32_BYTES = 4


class Units(NamedTuple):
    """A row of outputs times `scale`, plus `offset`, is in the target's own units."""

    scale: NDArray[np.float64]
    offset: NDArray[np.float64]

    @property
    def fits_float32(self) -> bool:
        """Whether it tells apart values that differ by a thousandth of `scale`."""
        return bool((np.spacing(np.abs(self.offset).astype(np.float32)) < self.scale / 1000).all())


@dataclass(frozen=True)
class Head:
    """What a task asks of a network's last layer."""

    task: str
    outputs: int | None
    """Values for each row; None where the task does not say."""
    labels: list[str] | None = None
    wants_logits: bool = False
    keeps_structure: bool = False
    """Whether a list or a dict of one output stays one."""
    transformer: type[keras.Layer] | None = None
    """The `TextModel` that ends in this head, if it does not give one result for each row."""
    problem_type: str | None = None
    """What transformers calls the task, if it has one result for each row."""
    units: Units | None = None
    """None where outputs need no scaling."""
    reads_probabilities: bool = False
    """In place of logits. Like `units`, it is known once the task has accepted the network."""
    label_smoothing: float = 0
    keeps_scaling: bool = False
    """Whether its weights come from a job that has already settled the target's units."""
    loss: LossSpec | None = None
    """What the task trains on, unless the model was compiled with one of the `optional_losses`."""
    optional_losses: Sequence[LossSpec] = ()
    """Empty where the spec has chosen."""
    bias: Sequence[float] | None = None
    """Where the bias of a new last layer starts, if not at 0."""

    @property
    def is_multilabel(self) -> bool:
        """Whether each output is a yes or a no of its own, and not one of rival classes."""
        return self.problem_type == "multi_label_classification"

    @property
    def bias_initializer(self) -> keras.Initializer | str:
        return keras.initializers.Constant(list(self.bias)) if self.bias else "zeros"


class Objective(NamedTuple):
    """A loss, as a job takes it from its spec or from a compiled model."""

    loss: LossSpec
    alpha: Sequence[float] = ()
    """Keras's factor for each class in a focal loss; with several labels, for no and for yes."""


class Findings(NamedTuple):
    """What a sample of the training rows shows about a network."""

    warnings: Sequence[str] = ()
    gives_probabilities: bool = False


@dataclass(frozen=True)
class Network:
    root: keras.Layer
    """Built, in float32. Variables take their names from the tree of layers below it."""
    forward: Callable[[Batch, bool], tf.Tensor]
    """From a batch and whether it is training to logits or values."""
    blocks: Sequence[keras.Layer]
    """The layers whose activations `train.recompute` computes again."""
    warnings: Sequence[str] = ()
    wants_raw_targets: bool = False
    """Whether it could not be expected to give standardised values."""
    gives_probabilities: bool = False
    """In place of logits. Known once it has been examined."""
    examine: Callable[[Sequence[Batch]], Findings] | None = None
    """Sees some batches before training, and changes nothing. Raises `InvalidSpec`."""
    objective: Objective | None = None
    """The loss that it was compiled with, if the job takes that one."""
    has_pretrained_embeddings: bool = False
    exact_layers: Sequence[keras.Layer] = ()
    """Those that mixed precision must leave in float32."""
    scored: Callable[[Batch, bool], tf.Tensor] | None = None
    """In place of `forward` for a batch that has its targets, as where outputs are too large."""
    base: Collection[str] = ()
    """The names of the frozen variables that its builder loads, and no checkpoint holds."""
    head_warnings: Sequence[str] = ()
    """Which head training starts from. They do not hold where `init` gives the head."""

    def for_loss(self, batch: Batch, training: bool) -> tf.Tensor:
        """What the task's `loss_sum` and `observe` take."""
        return (self.scored or self.forward)(batch, training)


def walk_layers(root: keras.Layer) -> Iterator[tuple[str, keras.Layer]]:
    """Each layer once, parents first, with the prefix of its variables' names."""
    seen: set[int] = set()

    def walk(prefix: str, layer: keras.Layer) -> Iterator[tuple[str, keras.Layer]]:
        if id(layer) in seen:
            return
        seen.add(id(layer))
        yield prefix, layer
        names = _unique([child.name for child in layer._layers])
        for name, child in zip(names, layer._layers, strict=True):
            yield from walk(f"{prefix}{name}/", child)

    return walk("", root)


def named_variables(network: Network) -> dict[str, tuple[keras.Variable, keras.Layer]]:
    """Every weight by its name, with the layer that owns it. A shared one is named once."""
    named: dict[str, tuple[keras.Variable, keras.Layer]] = {}
    seen: set[int] = set()
    for prefix, layer in walk_layers(network.root):
        own = [*layer._trainable_variables, *layer._non_trainable_variables]
        names = _unique([variable.name for variable in own])
        for name, variable in zip(names, own, strict=True):
            if id(variable) not in seen:
                seen.add(id(variable))
                named[prefix + name] = variable, layer
    return named


def is_adapter(name: str) -> bool:
    """Whether the variable is one of LoRA's."""
    return name.endswith(("/lora_a", "/lora_b"))


def _unique(names: list[str]) -> list[str]:
    """Numbers the repeats among siblings."""
    taken: list[str] = []
    for name in names:
        candidate, repeat = name, 0
        while candidate in taken:
            repeat += 1
            candidate = f"{name}_{repeat}"
        taken.append(candidate)
    return taken


def refresh_copies(root: keras.Layer) -> None:
    for _, layer in walk_layers(root):
        # It computes with a copy of its statistics.
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
