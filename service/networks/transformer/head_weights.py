"""Keeps a pretrained model's own pooler and head where they fit the task."""

from collections.abc import Mapping
from dataclasses import dataclass

import keras
import numpy as np

from service.networks.network import Head
from service.networks.transformer.architecture import Config
from service.networks.transformer.family import Naming
from service.networks.transformer.weight_files import WeightFiles
from service.specs.faults import listing

_NEW_HEAD = "so training starts from a new head"


@dataclass(frozen=True)
class HeadLoader:
    variables: Mapping[str, keras.Variable]
    files: WeightFiles
    family: Naming
    config: Config

    def load_classifier(self, head: Head) -> list[str]:
        """Returns warnings. What is not loaded keeps its random start."""
        if self.family.pooler:
            self.copy_if_stored("pooler", self.family.pooler.removeprefix(self.family.prefixes[0]))
        classifier = self.family.classifier
        if f"{classifier}.weight" not in self.files:
            return []
        order, warning = self._fit(head, self.files.shape(f"{classifier}.weight")[0])
        if order is not None:
            self.copy("head", classifier, order)
        return [warning] if warning else []

    def copy_if_stored(self, layer: str, module: str) -> None:
        if f"{module}.weight" in self.files:
            self.copy(layer, module)

    def _fit(self, head: Head, size: int) -> tuple[list[int] | None, str | None]:
        """Which of the classifier's outputs gives each of ours, if it fits, and a warning."""
        task, labels = head.task, head.labels
        made_for = str(self.config.get("architectures"))
        if "TokenClassification" in made_for or "MultipleChoice" in made_for:
            return None, f"the model's own head does not judge whole rows, {_NEW_HEAD}"
        problem = self.config.get("problem_type")
        picks_one = problem != "multi_label_classification"
        regresses = (size == 1 and picks_one) or problem == "regression"
        if regresses == head.wants_logits or (head.is_multilabel and picks_one):
            return None, f"the model's own head is not for {task}, {_NEW_HEAD}"
        outputs = self.variables["head/dense/kernel"].shape[1]
        if size != outputs:
            return None, f"the model's own head has {size} outputs, not {outputs}, {_NEW_HEAD}"
        if regresses or labels is None:
            return list(range(size)), f"training starts from the model's own {task} head"
        return _match_labels(labels, self._own_labels(size))

    def _own_labels(self, size: int) -> list[str]:
        given = self.config.get("id2label")
        names = given if isinstance(given, dict) else {}
        return [str(names.get(str(index), f"LABEL_{index}")) for index in range(size)]

    def copy(self, layer: str, module: str, order: list[int] | None = None) -> None:
        kernel = self.variables[f"{layer}/dense/kernel"]
        inputs, outputs = kernel.shape
        rows = order or slice(None)
        kernel.assign(self.files.read(f"{module}.weight", (outputs, inputs))[rows].T)
        if (bias := self.variables.get(f"{layer}/dense/bias")) is None:
            return
        if f"{module}.bias" in self.files:
            bias.assign(self.files.read(f"{module}.bias", (outputs,))[rows])
        else:
            # GPT-2's heads have no bias, and a new head's need not start at 0.
            bias.assign(np.zeros(outputs, np.float32))


def _match_labels(labels: list[str], own: list[str]) -> tuple[list[int] | None, str | None]:
    """By name, then by name in any case, then as class indices."""
    for spell in (str, str.casefold):
        places = {spell(name): place for place, name in enumerate(own)}
        if sorted(map(spell, labels)) == sorted(places):
            return [places[spell(label)] for label in labels], None
    if sorted(labels) == sorted(map(str, range(len(own)))):
        meanings = listing(f"{place} as {name}" for place, name in enumerate(own))
        warning = f"training starts from the model's own head, which reads {meanings}"
        return [int(label) for label in labels], warning
    return None, f"the model's own head is for other labels ({listing(own)}), {_NEW_HEAD}"
