"""A network around a user's model, which must go on computing what it did."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from service.inputs.input import Batch, OwnModelInput
from service.inputs.keras_graph import graph_of, layers_within
from service.networks.network import Findings, Head, Network
from service.networks.own_model import legacy
from service.networks.own_model.class_scores import ClassScores
from service.networks.own_model.compiled import Compiled
from service.networks.own_model.endings import BOUNDED, final_call, function_of, output_scaling
from service.networks.own_model.rounding import rounding_warnings
from service.specs.faults import refuse


def wrap_model(
    model: keras.Model, compiled: Compiled, given: OwnModelInput, head: Head, is_legacy: bool
) -> Network:
    if not is_legacy:
        _refuse_state(model)
    feed = given.feed(model)
    blocks = [layer for layer in model.layers if layer.weights or not layer.built]

    def call(batch: Batch, training: bool) -> Any:
        outputs = model(feed(batch), training=training)
        flat = tf.nest.flatten(outputs)
        return flat[0] if len(flat) == 1 and not head.keeps_structure else outputs

    if is_legacy:
        warnings = legacy.strip_final_activation(model) if head.wants_logits else []
        is_bounded = legacy.final_activation(model)[1] in BOUNDED
        return Network(model, call, blocks, warnings, is_bounded or not given.is_standardised)

    scores = ClassScores(model, call, compiled, head.is_multilabel) if head.wants_logits else None
    reason = _reason_for_raw_targets(model, compiled, given.is_standardised)
    if head.keeps_scaling:
        reason = None
    return Network(
        root=model,
        forward=scores.forward if scores else call,
        blocks=blocks,
        warnings=[*compiled.warnings(head), *_scaling_warnings(compiled, given, head, reason)],
        wants_raw_targets=bool(reason) or not (given.is_standardised or head.keeps_scaling),
        examine=partial(_examine, model, given, scores),
        objective=compiled.objective(head),
    )


def stateful_problem(layer: str) -> str:
    return (
        f'the layer "{layer}" is stateful: it carries its state from one batch to the next, and '
        "Trainop treats each row on its own. Build the model with stateful=False and no fixed "
        "batch size, and copy its weights over with set_weights"
    )


def _examine(
    model: keras.Model, given: OwnModelInput, scores: ClassScores | None, batches: Sequence[Batch]
) -> Findings:
    warnings = list(rounding_warnings(model, given, batches))
    found = scores.examine(batches) if scores else Findings()
    return found._replace(warnings=[*warnings, *found.warnings])


def _refuse_state(model: keras.Model) -> None:
    stateful = (each for each in layers_within(model) if getattr(each, "stateful", False))
    if layer := next(stateful, None):
        raise refuse("model", stateful_problem(layer.name))


def _reason_for_raw_targets(
    model: keras.Model, compiled: Compiled, is_standardised: bool
) -> str | None:
    graph = graph_of(model)
    if name := output_scaling(graph):
        return f'"{name}" scales the model\'s outputs'
    if not is_standardised:
        return None
    if (function := function_of(final_call(graph.outputs[0]))) in BOUNDED:
        return f"the model ends in {function}, which cannot give every standardised value"
    return "the model has been trained before" if compiled.is_trained else None


def _scaling_warnings(
    compiled: Compiled, given: OwnModelInput, head: Head, reason: str | None
) -> Iterator[str]:
    if compiled.is_trained and given.is_standardised:
        yield (
            "The model has been trained before, and now gets standardised numbers. If it learnt "
            "from them as they are in the file, set data.scale to false."
        )
    if reason and head.task == "regression":
        yield f"The target is not standardised, since {reason}."
