"""A report: its scores, labels, confusion matrix, thresholds, residuals and worst rows."""

from collections.abc import Sequence

from service.cli.display import words
from service.cli.display.data import answer_text, inputs_text, print_block, say_rest, value_text
from service.cli.display.tables import Cell, Column, fitted, widen_if_plain
from service.cli.display.terminal import Terminal
from trainop.client.reports import (
    Amount,
    CellRows,
    ClassScores,
    Confusion,
    LabelCurve,
    Report,
    ReportRow,
    Residuals,
)

MAX_LABELS_SHOWN = 30
MAX_MATRIX_LABELS = 12
MAX_MISTAKES_SHOWN = 10
MAX_ROWS_SHOWN = 10
MAX_INPUT_CHARACTERS = 120
THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.1)
OTHERS = "(others)"

CLASS_COLUMNS: list[Column[ClassScores]] = [
    Column("LABEL", lambda each: each.label, shrinks_to=16, wraps=True),
    Column("ROWS", lambda each: _amount(each.support), is_number=True),
    Column("PRECISION", lambda each: f"{each.precision:.3f}", is_number=True),
    Column("RECALL", lambda each: f"{each.recall:.3f}", is_number=True),
    Column("F1", lambda each: f"{each.f1:.3f}", is_number=True),
]
ROW_COLUMNS: list[Column[ReportRow]] = [
    Column("WHERE", lambda each: _where(each), shrinks_to=14, wraps=True),
    Column("TARGET", lambda each: answer_text(each.target), shrinks_to=10, wraps=True),
    Column("PREDICTION", lambda each: _prediction(each), shrinks_to=12, wraps=True),
    Column("LOSS", lambda each: value_text(each.loss), is_number=True),
    Column("INPUTS", lambda each: _cut(inputs_text(each.inputs, "")), shrinks_to=20, wraps=True),
]


def print_report(report: Report) -> None:
    terminal = widen_if_plain(Terminal())
    of = "" if report.checkpoint is None else f" of checkpoint {report.checkpoint:,}"
    rows = words.counted(report.rows, f"{report.split} row" if report.split else "row")
    terminal.say(("Report", "bold"), f"{of} on {rows}")
    _print_scores(terminal, report)
    if report.classes:
        _print_classes(terminal, report.classes)
    if report.confusion:
        _print_confusion(terminal, report.confusion)
    if report.curves and report.positive_label is not None:
        _print_thresholds(terminal, report.curves[0])
    if report.residuals:
        _print_residuals(terminal, report.residuals)
    if report.worst:
        _heading(terminal, "The worst rows", ": places in the file count from 1")
        terminal.print(fitted(ROW_COLUMNS, report.worst[:MAX_ROWS_SHOWN], terminal.width))
        say_rest(terminal, report.worst[MAX_ROWS_SHOWN:], "more row")
    if report.notes or report.warnings:
        terminal.say()
    for note in report.notes:
        terminal.say((note, "dim"))
    terminal.warn(report.warnings)


def print_cell(cell: CellRows) -> None:
    terminal = widen_if_plain(Terminal())
    terminal.say(f'True "{cell.target}", predicted "{cell.prediction}": ', _rows_listed(cell))
    print_block(terminal, ROW_COLUMNS, cell.rows)


def _heading(terminal: Terminal, title: str, detail: str = "") -> None:
    terminal.say()
    terminal.say((title, "bold"), detail)


def _print_scores(terminal: Terminal, report: Report) -> None:
    baseline = report.baseline or {}
    columns: list[Column[str]] = [
        Column("METRIC", lambda name: name),
        Column("MODEL", lambda name: words.number(report.metrics[name]), is_number=True),
        Column(
            "BASELINE", lambda name: Cell(value_text(baseline.get(name)), "dim"), is_number=True
        ),
    ]
    print_block(terminal, columns, list(report.metrics))
    if baseline:
        terminal.say(("The baseline always answers: ", "dim"), answer_text(report.baseline_answer))
    if report.positive_label is not None:
        terminal.say(("Positive label: ", "dim"), report.positive_label)


def _print_classes(terminal: Terminal, classes: Sequence[ClassScores]) -> None:
    """Where not all fit, those that the model does worst on."""
    if len(classes) > MAX_LABELS_SHOWN:
        classes = sorted(classes, key=lambda each: (not each.support, each.f1))
    print_block(terminal, CLASS_COLUMNS, classes[:MAX_LABELS_SHOWN])
    say_rest(terminal, classes[MAX_LABELS_SHOWN:], "more label")


def _print_confusion(terminal: Terminal, confusion: Confusion) -> None:
    labels, counts = (
        [OTHERS if each is None else each for each in confusion.labels],
        confusion.counts,
    )
    places = range(len(labels))

    def column(predicted: int) -> Column[int]:
        return Column(
            _cut(labels[predicted], 12),
            lambda true: Cell(_amount(counts[true][predicted]), "green" * (true == predicted)),
            is_number=True,
        )

    names: Column[int] = Column("", lambda true: labels[true], shrinks_to=12)
    matrix = fitted([names, *map(column, places[:MAX_MATRIX_LABELS])], places, terminal.width)
    if len(labels) <= MAX_MATRIX_LABELS and (matrix.width or 0) <= terminal.width:
        _heading(terminal, "Confusion", ": true labels down, predicted labels across")
        terminal.print(matrix)
        return
    cells = [(a, b) for a in places for b in places if a != b and counts[a][b]]
    cells.sort(key=lambda cell: -counts[cell[0]][cell[1]])
    columns: list[Column[tuple[int, int]]] = [
        Column("TRUE", lambda cell: labels[cell[0]], shrinks_to=16, wraps=True),
        Column("PREDICTED", lambda cell: labels[cell[1]], shrinks_to=16, wraps=True),
        Column("ROWS", lambda cell: _amount(counts[cell[0]][cell[1]]), is_number=True),
    ]
    if cells:
        _heading(terminal, "The commonest mistakes")
        terminal.print(fitted(columns, cells[:MAX_MISTAKES_SHOWN], terminal.width))


def _print_thresholds(terminal: Terminal, curve: LabelCurve) -> None:
    """Each line is the curve's last point at or above a round threshold."""
    found, alarms = curve.true_positives, curve.false_positives
    points = range(len(found))
    best = max(points, key=lambda at: found[at] / (found[at] + alarms[at] + curve.positives))
    above = {sum(each >= wanted for each in curve.thresholds) - 1 for wanted in THRESHOLDS}
    columns: list[Column[int]] = [
        Column("THRESHOLD", lambda at: words.number(curve.thresholds[at]), is_number=True),
        Column("PRECISION", lambda at: f"{curve.precision[at]:.3f}", is_number=True),
        Column("RECALL", lambda at: f"{curve.recall[at]:.3f}", is_number=True),
        Column("FOUND", lambda at: _amount(found[at]), is_number=True),
        Column("MISSED", lambda at: _amount(curve.positives - found[at]), is_number=True),
        Column("FALSE ALARMS", lambda at: _amount(alarms[at]), is_number=True),
        Column("", lambda at: Cell("best F1" * (at == best), "dim")),
    ]
    _heading(terminal, "Thresholds", f': answering "{curve.label}" from this probability on')
    terminal.print(fitted(columns, sorted((above | {best}) - {-1}), terminal.width))


def _print_residuals(terminal: Terminal, residuals: Residuals) -> None:
    quantiles = {f"{float(share):.0%}": value for share, value in residuals.quantiles.items()}
    _heading(terminal, "Residuals", ": the target minus the prediction")
    terminal.say(f"mean {words.number(residuals.mean)}; quantiles {words.scores(quantiles)}")


def _rows_listed(cell: CellRows) -> str:
    some = f", of which these {len(cell.rows):,} have the highest loss"
    return words.counted(cell.count, "row") + some * (len(cell.rows) < cell.count)


def _where(row: ReportRow) -> str:
    return f"{row.file}, {row.place or f'row {row.row + 1:,}'}"


def _prediction(row: ReportRow) -> str:
    probability = "" if row.probability is None else f" ({row.probability:.2f})"
    return answer_text(row.prediction) + probability


def _amount(value: Amount) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"


def _cut(text: str, length: int = MAX_INPUT_CHARACTERS) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
