"""From the `model` section to a transformer, refusing what cannot work before memory is spent."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import keras

from service.data import hub
from service.data.framing import Processor
from service.data.tokenizer import TextTokenizer, byte_tokenizer, load_tokenizer
from service.inputs.text.input import TextInput
from service.inputs.text.tokenizer_checks import check_segments
from service.inputs.text.tokens import Template
from service.networks.builder import ModelOrigin, Translation
from service.networks.network import Head, Network
from service.networks.transformer import peft
from service.networks.transformer.architecture import Architecture, Config, validated
from service.networks.transformer.changes import config_changes, tokenizer_changes
from service.networks.transformer.families import family_of, gpt2, read_architecture
from service.networks.transformer.family import Family
from service.networks.transformer.layers import NewInitializer, small_normal
from service.networks.transformer.lora import add_adapters
from service.networks.transformer.model import RowModel
from service.networks.transformer.pretrained import HubBuilder, parsed_config, variables_of
from service.networks.transformer.saving import save_pretrained, save_text_files
from service.networks.transformer.size import check_size, has_room_for_a_copy
from service.networks.transformer.spec import Pretrained, Transformer
from service.networks.transformer.unknown_tokens import warn_of_unknown_tokens
from service.specs.export_formats import SAVED_MODEL
from service.specs.faults import refuse

# A SavedModel of more is slow to write and to check, and seldom what serves such a model.
MAX_SAVED_MODEL_PARAMETERS = 500_000_000


class _TextBuilder(HubBuilder):
    def __init__(self, spec: Transformer | Pretrained, origin: ModelOrigin) -> None:
        super().__init__(spec, origin)
        self._files = origin.stored or {}
        if origin.stored is not None:
            return
        if (repository := spec.repository()) is None:
            self.tokenizer = byte_tokenizer()
            return
        self._folder, self.revision = self._fetch(*repository)
        self.tokenizer = load_tokenizer(repository[0], self._folder, origin.is_legacy)
        if self.tokenizer.generation.reads_date:
            today = origin.date or datetime.now(UTC).date().isoformat()
            self.tokenizer = self.tokenizer.with_generation(date=today)

    def find_processor(self, size: int | None) -> Processor:
        raise refuse("model.name", "the model reads text, and this job gives it pictures")

    def changes_since(
        self, stored: Mapping[str, bytes], then: TextInput, now: TextInput
    ) -> Iterator[str]:
        return tokenizer_changes(then.tokenizer, now.tokenizer)

    def save_pretrained(
        self, folder: Path, trained: Network, given: TextInput, head: Head
    ) -> dict[str, Any]:
        return save_pretrained(folder, trained, given, head, self._config(given))

    def load_pretrained(self, folder: Path, given: TextInput, head: Head) -> Network | None:
        if not has_room_for_a_copy(read_architecture(self._config(given)).matrix_parameters):
            return None
        stored = {"config.json": (folder / "config.json").read_bytes()}
        origin = ModelOrigin(stored=stored, is_legacy=self.origin.is_legacy)
        builder = PretrainedBuilder(Pretrained(type="pretrained", name="export"), origin)
        return builder.load_weights(builder.build(given, head), folder, head)

    @abstractmethod
    def _config(self, given: TextInput) -> Config:
        """As transformers describes the body."""

    def _rows_for(self, tokenizer: TextTokenizer) -> int:
        """That the token embeddings need. Only a plain CPU kernel would notice too few."""
        return tokenizer.vocabulary_size if self.origin.is_legacy else tokenizer.highest_id + 1

    def _fetch(self, field: str, name: str) -> hub.ModelFolder:
        if not (folder := self.origin.fetched):
            self.origin.report_status(f"fetching {name}")
            folder = hub.fetch(field, name, self.origin.revision, weights=False)
        unread = ["added_tokens.json"] if self.origin.is_legacy else []
        paths = (folder.path / each for each in hub.TOKENIZER_FILES if each not in unread)
        self._files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        return folder


class ScratchBuilder(_TextBuilder):
    spec: Transformer

    def build(self, given: TextInput, head: Head) -> Network:
        model = self.spec
        architecture = validated(gpt2.read_config(self._config(given)))
        positions_dominate = 2 * given.max_length * model.width > architecture.matrix_parameters
        check_size(architecture, "data.max_length" if positions_dominate else "model.width")
        network = _network(architecture, small_normal, given, head)
        # As in GPT-2, so that the residual stream starts at the same size at any depth.
        for name, variable in variables_of(network).items():
            if name.endswith("output/kernel"):
                variable.assign(variable * (2 * model.layers) ** -0.5)
        return network

    def _config(self, given: TextInput) -> Config:
        model, tokenizer = self.spec, given.tokenizer
        return {
            "model_type": "gpt2",
            "vocab_size": self._rows_for(tokenizer),
            "n_positions": given.max_length,
            "n_layer": model.layers,
            "n_embd": model.width,
            "n_head": model.heads,
            **dict.fromkeys(("embd_pdrop", "attn_pdrop", "resid_pdrop"), float(model.dropout)),
            **dict.fromkeys(("bos_token_id", "eos_token_id"), tokenizer.end_id),
        }


class PretrainedBuilder(_TextBuilder):
    spec: Pretrained

    def __init__(self, spec: Pretrained, origin: ModelOrigin) -> None:
        super().__init__(spec, origin)
        if self.tokenizer:
            architecture = self._read_config()[2]
            # GPT-2 was trained without a start token, whatever a later tokenizer adds.
            start = Template.of(self.tokenizer, is_pair=False).before if architecture.rotary else []
            self.tokenizer = self.tokenizer.with_generation(
                start_ids=start, longest_row=architecture.longest_row
            )

    def build(self, given: TextInput, head: Head) -> Network:
        (config, family, architecture), lora = self._read_config(), self.spec.lora
        (head.transformer or RowModel).check(architecture, config["model_type"])
        _check_fit(architecture, given, self._rows_for(given.tokenizer))
        if self.origin.stored is None and architecture.segments > 1:
            check_segments(given.tokenizer, is_pair=len(given.preprocessing.columns) != 1)
        # Random values for a body that is about to be overwritten would only cost time.
        network = _network(architecture, keras.initializers.Zeros, given, head)
        if lora:
            network = replace(network, base=add_adapters(network, lora, family))
        elif self.origin.stored is not None:
            return network
        return self.load_weights(network, self._fetch_weights(), head)

    def changes_since(
        self, stored: Mapping[str, bytes], then: TextInput, now: TextInput
    ) -> Iterator[str]:
        yield from super().changes_since(stored, then, now)
        configs = map(parsed_config, (stored, self._files))
        yield from config_changes(*(vars(read_architecture(each)) for each in configs))

    def load_weights(self, network: Network, folder: Path, head: Head) -> Network:
        loaded = self._load(network, folder, head, self._read_config()[1])
        return replace(loaded, has_pretrained_embeddings=True)

    def save_adapters(
        self, folder: Path, trained: Network, given: TextInput, head: Head
    ) -> dict[str, Any]:
        assert self.spec.lora and self.base
        family, root = self._read_config()[1], trained.root
        entries = peft.save_adapters(folder, trained, head, family, self.spec.lora, self.base)
        if isinstance(root, RowModel) and root.is_causal:
            entries["base_options"]["pad_token_id"] = given.tokenizer.pad_id
        return entries | save_text_files(folder, root, given.tokenizer, given, entries["notes"])

    def translate(self, path: Path, network: Network, head: Head) -> Translation | None:
        return peft.read_adapters(path, network, head, self._read_config()[1], self.spec.lora)

    def final_formats(self, network: Network) -> list[str]:
        architecture = network.root.architecture
        is_large = architecture.matrix_parameters > MAX_SAVED_MODEL_PARAMETERS
        if self.spec.lora and (is_large or not network.root.new_layers):
            return ["peft", SAVED_MODEL]
        return ["transformers", SAVED_MODEL] if is_large and architecture.rotary else [SAVED_MODEL]

    def encoder_width(self) -> int:
        architecture = self._read_config()[2]
        return 0 if architecture.is_causal else architecture.width

    def _fetch(self, field: str, name: str) -> hub.ModelFolder:
        folder = super()._fetch(field, name)
        self._read_config()
        return folder

    def _config(self, given: TextInput) -> Config:
        return self._read_config()[0]

    def _read_config(self) -> tuple[Config, Family, Architecture]:
        config = parsed_config(self._files)
        family, read = family_of(config), read_architecture(config)
        if lora := self.spec.lora:
            # PEFT could not load a bias that the family's class lacks.
            has_bias = family.classifier_has_bias
            read = replace(read, matrix_type=lora.base_type, has_classifier_bias=has_bias)
        check_size(read, "model.name", has_adapters=bool(lora))
        dropouts = read.dropouts.overridden(self.spec.dropout, self.spec.attention_dropout)
        return config, family, replace(read, dropouts=dropouts)


def _network(
    architecture: Architecture, new_initializer: NewInitializer, given: TextInput, head: Head
) -> Network:
    root = (head.transformer or RowModel)(architecture, new_initializer, head)
    examine = partial(warn_of_unknown_tokens, given.tokenizer)
    return Network(root, root.forward, list(root.blocks), examine=examine, scored=root.scored)


def _check_fit(architecture: Architecture, inputs: TextInput, tokens: int) -> None:
    if inputs.max_length > architecture.longest_row:
        raise refuse(
            "data.max_length",
            f"should be at most {architecture.longest_row}, the longest row that the model reads",
        )
    if tokens > architecture.vocabulary:
        raise refuse(
            "model.name",
            f"the tokenizer has {tokens} tokens, "
            f"but the model has embeddings for only {architecture.vocabulary}",
        )
