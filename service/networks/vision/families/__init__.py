"""The families of models for pictures, each in a file that is named as its `model_type`."""

from pkgutil import resolve_name

from service.networks.vision.model import VisionModel

_TABLE = {"resnet": "ResNet", "vit": "VisionTransformer"}
VISION_FAMILIES: dict[str, type[VisionModel]] = {
    name: resolve_name(f"{__name__}.{name}:{kind}") for name, kind in _TABLE.items()
}
