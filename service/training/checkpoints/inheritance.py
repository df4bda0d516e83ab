"""Starting from another job's weights when this one has more categories, columns or labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from service.data.parent import Fitted, Parent
from service.data.tokenizer import TextTokenizer
from service.inputs.input import Input
from service.protocol import PREPROCESSING_FILE, WEIGHTS_FILE, JobInputs
from service.specs.faults import refuse
from service.specs.init import Init
from service.specs.patterns import matching
from service.training.checkpoints.format import DamagedCheckpoint, stored_shapes, verify_checkpoint
from service.training.model.build import read_preprocessing
from service.training.model.trainable import TrainableModel

# A new label starts this far below the mean of the others' logits, so that it changes no answer.
NEW_LABEL_MARGIN = 8
TOKEN_EMBEDDINGS = "embeddings/token/embeddings"


class Inheritance(NamedTuple):
    """What a job keeps of the checkpoint that `init.job` names."""

    parent: Parent
    input: Input | None
    """None in format 1."""
    gives_embeddings: bool = True
    """Whether those of the tokens are among the variables that are restored."""

    def tokenizer_for(self, own: TextTokenizer | None) -> TextTokenizer | None:
        """The embeddings go with the tokenizer that they were trained with."""
        kept = self.input.tokenizer if self.input and self.gives_embeddings else None
        if not (own and kept and kept.vocabulary_size == own.vocabulary_size):
            return own
        # An earlier version stored no chat template.
        generation = kept.generation if kept.generation.templates else own.generation
        return replace(kept, generation=generation)

    def growth(self, model: TrainableModel) -> "Growth":
        places = {position: at for at, position in enumerate(model.input.positions())}
        old = self.input.positions() if self.input else []
        inputs = [places[each] for each in old] if places.keys() >= set(old) else []
        labels, kept = model.task.labels or [], self.parent.summary.labels or []
        classes = len(kept) if labels[: len(kept)] == kept else 0
        return Growth(inputs, len(places), classes, len(labels), model.task.head.is_multilabel)


class Growth(NamedTuple):
    inputs: Sequence[int] = ()
    """Where each input of the parent's first layer lies now."""
    width: int = 0
    old_classes: int = 0
    classes: int = 0
    is_multilabel: bool = False

    def shape(self, stored: Sequence[int], wanted: Sequence[int]) -> list[int]:
        """What a stored variable becomes."""
        shape = list(stored)
        if shape and len(shape) == len(wanted):
            if (shape[-1], wanted[-1]) == (self.old_classes, self.classes):
                shape[-1] = self.classes
            if (shape[0], wanted[0]) == (len(self.inputs), self.width):
                shape[0] = self.width
        return shape

    def weights(self, name: str, stored: NDArray[Any], variable: tf.Variable) -> NDArray[Any]:
        """A new input has no effect, as an unknown category had none."""
        grown = self.state(name, stored, tf.zeros_like(variable))
        if self._has_classes(stored, variable) and self.is_multilabel:
            # The labels are no rivals, so a new one starts at its own odds for every row.
            if stored.ndim == 1:
                grown[self.old_classes :] = variable.numpy()[self.old_classes :]
        elif self._has_classes(stored, variable):
            margin = NEW_LABEL_MARGIN if name.endswith("bias") else 0
            mean = grown[..., : self.old_classes].mean(axis=-1, keepdims=True)
            grown[..., self.old_classes :] = mean - margin
        return grown

    def state(self, name: str, stored: NDArray[Any], variable: tf.Variable) -> NDArray[Any]:
        """What is new keeps its first value."""
        grown, places = np.array(variable.numpy()), [list(range(size)) for size in stored.shape]
        if len(stored) != len(grown) and not (
            stored.ndim == 1 and self._has_classes(stored, variable)
        ):
            places[0] = list(self.inputs)
        grown[np.ix_(*places)] = stored
        return grown

    def _has_classes(self, stored: NDArray[Any], variable: tf.Variable) -> bool:
        sizes = stored.shape[-1:], tuple(variable.shape[-1:])
        return self.old_classes < self.classes and sizes == ((self.old_classes,), (self.classes,))


def inheritance_of(inputs: JobInputs) -> Inheritance | None:
    """Also checks the checkpoint's hashes, once for all that go on to read it."""
    init, folder = inputs.spec.init, inputs.init_checkpoint
    if not (init and folder):
        return None
    try:
        summary = verify_checkpoint(folder).data
    except DamagedCheckpoint as error:
        raise refuse("init.checkpoint", f"is damaged: {error}") from None
    if init.preprocessing == "refit" or inputs.is_legacy:
        return None
    parent = Parent(summary, {}, None, None, bool(init.match), restores_head(init, folder, summary))
    if not (folder / PREPROCESSING_FILE).exists():
        types = {
            name: "category" if name in summary.vocabularies else "number"
            for name in summary.columns
        }
        return Inheritance(parent._replace(column_types=types), None)
    _, given, target = read_preprocessing((folder / PREPROCESSING_FILE).read_bytes())
    return Inheritance(
        parent._replace(
            column_types=given.column_types(), inputs=given.preprocessing, target=target
        ),
        given,
        not init.match or bool(matching(init.match, [TOKEN_EMBEDDINGS])),
    )


def restores_head(init: Init, folder: Path, summary: Fitted) -> bool:
    """In a user's own model, the head is taken to be what has a value for each output."""
    shapes = stored_shapes(folder / WEIGHTS_FILE)
    matched = matching(init.match, shapes) if init.match else set(shapes)
    if built_in := {name for name in shapes if name.startswith("head/")}:
        return bool(built_in & matched)
    outputs = len(summary.labels or [0])
    sizes = ([outputs], [1]) if outputs == 2 else ([outputs],)
    head = {name for name in shapes if shapes[name][-1:] in sizes}
    return (head or set(shapes)) <= matched
