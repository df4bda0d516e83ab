"""Choosing a pretrained model's builder, by what its config says that it is."""

from service.data import hub
from service.networks.builder import Builder, ModelOrigin
from service.networks.transformer.architecture import bad_config
from service.networks.transformer.build import PretrainedBuilder
from service.networks.transformer.families import FAMILIES
from service.networks.transformer.pretrained import CONFIG_FILE, parsed_config
from service.networks.transformer.spec import Pretrained
from service.networks.vision.build import VisionBuilder
from service.networks.vision.families import VISION_FAMILIES


def new_builder(spec: Pretrained, origin: ModelOrigin) -> Builder:
    files = origin.stored
    if files is None:
        origin.report_status(f"fetching {spec.name}")
        revision = origin.revision or spec.revision
        folder = hub.fetch("model.name", spec.name, revision, weights=False)
        origin, path = origin._replace(fetched=folder), folder.path / CONFIG_FILE
        files = {CONFIG_FILE: path.read_bytes()} if path.is_file() else {}
    name = str(parsed_config(files).get("model_type"))
    if name not in (supported := [*FAMILIES, *VISION_FAMILIES]):
        raise bad_config(f'has model_type "{name}"; supported are {", ".join(supported)}')
    return (VisionBuilder if name in VISION_FAMILIES else PretrainedBuilder)(spec, origin)
