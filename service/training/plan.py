"""What a job will do, before it does it."""

from collections.abc import Iterator

from service.data.examples import Dataset
from service.data.order import BatchOrder
from service.devices.cpu import lacks_bfloat16
from service.job_spec.spec import JobSpec
from service.protocol import JobInputs, ParameterCounts, Pinned, Planned
from service.specs.faults import InvalidSpec, listing, refuse
from service.specs.patterns import is_required, matching
from service.specs.rates import Rates
from service.specs.resources import DeviceKind
from service.training.checkpoints.inheritance import Inheritance
from service.training.checkpoints.init import load_initial_weights, steps_before_average
from service.training.description import describe_data
from service.training.memory.estimate import estimate_memory, optimizer_values
from service.training.model.trainable import TrainableModel
from service.training.rate_curves import rate_curves, schedule_curve
from service.training.runner.compilation import compiles_on_cpu
from service.training.step.cross_replica import learning_batch_norms
from service.training.step.recompute import recomputable
from trainop.plugins import Plugin

LARGE_EMBEDDING_PARAMETERS = 50_000_000


def plan(
    inputs: JobInputs,
    model: TrainableModel,
    dataset: Dataset,
    order: BatchOrder,
    inheritance: Inheritance | None,
) -> Planned:
    """Also loads `init`. Raises `InvalidSpec`."""
    spec = inputs.spec
    steps = spec.train.total_steps(order.steps_per_epoch) if dataset.is_whole else spec.train.steps
    # A model that could not be exported is refused before it trains.
    model.signatures()
    _check_prompts(model)
    init_warnings = load_initial_weights(inputs, model, dataset, steps, inheritance)
    rates = Rates(spec.schedule, steps) if steps else None
    at_end = model.at_step(steps, spec.freeze) if steps else model
    rows = [weight.row for weight in at_end.weights]

    def count(*roles: str) -> int:
        return sum(row.parameters for row in rows if row.role in roles)

    return Planned(
        steps=steps,
        steps_per_epoch=order.steps_per_epoch if dataset.is_whole else None,
        learning_rate=schedule_curve(rates),
        rate_curves=rate_curves(rates, at_end.weights),
        parameters=ParameterCounts(
            total=sum(row.parameters for row in rows),
            trained=count("trained", "disconnected"),
            frozen=count("frozen"),
            state=count("state"),
            optimizer_state=optimizer_values(spec, at_end.weights),
        ),
        variables=rows,
        warnings=[
            *dataset.warnings,
            *model.input.warnings,
            *model.input.export_warnings(),
            *_network_warnings(spec, model),
            *model.task.warnings(dataset),
            *init_warnings,
            *(rates.warnings() if rates else ()),
            *_warnings(spec, model, dataset),
            *_thaw_warnings(spec, model, steps),
            *(_average_warnings(spec, steps - steps_before_average(inputs)) if steps else ()),
            *_large_embeddings(model, count("trained", "disconnected")),
            *(_intervals_beyond(spec, steps) if steps else ()),
        ],
        pinned=pinned_by(inputs, model, order),
        data=describe_data(model, dataset),
    )


def _check_prompts(model: TrainableModel) -> None:
    for at, request in enumerate(model.task.sample_requests()):
        try:
            model.task.new_generator(model.network, model.input).start(request)
        except InvalidSpec as error:
            raise refuse(f"evaluation.prompts[{at}]", error.faults[0].message) from None


def with_memory(
    planned: Planned, spec: JobSpec, model: TrainableModel, dataset: Dataset
) -> Planned:
    at_end = model.at_step(planned.steps, spec.freeze) if planned.steps else model
    memory, savings = estimate_memory(spec, at_end, dataset)
    if memory is None:
        unknown = "There is no estimate of memory: the model could not be traced on a large batch."
        return planned.model_copy(update={"warnings": [*planned.warnings, unknown]})
    return planned.model_copy(update={"memory": memory, "memory_savings": savings})


def pinned_by(inputs: JobInputs, model: TrainableModel, order: BatchOrder) -> Pinned:
    compiles = compiles_on_cpu(inputs, model, inputs.spec.train.total_steps(order.steps_per_epoch))
    date = model.input.tokenizer.generation.date if model.input.tokenizer else None
    return Pinned(revision=model.builder.revision, compile=compiles, date=date)


def device_warnings(spec: JobSpec, kind: DeviceKind) -> Iterator[str]:
    """Of the host that trains, which a plan does not know."""
    if kind == "cpu" and spec.train.precision == "mixed_bfloat16" and lacks_bfloat16():
        yield "This CPU has no bfloat16 instructions, so train.precision float32 would be faster."


def _network_warnings(spec: JobSpec, model: TrainableModel) -> list[str]:
    head, init = [name for name in model.tensors if name.startswith("head/")], spec.init
    is_restored = init and (not init.match or matching(init.match, head))
    return [*(() if is_restored else model.network.head_warnings), *model.network.warnings]


def _warnings(spec: JobSpec, model: TrainableModel, dataset: Dataset) -> Iterator[str]:
    blocks = model.network.blocks
    if not dataset.is_whole:
        yield "The data is large, so the plan has read only its first rows."
    if cut_off := [weight.name for weight in model.weights if weight.role == "disconnected"]:
        yield f"No gradient reaches {listing(cut_off)}: they get zeros."
    decays = any(each.optimizer and each.optimizer.weight_decay.rate for each in model.weights)
    if decays and not any(each.decayed for each in model.weights):
        yield "Weight decay has no effect: it excludes every trained variable."
    patterns = [*spec.freeze.only, *spec.freeze.except_]
    wanted = matching(patterns, model.tensors)
    if locked := [
        each.name
        for each in model.weights
        if (each.name in wanted or spec.freeze.until_step is not None)
        and each.role == "frozen"
        and not (each.variable.trainable or each.is_base)
    ]:
        yield f"The model itself marks {listing(locked)} as not trainable, so they stay frozen."
    if any(not matching([each], model.tensors) for each in patterns if is_required(each)):
        yield "With model.lora, the pretrained weights stay frozen whatever freeze says."
    if spec.train.recompute and not recomputable(blocks):
        yield "train.recompute saves no memory: the model has no block to compute again."
    if (
        spec.train.compile is True
        and spec.resources.device != "tpu"
        and spec.resources.replicas > 1
        and learning_batch_norms(model.network.root, model.weights)
    ):
        yield "train.compile has no effect: XLA cannot take batch norm across several devices."
    if spec.train.deterministic and spec.resources.device != "cpu" and spec.resources.replicas > 1:
        yield (
            "train.deterministic does not fix the order in which several accelerators add up "
            "their gradients, so a job that resumes on other cards may differ in its last bits."
        )
    if not model.task.uses_plugin_loss and type(model.plugin).loss is not Plugin.loss:
        yield "The plugin's own loss is not used: set task to custom for that."


def _thaw_warnings(spec: JobSpec, model: TrainableModel, steps: int | None) -> Iterator[str]:
    if late := [each for each in model.weights if steps and each.first_step > steps]:
        layers = listing(dict.fromkeys(each.layer for each in late))
        yield (
            f"The job ends at step {steps:,}, before {layers} would thaw (from step "
            f"{min(each.first_step for each in late):,} on)."
        )
    if spec.freeze.thaw_every_steps and model.thaw_steps in (
        [],
        [(spec.freeze.until_step or 0) + 1],
    ):
        yield "freeze.thaw_every_steps has no effect: all that is frozen thaws in one turn."


def _average_warnings(spec: JobSpec, steps: int) -> Iterator[str]:
    if spec.average and steps < spec.average.steps_to_settle:
        share = spec.average.decay ** (steps - 1)
        # This leaves under a hundredth, and spans about the last fifth of the job.
        fitting = 1 - float(f"{min(5 / steps, 0.5):.1g}")
        yield (
            f"At the end, the average will still be {share:.0%} the weights of the first step, "
            f"and it is the average that is scored and exported. For {steps:,} steps, set "
            f"average.decay to {fitting:.10g} or less."
        )


def _large_embeddings(model: TrainableModel, trained: int) -> Iterator[str]:
    """Only a pretrained one is worth keeping as it is."""
    if not model.network.has_pretrained_embeddings:
        return
    for row in (each.row for each in model.weights if each.sparse and each.role == "trained"):
        if row.parameters >= max(LARGE_EMBEDDING_PARAMETERS, trained / 2):
            yield (
                f"{row.name} holds {row.parameters / trained:.0%} of the trained parameters, and "
                f"each step updates all of its {row.shape[0]:,} rows. With freeze.embeddings, "
                "steps are faster and checkpoints smaller."
            )


def _intervals_beyond(spec: JobSpec, steps: int) -> Iterator[str]:
    every = spec.summaries.histograms_every_steps
    if every and every > steps:
        yield f"No histogram will be taken: the job ends before step {every}."
