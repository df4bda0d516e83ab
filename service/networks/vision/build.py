"""From the `model` section to a pretrained network for pictures."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from service.data.framing import Processor
from service.data.hub import PROCESSOR_FILE
from service.inputs.image.input import ImageInput
from service.inputs.input import Batch
from service.networks.builder import ModelOrigin, Translation
from service.networks.network import Head, Network
from service.networks.transformer import peft
from service.networks.transformer.changes import config_changes
from service.networks.transformer.lora import add_adapters
from service.networks.transformer.pretrained import CONFIG_FILE, HubBuilder, parsed_config
from service.networks.transformer.saving import head_values, save_model
from service.networks.transformer.size import has_room_for_a_copy
from service.networks.transformer.spec import Pretrained
from service.networks.transformer.tokenizer_files import write_json
from service.networks.vision import processor
from service.networks.vision.families import VISION_FAMILIES
from service.networks.vision.model import read_settings
from service.specs.faults import refuse


class VisionBuilder(HubBuilder):
    spec: Pretrained
    _parameters: int
    """Of the network that it has built."""

    def __init__(self, spec: Pretrained, origin: ModelOrigin) -> None:
        super().__init__(spec, origin)
        self._files = origin.stored or {}
        if folder := origin.fetched:
            paths = (folder.path / name for name in (CONFIG_FILE, PROCESSOR_FILE))
            self._files = {path.name: path.read_bytes() for path in paths if path.is_file()}
            self.revision = folder.revision
        self._config = parsed_config(self._files)
        self._family = VISION_FAMILIES[self._config["model_type"]]
        if spec.lora and not self._family.adapter_naming:
            problem = f"a {self._config['model_type']} model has no dense layers to adapt"
            raise refuse("model.lora", f"{problem}; train fewer of its blocks with freeze.layers")

    def find_processor(self, size: int | None) -> Processor:
        return processor.read_processor(self._files, self._family.processor, size)

    def build(self, given: ImageInput, head: Head) -> Network:
        root = self._family(self._config, self.spec, given.framing.height, head)
        self._parameters = root.count_params()

        def forward(batch: Batch, training: bool) -> tf.Tensor:
            return root(given.values(batch), training=training)

        network = Network(root, forward, list(root.blocks))
        if self.spec.lora and root.adapter_naming:
            base = add_adapters(network, self.spec.lora, root.adapter_naming)
            network = replace(network, base=base)
        elif self.origin.stored is not None:
            return network
        return self._load(network, self._fetch_weights(), head, root.naming, root.read_at)

    def changes_since(
        self, stored: Mapping[str, bytes], then: ImageInput, now: ImageInput
    ) -> Iterator[str]:
        if (then.framing, then.preprocessing.scale) != (now.framing, now.preprocessing.scale):
            yield f"its {PROCESSOR_FILE} prepares pictures in another way"
        configs, kind = (parsed_config(stored), self._config), self._family.settings
        yield from config_changes(*(dict(read_settings(kind, each)) for each in configs))

    def save_pretrained(
        self, folder: Path, trained: Network, given: ImageInput, head: Head
    ) -> dict[str, Any]:
        root, notes = trained.root, list[str]()
        config, values = self._config | root.changed_settings(), head_values(trained, head, notes)
        save_model(folder, trained, head, root.naming, config, values, notes)
        return self._save_processor(folder, root, given) | {"notes": notes}

    def load_pretrained(self, folder: Path, given: ImageInput, head: Head) -> Network | None:
        if not has_room_for_a_copy(self._parameters):
            return None
        origin = ModelOrigin(stored={CONFIG_FILE: (folder / CONFIG_FILE).read_bytes()})
        builder = VisionBuilder(Pretrained(type="pretrained", name="export"), origin)
        network = builder.build(given, head)
        return builder._load(network, folder, head, network.root.naming)

    def save_adapters(
        self, folder: Path, trained: Network, given: ImageInput, head: Head
    ) -> dict[str, Any]:
        assert self.spec.lora and self.base
        naming = trained.root.adapter_naming
        entries = peft.save_adapters(folder, trained, head, naming, self.spec.lora, self.base)
        return self._save_processor(folder, trained.root, given) | entries

    def translate(self, path: Path, network: Network, head: Head) -> Translation | None:
        naming = network.root.adapter_naming or network.root.naming
        return peft.read_adapters(path, network, head, naming, self.spec.lora)

    def _save_processor(self, folder: Path, root: keras.Layer, given: ImageInput) -> dict[str, Any]:
        settings = processor.for_export(self._files, root.processor, given.framing)
        write_json(folder / PROCESSOR_FILE, settings)
        return {"auto_class": root.auto_class, "preprocessor_class": "AutoImageProcessor"}
