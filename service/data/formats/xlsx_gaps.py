"""Cells that show a value in a spreadsheet program, although the file holds none for them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO
from xml.etree.ElementTree import iterparse

from service.data.formats.batches import BATCH_BYTES, quoted

_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW, _FORMULA, _VALUE, _MERGED = (_NAMESPACE + tag for tag in ("row", "f", "v", "mergeCell"))
_TAG_OF_INTEREST = re.compile(rb"[<:](f|mergeCell)[\s/>]")
_RECALCULATE = "have a spreadsheet program recalculate the workbook, and save it"


@dataclass
class _Tally:
    count: int = 0
    first: str = ""

    def add(self, place: str) -> None:
        self.count, self.first = self.count + 1, self.first or place

    def __str__(self) -> str:
        return f"{self.count:,}, such as {self.first}"


def gap_warnings(xml: IO[bytes], first_line: int) -> Iterator[str]:
    """Of a sheet's rows from `first_line`. openpyxl tells neither kind while it streams values."""
    if not _may_have_gaps(xml):
        return
    xml.seek(0)
    unsaved, zeros, merged = _Tally(), _Tally(), _Tally()
    line, has_results = 0, False
    for _, element in iterparse(xml):
        if element.tag == _ROW:
            line = int(float(element.get("r", line + 1)))
            for cell in element if line >= first_line else ():
                if cell.find(_FORMULA) is None:
                    continue
                value = cell.findtext(_VALUE)
                # A formula's result may be an empty string.
                is_string = cell.get("t") == "inlineStr" or (cell.get("t"), value) == ("str", "")
                if is_string or (value and value != "0"):
                    has_results = True
                else:
                    place = quoted(cell.attrib["r"]) if cell.get("r") else f"one on line {line}"
                    (zeros if value else unsaved).add(place)
            element.clear()
        elif element.tag == _MERGED:
            cells = element.attrib["ref"]
            if int(re.findall(r"\d+", cells)[-1]) >= first_line:
                merged.add(quoted(cells))
    if unsaved.count:
        yield f"formulas without a saved value are read as missing: {unsaved}; {_RECALCULATE}"
    # XlsxWriter saves a 0 in place of each result.
    if zeros.count and not has_results:
        yield f"formulas are read as 0, the only value saved for any: {zeros}; {_RECALCULATE}"
    if merged.count:
        yield (
            f"merged ranges are read as missing but for their first cell: {merged}; "
            "unmerge them and fill each cell"
        )


def _may_have_gaps(xml: IO[bytes]) -> bool:
    """Spares a sheet of plain values the parsing."""
    end = b""
    for chunk in iter(partial(xml.read, BATCH_BYTES), b""):
        if _TAG_OF_INTEREST.search(end + chunk):
            return True
        end = chunk[-16:]
    return False
