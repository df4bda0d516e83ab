"""The families of pretrained models, each in a file that is named as its `model_type`."""

from pkgutil import resolve_name

from service.networks.transformer.architecture import (
    Architecture,
    Config,
    bad_config,
    unsupported,
    validated,
)
from service.networks.transformer.family import Family
from service.specs.faults import listing

_TABLE = (
    "bert",
    "distilbert",
    "roberta",
    "xlm-roberta",
    "gpt2",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
)
FAMILIES: dict[str, Family] = {
    name: resolve_name(f"{__name__}.{name.replace('-', '_')}:FAMILY") for name in _TABLE
}


def family_of(config: Config) -> Family:
    name = str(config.get("model_type"))
    if name not in FAMILIES:
        raise bad_config(f'has model_type "{name}"; supported are {listing(FAMILIES)}')
    for key, value in FAMILIES[name].required.items():
        if config.get(key) not in (None, value):
            raise unsupported(key, config[key])
    return FAMILIES[name]


def read_architecture(config: Config) -> Architecture:
    family = family_of(config)
    return validated(family.read_config(family.without_nulls(config)))
