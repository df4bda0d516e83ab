"""A user's model as it was made, but with the weights that it has been trained to."""

from contextlib import suppress
from dataclasses import replace

import keras
import tensorflow as tf

from service.inputs.input import OwnModelInput
from service.networks.network import Network, named_variables, refresh_copies, walk_layers
from service.specs.faults import refuse


def with_weights_of(trained: Network, fresh: keras.Model, given: OwnModelInput) -> keras.Model:
    """Training changes the layers of its own copy, which may lose its last activation."""
    # A model may wait for its first input to make its variables, and may reject these rows.
    with suppress(tf.errors.InvalidArgumentError):
        batch = {key: tf.constant(array) for key, array in given.made_up_rows().batch.items()}
        fresh(given.feed(fresh)(batch), training=False)
    sources, targets = (
        [variable for variable, _ in named_variables(each).values()]
        for each in (trained, replace(trained, root=fresh))
    )
    if [each.shape for each in sources] != [each.shape for each in targets]:
        raise refuse("format", "the model has other variables each time that it is built")
    for source, target in zip(sources, targets, strict=True):
        target.assign(source.value)
    refresh_copies(fresh)
    for _, layer in walk_layers(fresh):
        # Its optimizer's state would be that of the weights before training.
        if isinstance(layer, keras.Model):
            layer.compiled, layer.optimizer = False, None
    return fresh
