import inspect
from importlib.metadata import entry_points

import keras

from service.inputs.input import OwnModelInput
from service.networks.builder import Builder, ModelOrigin
from service.networks.network import Head, Network
from service.networks.own_model.compiled import Compiled
from service.networks.own_model.copying import with_weights_of
from service.networks.own_model.wrap import wrap_model
from service.networks.plugin.spec import PluginModel
from service.specs.faults import choices_hint, refuse
from trainop.plugins import DataShape, Plugin

ENTRY_POINT_GROUP = "trainop.plugins"


class PluginBuilder(Builder):
    def __init__(self, spec: PluginModel, origin: ModelOrigin) -> None:
        super().__init__(spec, origin)
        self.plugin = _load(spec)

    def build(self, given: OwnModelInput, head: Head) -> Network:
        model = self._new_model(given, head)
        return wrap_model(model, Compiled.of_model(model), given, head, self.origin.is_legacy)

    def keras_model(self, trained: Network, given: OwnModelInput, head: Head) -> keras.Model:
        return with_weights_of(trained, self._new_model(given, head), given)

    def _new_model(self, given: OwnModelInput, head: Head) -> keras.Model:
        return self.plugin.build_model(DataShape(given.row_specs(), head.outputs, head.labels))


def _load(model: PluginModel) -> Plugin:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if not installed:
        raise refuse("model.name", "the worker has no plugin installed")
    if model.name not in installed.names:
        hint = choices_hint(model.name, sorted(installed.names), "plugins")
        raise refuse("model.name", f'the worker has no plugin "{model.name}"; {hint}')
    plugin_class = installed[model.name].load()
    if not (isinstance(plugin_class, type) and issubclass(plugin_class, Plugin)):
        raise refuse("model.name", "the entry point should be a subclass of trainop.plugins.Plugin")
    if plugin_class.build_model is Plugin.build_model:
        raise refuse("model.name", "the plugin has no build_model method")
    try:
        inspect.signature(plugin_class).bind(**model.args)
    except TypeError as error:
        accepted = inspect.signature(plugin_class)
        raise refuse("model.args", f"{error}; the plugin takes {accepted}") from None
    try:
        return plugin_class(**model.args)
    except (TypeError, ValueError) as error:
        raise refuse("model.args", str(error)) from None
