"""A plan: the data, the rate curve and the variables."""

from itertools import groupby
from typing import Any

from service.cli.display import chart, data, words
from service.cli.display.tables import Cell, Column, fitted, widen_if_plain
from service.cli.display.terminal import Terminal
from trainop import Plan, Series
from trainop.client.replies import Memory, RateCurve, Variable

MAX_CHART_WIDTH = 100
PLAIN_CHART_WIDTH = 80
SPARKLINE_WIDTH = 24
MAX_VARIABLES_LISTED = 250
MAX_LAYERS_NAMED = 3
ROLE_STYLES = {"trained": "green", "frozen": "blue", "disconnected": "red"}
COLUMNS: list[Column[Variable]] = [
    Column("VARIABLE", lambda each: each.name, shrinks_to=24, wraps=True),
    Column("SHAPE", lambda each: " x ".join(map(str, each.shape)) or "scalar", drop_rank=2),
    Column("DTYPE", lambda each: each.dtype, drop_rank=4),
    Column("PARAMETERS", lambda each: f"{each.parameters:,}", is_number=True, drop_rank=3),
    Column("ROLE", lambda each: Cell(each.role, ROLE_STYLES.get(each.role, "dim"))),
    Column("DECAYED", lambda each: "yes" if each.decayed else Cell("no", "dim"), drop_rank=1),
]
RATE_COLUMNS: list[Column[Any]] = [
    Column("GROUP", lambda each: "" if each.group is None else str(each.group), is_number=True),
    Column("SCALE", lambda each: _number(each.learning_rate_scale), is_number=True),
    Column(
        "FROM STEP", lambda each: f"{each.first_step:,}" if each.first_step else "", is_number=True
    ),
]
OPTIMIZER_COLUMN: Column[Variable] = Column("OPTIMIZER", lambda each: each.optimizer or "")


def print_plan(plan: Plan) -> None:
    terminal, spec, counts = widen_if_plain(Terminal()), plan.spec, plan.parameters
    model = spec["model"].get("name") or spec["model"]["type"]
    terminal.say((spec["name"] or "The job", "bold"), f": {spec['task']} with {model}")
    kernels = ", with deterministic kernels" if spec["train"].get("deterministic") else ""
    terminal.say(f"{_length(plan)}, in batches of {spec['train']['batch_size']:,}{kernels}")
    terminal.say()
    if plan.rows:
        data.print_data(plan)
        terminal.say()
    heading = f": {spec['optimizer']['type']}, {spec['schedule']['type']} schedule"
    terminal.say(("Learning rate", "bold"), heading)
    _print_curve(terminal, plan.learning_rate)
    terminal.say()
    columns = COLUMNS
    if _has_several_rates(plan):
        _print_rates(terminal, plan.rate_curves)
        terminal.say()
        columns = [*COLUMNS, OPTIMIZER_COLUMN, *RATE_COLUMNS]
    variables, repeats = _without_repeated_blocks(plan.variables)
    terminal.print(fitted(columns, variables, terminal.width), crop=False)
    if repeats:
        terminal.hint(f"Left out, as each is like the block before it: {_layers(repeats)}")
    terminal.say()
    state = f", {counts.state:,} of state" if counts.state else ""
    terminal.say(
        (words.counted(counts.total, "parameter"), "bold"),
        f": {counts.trained:,} trained, {counts.frozen:,} frozen{state}. ",
        f"The optimizer keeps {words.counted(counts.optimizer_state, 'more value')}.",
    )
    if average := spec.get("average"):
        terminal.say(f"Scores and exports use the weights' average, with decay {average['decay']}.")
    if plan.memory:
        _print_memory(terminal, plan.memory)
    terminal.warn(plan.warnings)


def _without_repeated_blocks(variables: list[Variable]) -> tuple[list[Variable], list[str]]:
    """Of a long list. Also gives the blocks that it has left out."""
    if len(variables) <= MAX_VARIABLES_LISTED:
        return variables, []
    kept, repeats, before = list[Variable](), [], None
    for layer, group in groupby(variables, lambda each: each.name.partition("/")[0]):
        rows = list(group)
        facts = [dict(each) | {"name": each.name.removeprefix(layer)} for each in rows]
        if facts == before and layer.startswith("layer_"):
            repeats.append(layer)
        else:
            kept += rows
        before = facts
    return kept, repeats


def _number(value: float | None) -> str:
    return "" if value is None else words.number(value)


def _has_several_rates(plan: Plan) -> bool:
    """Or one that the schedule and the job's optimizer do not tell."""
    plain = (None, 1, 1, [plan.spec["optimizer"]["type"]])
    return any(
        (c.group, c.learning_rate_scale, c.first_step, c.optimizers) != plain
        for c in plan.rate_curves
    )


def _print_rates(terminal: Terminal, curves: list[RateCurve]) -> None:
    top = max(value for each in curves for value in [0, *each.values])
    ascii_only = terminal.options.ascii_only or not terminal.is_live

    def picture(curve: RateCurve) -> Cell:
        line = chart.sparkline(
            curve.steps, curve.values, top, SPARKLINE_WIDTH, ascii_only=ascii_only
        )
        return Cell(f"|{line}|", "cyan")

    columns: list[Column[RateCurve]] = [
        Column("LAYERS", lambda each: _layers(each.layers), shrinks_to=16, wraps=True),
        Column("OPTIMIZER", lambda each: ", ".join(each.optimizers), drop_rank=1),
        *RATE_COLUMNS,
    ]
    if curves[0].steps:
        peak: Column[RateCurve] = Column(
            "PEAK", lambda each: words.number(max(each.values)), is_number=True
        )
        columns += [peak, Column("RATE", picture, drop_rank=2)]
    terminal.print(fitted(columns, curves, terminal.width), crop=False)


def _layers(names: list[str]) -> str:
    if len(names) > MAX_LAYERS_NAMED:
        return f"{names[0]} ... {names[-1]} ({len(names):,})"
    return ", ".join(names)


def _print_memory(terminal: Terminal, memory: Memory) -> None:
    size = words.size
    terminal.say(
        (f"About {size(memory.total)} on each device", "bold"),
        f": {size(memory.weights)} of weights, {size(memory.optimizer_state)} for the optimizer, ",
        f"{size(memory.gradients)} of gradients and {size(memory.activations)} of activations.",
    )


def _length(plan: Plan) -> str:
    if plan.steps is None:
        return words.counted(plan.spec["train"]["epochs"], "epoch")
    each_epoch = f", {plan.steps_per_epoch:,} to an epoch" if plan.steps_per_epoch else ""
    return words.counted(plan.steps, "step") + each_epoch


def _print_curve(terminal: Terminal, curve: Series) -> None:
    if not curve.steps:
        terminal.say("The curve is not known until the job has counted its rows.")
        return
    steps, values = curve.steps, curve.values
    width = min(terminal.width, MAX_CHART_WIDTH) if terminal.is_live else PLAIN_CHART_WIDTH
    ascii_only = terminal.options.ascii_only or not terminal.is_live
    for line in chart.draw(steps, values, width, ascii_only=ascii_only):
        terminal.print(line, soft_wrap=True)
    first, peak, last = map(words.number, (values[0], max(values), values[-1]))
    if min(values) == max(values):
        terminal.say(f"{first} at every step.")
    else:
        at = steps[values.index(max(values))]
        terminal.say(f"Starts at {first}, peaks at {peak} at step {at:,}, and ends at {last}.")
