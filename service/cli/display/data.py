"""How files were read: their columns, the rows of each split, the labels and some examples."""

from collections.abc import Sequence

import click

from service.cli.display import words
from service.cli.display.tables import Cell, Column, Item, fitted, widen_if_plain
from service.cli.display.terminal import Terminal
from trainop import DataDescription, File
from trainop.client.replies import ColumnUse, ExampleRow, Json, LabelCount, TokenCounts

MAX_LABELS_SHOWN = 30
MAX_FILES_SHOWN = 10
MAX_NAMES_SHOWN = 50
SEPARATORS = {"\t": "tabs", "tab": "tabs", " ": "spaces"}
USE_STYLES = {"target": "bold green", "weight": "magenta", "unused": "yellow"}
COLUMNS: list[Column[ColumnUse]] = [
    Column("COLUMN", lambda each: each.name, shrinks_to=16, wraps=True),
    Column("TYPE", lambda each: each.type),
    Column("USE", lambda each: Cell(each.use, USE_STYLES.get(each.use, ""))),
    Column("REASON", lambda each: Cell(each.reason, "dim"), shrinks_to=16, wraps=True),
]
LABEL_COLUMNS: dict[str, Column[LabelCount]] = {
    "train": Column("TRAIN", lambda each: f"{each.count:,}", is_number=True),
    "validation": Column("VALIDATION", lambda each: f"{each.validation:,}", is_number=True),
    "test": Column("TEST", lambda each: f"{each.test:,}", is_number=True),
}
WEIGHT_COLUMN: Column[LabelCount] = Column(
    "WEIGHT", lambda each: value_text(each.weight), is_number=True
)
EXAMPLE_COLUMNS: list[Column[ExampleRow]] = [
    Column("ROW", lambda each: f"{each.row:,}", is_number=True),
    Column("TARGET", lambda each: answer_text(each.target), shrinks_to=10, wraps=True),
    Column(
        "AS THE MODEL SEES IT",
        lambda each: inputs_text(each.inputs | ({"path": each.path} if each.path else {})),
        shrinks_to=20,
        wraps=True,
    ),
]
TOKEN_COLUMNS: list[Column[tuple[str, TokenCounts]]] = [
    Column("SPLIT", lambda each: each[0]),
    Column("TOKENS", lambda each: f"{each[1].tokens:,}", is_number=True),
    Column("TRAINED", lambda each: f"{each[1].trained:,}", is_number=True),
    Column("ROWS CUT", lambda each: f"{each[1].cut_rows:,}", is_number=True),
    Column("LEFT OUT", lambda each: f"{each[1].skipped_rows:,}", is_number=True),
]


def print_data(data: DataDescription) -> None:
    terminal = widen_if_plain(Terminal())
    rows = ", ".join(f"{count:,} {split}" for split, count in data.rows.items())
    sampled = "" if data.is_whole else " (counted in only the first rows of large files)"
    terminal.say(("Rows", "bold"), f": {rows}{sampled}")
    for file in data.files[:MAX_FILES_SHOWN]:
        terminal.say((f"{file.field}: ", "dim"), f"{file.name}, {_reading(file.format, file.read)}")
    say_rest(terminal, data.files[MAX_FILES_SHOWN:], "more file")
    print_block(terminal, COLUMNS, data.columns)
    labels = data.labels or []
    name: Column[LabelCount] = Column("LABEL", lambda each: each.label, shrinks_to=16, wraps=True)
    counts = [column for split, column in LABEL_COLUMNS.items() if split in data.rows]
    counts += [WEIGHT_COLUMN] if any(each.weight is not None for each in labels) else []
    print_block(terminal, [name, *counts], labels[:MAX_LABELS_SHOWN])
    say_rest(terminal, labels[MAX_LABELS_SHOWN:], "more label")
    if data.positive_label is not None:
        terminal.say(("Positive label: ", "dim"), data.positive_label)
    if data.dialogues:
        print_block(terminal, TOKEN_COLUMNS, list(data.dialogues.counts.items()))
        _print_transcript(terminal, data.examples[0])
    else:
        print_block(terminal, EXAMPLE_COLUMNS, data.examples)


def _print_transcript(terminal: Terminal, example: ExampleRow) -> None:
    """The brackets also show where there is no colour."""
    terminal.say()
    terminal.say((f"Row {example.row:,} as the model gets it; it learns what is in [[ ]]:", "dim"))
    line: list[tuple[str, str]] = []
    for part in example.transcript.parts if example.transcript else ():
        style = "bold green" if part.is_trained else ""
        first, *others = (f"[[{part.text}]]" if part.is_trained else part.text).split("\n")
        line.append((first, style))
        for text in others:
            terminal.say("  ", *line)
            line = [(text, style)]
    terminal.say("  ", *line)


def print_upload(file: File) -> None:
    click.echo(file.id)
    notes = Terminal(stderr=True)
    rows = "" if file.rows is None else f", {words.counted(file.rows, 'row')}"
    notes.say(f"{file.name}, {_reading(file.format, file.read)}{rows}")
    if columns := file.columns:
        names = (f"{each.name} ({each.type})" for each in columns[:MAX_NAMES_SHOWN])
        notes.say(("Columns: ", "dim"), ", ".join(names))
        say_rest(notes, columns[MAX_NAMES_SHOWN:], "more column")
    notes.warn(file.warnings)


def print_block(terminal: Terminal, columns: Sequence[Column[Item]], rows: Sequence[Item]) -> None:
    if rows:
        terminal.say()
        terminal.print(fitted(columns, rows, terminal.width), crop=False)


def say_rest(terminal: Terminal, rest: Sequence[object], noun: str) -> None:
    if rest:
        terminal.hint(f"and {words.counted(len(rest), noun)}; --json has them")


def _reading(format_: str, read: Json) -> str:
    header, separator, sheet = read.get("header"), read.get("separator"), read.get("sheet")
    parts = [
        f"read as {format_}",
        sheet and f'sheet "{sheet}"',
        header is not None and ("with a header" if header else "without a header"),
        separator and "separated by " + SEPARATORS.get(separator, f'"{separator}"'),
        read.get("encoding"),
    ]
    return ", ".join(part for part in parts if part)


def inputs_text(inputs: Json, if_none: str = "unknown") -> str:
    return ", ".join(f"{name}={value_text(value, if_none)}" for name, value in inputs.items())


def answer_text(answer: object) -> str:
    """Labels are joined by commas, as one may have spaces in it."""
    if isinstance(answer, list) and all(isinstance(each, str) for each in answer):
        return ", ".join(answer) or "no labels"
    return value_text(answer)


def value_text(value: object, if_none: str = "") -> str:
    if isinstance(value, list):
        return f"[{' '.join(value_text(each, if_none) for each in value)}]"
    if isinstance(value, float):
        return words.number(value)
    return if_none if value is None else str(value)
