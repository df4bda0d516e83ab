from dataclasses import replace

from service.networks.transformer.architecture import Architecture, Config
from service.networks.transformer.families import qwen2


def read_config(config: Config) -> Architecture:
    return replace(qwen2.read_qwen({"head_dim": 128} | config), norms_heads=True)


FAMILY = replace(qwen2.FAMILY, class_name="Qwen3", read_config=read_config)
