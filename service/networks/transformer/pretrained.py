"""What the builders of pretrained models share, whether those read text or pictures."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np

from service.data import hub
from service.data.examples import Floats
from service.networks.builder import BASE_FILE, BaseWeights, Builder
from service.networks.network import Head, Network, is_adapter, named_variables
from service.networks.transformer.architecture import Config, bad_config
from service.networks.transformer.family import Naming, Place
from service.networks.transformer.head_weights import HeadLoader
from service.networks.transformer.weight_files import WeightFiles
from service.specs.faults import refuse

CONFIG_FILE = "config.json"
OUTSIDE = ("pooler/", "head/")
"""How the names of the variables after the body begin."""
ReadAt = Callable[[WeightFiles, Place, tuple[int, ...]], Floats]


class HubBuilder(Builder):
    _files: Mapping[str, bytes]
    """The model's, but for its weights."""

    def files_to_store(self) -> Mapping[str, bytes]:
        # The preprocessing holds the tokenizer as it was read.
        files = {name: self._files[name] for name in self._files if name != "tokenizer.json"}
        return files | ({BASE_FILE: self.base.model_dump_json().encode()} if self.base else {})

    def _fetch_weights(self) -> Path:
        """Last of all, since a model that will be refused is not worth its download."""
        if BASE_FILE in self._files:
            self.revision = BaseWeights.model_validate_json(self._files[BASE_FILE]).revision
        if self.revision:
            self.origin.report_status(f"fetching the weights of {self.spec.name}")
        return hub.fetch("model.name", self.spec.name, self.revision, weights=True).path

    def _load(
        self,
        network: Network,
        folder: Path,
        head: Head,
        naming: Naming,
        read_at: ReadAt = WeightFiles.read_at,
    ) -> Network:
        files, variables = WeightFiles(folder, naming.prefixes), variables_of(network)
        if lora := self.spec.lora:
            self.base = BaseWeights(
                name=self.spec.name,
                revision=self.revision,
                sha256=files.sha256(),
                type=lora.base_type,
                scale=lora.scale,
            )
        is_exact = True
        for name, variable in variables.items():
            if is_of_body(name):
                values = read_at(files, naming.place(name), tuple(variable.shape))
                variable.assign(kept := values.astype(variable.dtype, copy=False))
                is_exact = is_exact and (kept is values or np.array_equal(kept, values))
        loader = HeadLoader(variables, files, naming, parsed_config(self._files))
        head_warnings, warnings = network.root.load_head(loader, head), []
        if not is_exact:
            warnings.append(
                f"model.lora.base_type rounds the pretrained weights to {lora.base_type}"
                ". The adapters learn on the rounded weights, so load the base that way for PEFT."
            )
        return replace(network, warnings=warnings, head_warnings=head_warnings)


def parsed_config(files: Mapping[str, bytes]) -> Config:
    try:
        config = json.loads(files[CONFIG_FILE])
    except KeyError:
        advice = "For a PEFT adapter, name its base, and give its weights as init.file"
        raise refuse("model.name", f"the model has no {CONFIG_FILE}. {advice}") from None
    except ValueError as error:
        raise bad_config(f"is not JSON: {error}") from None
    if not isinstance(config, dict):
        raise bad_config("should hold an object")
    return config


def is_of_body(name: str) -> bool:
    return not (name.startswith(OUTSIDE) or is_adapter(name))


def variables_of(network: Network) -> dict[str, keras.Variable]:
    return {name: variable for name, (variable, _) in named_variables(network).items()}
