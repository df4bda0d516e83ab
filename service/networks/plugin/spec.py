from typing import Literal

from service.networks.spec import ModelSpec
from service.specs.base import JsonObject, Name


class PluginModel(ModelSpec):
    implementation = "service.networks.plugin.build:PluginBuilder"
    reads = ("numbers", "pixels")
    is_users_own = True
    export_formats = (*ModelSpec.export_formats, "keras")

    type: Literal["plugin"]
    name: Name
    """An entry point of the group `trainop.plugins` on the worker."""
    args: JsonObject = {}
