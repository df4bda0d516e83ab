"""A curve, drawn with characters."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from rich.text import Text

from service.cli.display import words

HEIGHT = 9
BRAILLE = 0x2800
# The bit of each dot in a Braille character, by its column and then its row from the top.
DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


def draw(
    steps: Sequence[int], values: Sequence[float], width: int, *, ascii_only: bool
) -> Iterator[Text]:
    """Lines of at most `width` characters, with the axis of values starting at 0."""
    top = max(values) or 1
    labels = {0: words.number(top), HEIGHT // 2: words.number(top / 2), HEIGHT - 1: "0"}
    margin = max(map(len, labels.values()))
    columns = max(width - margin - 2, 2)
    cells = [[0] * columns for _ in range(HEIGHT)]
    for x, (low, high) in enumerate(_ranges(steps, values, 2 * columns)):
        first, last = (round((1 - value / top) * (4 * HEIGHT - 1)) for value in (high, low))
        for y in range(first, last + 1):
            cells[y // 4][x // 2] |= DOTS[x % 2][y % 4]
    tick, upright, corner, across = "+|+-" if ascii_only else "┤│└─"
    for place, row in enumerate(cells):
        axis = f"{labels.get(place, ''):>{margin}} {tick if place in labels else upright}"
        dots = (" " if not bits else "*" if ascii_only else chr(BRAILLE + bits) for bits in row)
        yield Text.assemble((axis, "dim"), ("".join(dots).rstrip(), "cyan"))
    yield Text(f"{'':{margin}} {corner}{across * columns}", "dim")
    start, end = f"step {steps[0]:,}", f"{steps[-1]:,}"
    yield Text(f"{'':{margin}}  {start} {end:>{max(columns - len(start) - 1, 0)}}", "dim")


def sparkline(
    steps: Sequence[int], values: Sequence[float], top: float, width: int, *, ascii_only: bool
) -> str:
    """On one line, where `top` is the full height. It is blank only where the curve is 0."""
    marks = " .:-=+*#@" if ascii_only else " ▁▂▃▄▅▆▇█"
    heights = (high / (top or 1) for _, high in _ranges(steps, values, width))
    return "".join(marks[min(math.ceil(8 * height), 8)] for height in heights)


def _ranges(
    steps: Sequence[int], values: Sequence[float], count: int
) -> Iterator[tuple[float, float]]:
    """The lowest and highest value in each of `count` stretches, so that no short peak is lost."""

    def at(step: float) -> float:
        after = min(bisect_left(steps, step), len(steps) - 1)
        if after == 0:
            return values[0]
        share = min((step - steps[after - 1]) / (steps[after] - steps[after - 1]), 1)
        return values[after - 1] + share * (values[after] - values[after - 1])

    stretch = (steps[-1] - steps[0]) / count
    for place in range(count):
        start, end = (steps[0] + stretch * edge for edge in (place, place + 1))
        inside = [at(start), *values[bisect_left(steps, start) : bisect_right(steps, end)], at(end)]
        yield min(inside), max(inside)
