"""Tables in text files: which separator they use, and whether their double quotes are text."""

import csv
import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from llmattack.errors import InputError
from llmattack.records.columns import TITLE_ROWS, Record, extent, names_texts, table_records
from llmattack.records.lines import open_text
from llmattack.records.settings import DataSettings

SEPARATORS = (",", ";", "\t", "|")

_INSIDE = r'(?:[^"]|"")*+'
_QUOTED_CELL = re.compile(rf'(?<![^\t])"({_INSIDE})"(?![^\t])')
_OPENS = re.compile(rf'(?<![^\t])"{_INSIDE}$')
_CLOSES = re.compile(rf'{_INSIDE}"(?![^\t])')

csv.field_size_limit(min(sys.maxsize, 2**31 - 1))  # the text's own limit gives the better message


def _csv_grid(path: Path, encoding: str, separator: str, quoted: bool) -> Iterator[tuple[str, list[str]]]:
    with open_text(path, encoding, newline="") as file:
        quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(file, delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
        line = 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}, has a stray or unclosed double quote ({error}). "
                "Put the cell in double quotes, and double the ones inside it."
            ) from None


def _first_lines(path: Path, encoding: str, count: int) -> list[str]:
    with open_text(path, encoding) as file:
        lines = [line.rstrip("\n") for line in islice(filter(str.strip, file), count)]
    if lines and lines[0].count("\0") > 1:
        raise InputError(f"{path} is not {encoding} text. If it is UTF-16, add --encoding utf-16.")
    return lines


def _layout_by_header(path: Path, settings: DataSettings, usual: str) -> tuple[str, int]:
    """The separator that makes a header of one of the first lines, and that header's width.

    A title or a text may hold separators too, so it counts most that the rows below split as well.
    """
    lines = _first_lines(path, settings.encoding, TITLE_ROWS)

    def fit(separator: str) -> tuple[int, int, int]:
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        for number, cells in enumerate(rows):
            if names_texts(cells, settings):
                below = rows[number + 1 :]
                splits = len(cells) == 1 or 2 * sum(len(row) > 1 for row in below) > len(below)
                return 1 + splits, -number, extent(cells)
        return 0, 0, len(rows[0]) if rows else 0

    separator = max([usual, *SEPARATORS], key=fit)
    return separator, fit(separator)[-1]


def _layout_by_rows(path: Path, settings: DataSettings, usual: str) -> tuple[str, int]:
    """Without a header: the separator that gives most of the first rows the same columns, and their count."""
    lines = _first_lines(path, settings.encoding, 200)
    if usual == "\t":
        widths = Counter(sorted(line.count("\t") + 1 for line in lines if "\t" in line))
        needed = max(
            int(each or 1) for each in (settings.text_column, settings.pair_column, settings.label_column)
        )
        if widths or needed == 1:
            return usual, max(needed, widths.most_common(1)[0][0] if widths else 1)
    fitting = {}
    for separator in SEPARATORS:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
        for width, rows in widths.items():
            if width > 1 and 2 * rows > widths.total() and _parses(path, settings.encoding, separator, 200):
                fitting[separator] = width
    if len(fitting) > 1:
        raise InputError(
            f"The rows of {path} split evenly at {' and at '.join(map(repr, fitting))}, and with --no-header "
            "nothing says which is the separator. Add a header line, or save it as .xlsx."
        )
    if not fitting:  # a stray quote gets its message from the separator that it spoils
        most = [each for each in SEPARATORS if 2 * sum(each in line for line in lines) > len(lines)]
        return (usual if usual in most or not most else most[0]), 1
    return fitting.popitem()


def _parses(path: Path, encoding: str, separator: str, rows: int | None = None) -> bool:
    try:
        deque(islice(_csv_grid(path, encoding, separator, quoted=True), rows), maxlen=0)
    except InputError:
        return False
    return True


def _is_row(line: str, width: int) -> bool:
    cells = line.split("\t")
    return not line.strip() or extent(cells) <= width <= len(cells)


class _Opened(NamedTuple):
    """A quote that opens a cell, and is not closed on its line."""

    place: str
    line: str
    column: int
    over_rows: bool = True

    def closed_by(self, line: str, column: int, width: int) -> str:
        same_column = column == self.column > 0
        if _is_row(self.line, width) and _is_row(line, width):
            return "rows" if width > 1 and self.over_rows else "unclear"
        if same_column and line.count("\t") == self.line.count("\t"):  # rows that leave out their last cells
            return "rows"
        joined = self.column + 1 + line.count("\t") - column
        return "unclear" if same_column or (joined < width and not _OPENS.search(line, 1)) else "cell"


def _quote_uses(path: Path, encoding: str, width: int) -> Iterator[tuple[str, str]]:
    """What each use of double quotes in a TSV file looks like, and where it starts.

    "escaped" is a cell with doubled quotes, and "bare" a line with quotes outside any cell. Quotes around a
    line break or a tab make a "cell" if only that gives a whole row. They stand in "rows" if the lines are
    rows as they are, and else they are "unclear".
    """
    opened: _Opened | None = None
    with open_text(path, encoding) as file:
        for number, read in enumerate(file, 1):
            place, line = f"line {number}", read.rstrip("\n")
            if opened and re.fullmatch(_INSIDE, line):
                opened = opened._replace(over_rows=opened.over_rows and _is_row(line, width))
                continue
            if '"' not in line:
                continue
            rest = line
            if opened and (closing := _CLOSES.match(line)):
                yield opened.closed_by(line, closing[0].count("\t"), width), opened.place
                rest = line[closing.end() :]
            for inside in _QUOTED_CELL.findall(rest):
                if "\t" in inside and _is_row(line, width):
                    yield "rows", place
                elif '""' in inside:
                    yield "escaped", place
            rest = _QUOTED_CELL.sub("", rest)
            opening = _OPENS.search(rest)
            opened = _Opened(place, line, line.count("\t") - opening[0].count("\t")) if opening else None
            if '"' in rest and not opened:
                yield "bare", place


def _quotes_cells(path: Path, settings: DataSettings, width: int) -> bool:
    """Spreadsheets quote the cells of a TSV file. Corpora don't, and their texts may open with a quote."""
    first = "".join(_first_lines(path, settings.encoding, 1))
    if not settings.no_header and names_texts(_QUOTED_CELL.findall(first), settings):
        return True
    counts, places = Counter[str](), dict[str, str]()
    for kind, place in _quote_uses(path, settings.encoding, width):
        counts[kind] += 1
        places.setdefault(kind, place)
    quoted = counts["cell"] or counts["escaped"] >= max(counts["bare"], 1)
    if doubt := places.get("rows" if quoted else "unclear"):
        raise InputError(
            f"{path}, {doubt}, opens a double quote that may enclose one cell, or be a stray one that would "
            "join cells or rows. Save the file as .csv or .xlsx, or if it has one text a line, as .txt."
        )
    return bool(quoted) or (not counts["rows"] and _parses(path, settings.encoding, "\t"))


def spreadsheet_quoted(cells: Iterable[str]) -> bool:
    """Whether a spreadsheet has added its quotes to a file whose format has none."""
    matches = [_QUOTED_CELL.fullmatch(cell) for cell in cells if '"' in cell]
    return all(matches) and any(match and '""' in match[1] for match in matches)


def delimited(path: Path, settings: DataSettings, usual: str = ",") -> Iterator[Record]:
    separator, width = (_layout_by_rows if settings.no_header else _layout_by_header)(path, settings, usual)
    quoted = separator != "\t" or _quotes_cells(path, settings, width)
    return table_records(path, _csv_grid(path, settings.encoding, separator, quoted), settings)
