"""Data files of each format as records: where in the file, and the cells by column name."""

import codecs
import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from llmattack.errors import InputError, describe
from llmattack.records.settings import DataSettings

TEXT_COLUMNS = ("text", "sentence", "sentence1", "premise")
_TITLE_ROWS = 20  # how far down the header may stand
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
_BODEGA_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\t": "\t"}

csv.field_size_limit(min(sys.maxsize, 2**31 - 1))  # the text's own limit gives the better message


class Record(NamedTuple):
    place: str
    cells: Mapping[str, Any]


Grid = Iterable[tuple[str, Sequence[Any]]]


def column_key(name: Any) -> str:
    """A column's name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def text_keys(settings: DataSettings) -> Sequence[str]:
    return [column_key(settings.text_column)] if settings.text_column else TEXT_COLUMNS


def no_text_column(source: str, names: Iterable[Any], settings: DataSettings) -> InputError:
    wanted = repr(settings.text_column) if settings.text_column else "'text' or 'sentence'"
    found = ", ".join(repr(str(name)[:40]) for name in islice(names, 20))
    return InputError(
        f"{source} has no column {wanted}. It has: {found}. Name the texts' with --text-column."
    )


@contextmanager
def open_text(
    path: Path, encoding: str, newline: str | None = None, advice: str = _ENCODING_ADVICE
) -> Iterator[TextIO]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        file = path.open(encoding=codec, newline=newline)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text. {advice}") from None


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _is_header(cells: Sequence[Any], settings: DataSettings) -> bool:
    return any(column_key(cell) in text_keys(settings) for cell in cells)


def _under_header(path: Path, grid: Grid, settings: DataSettings) -> Iterator[Record]:
    """The rows below the header. Empty rows, and a title above it, are passed over."""
    rows = ((place, cells) for place, cells in grid if not all(map(_blank, cells)))
    above = []
    for _, header in islice(rows, _TITLE_ROWS):
        if _is_header(header, settings):
            break
        above.append(header)
    else:
        if above:
            widest = max(above, key=len)
            raise no_text_column(str(path), widest, settings)
        return
    names = [str(name) for name in header]
    while not names[-1].strip():
        names.pop()
    if repeated := [name for name in names if name.strip() and names.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    for place, cells in rows:
        if not all(map(_blank, cells[len(names) :])):
            raise InputError(
                f"{path}, {place}, has more cells than the header. "
                "Name every column, and put texts that hold the separator in double quotes."
            )
        if list(cells) != list(header):  # files joined end to end repeat it
            yield Record(place, dict(zip(names, [*cells, *[None] * len(names)], strict=False)))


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


def _separator(path: Path, settings: DataSettings, usual: str) -> str:
    """The separator that makes a header of one of the first lines, or else the most columns."""
    with open_text(path, settings.encoding) as file:
        lines = list(islice(filter(str.strip, file), _TITLE_ROWS))
    if lines and "\0" in lines[0]:
        raise InputError(f"{path} is not {settings.encoding} text. If it is UTF-16, add --encoding utf-16.")

    def fit(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        header = next((cells for cells in rows if _is_header(cells, settings)), None)
        return (1, len(header)) if header else (0, len(rows[0]) if rows else 0)

    return max([usual, ",", ";", "\t", "|"], key=fit)


def _quotes_cells(path: Path, encoding: str) -> bool:
    """Spreadsheets quote the cells of a TSV file. Corpora don't, and their texts may open with a quote."""
    try:
        rows = _csv_grid(path, encoding, "\t", quoted=True)
        return not any("\t" in cell and "\n" in cell for _, cells in rows for cell in cells)
    except InputError:
        return False


def _delimited(path: Path, settings: DataSettings, usual: str = ",") -> Iterator[Record]:
    separator = _separator(path, settings, usual)
    quoted = separator != "\t" or _quotes_cells(path, settings.encoding)
    return _under_header(path, _csv_grid(path, settings.encoding, separator, quoted), settings)


def numbered_lines(path: Path, encoding: str, newline: str | None = None) -> Iterator[tuple[str, str]]:
    with open_text(path, encoding, newline) as file:
        for number, line in enumerate(file, 1):
            if "\0" in line:
                raise InputError(f"{path} is not {encoding} text. If it is UTF-16, add --encoding utf-16.")
            if line.strip():
                yield f"line {number}", line.rstrip("\r\n")


def _bodega(path: Path, settings: DataSettings) -> Iterator[Record]:
    width = None
    for place, line in numbered_lines(path, settings.encoding, newline="\n"):
        fields = line.split("\t")
        width = width or len(fields)
        if len(fields) != width or width not in (3, 4):
            raise InputError(
                f"{path}, {place}, has {len(fields)} fields. A .tsv that opens with a number is read as "
                "BODEGA's: label, source, text and, on every line or none, a second text. "
                "Give any other file a header line."
            )
        texts = [re.sub(r"\\[\\nt]", lambda escape: _BODEGA_ESCAPES[escape[0]], text) for text in fields[2:]]
        yield Record(place, dict(zip(("label", "text", "text_pair"), [fields[0], *texts], strict=False)))


def _tsv(path: Path, settings: DataSettings) -> Iterator[Record]:
    _, first = next(numbered_lines(path, settings.encoding), ("", ""))
    return _bodega(path, settings) if re.match(r"-?\d+\t", first) else _delimited(path, settings, "\t")


def _plain(path: Path, settings: DataSettings) -> Iterator[Record]:
    for place, line in numbered_lines(path, settings.encoding):
        yield Record(place, {"text": line})


def _json_record(path: Path, place: str, value: Any) -> Record:
    if not isinstance(value, dict | str):
        raise InputError(f'{path}, {place}, is no object. Write each row as {{"text": "...", "label": 1}}.')
    return Record(place, value if isinstance(value, dict) else {"text": value})


def _parse_json(text: str, source: str, advice: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). {advice}") from None


def _json_lines(path: Path, settings: DataSettings) -> Iterator[Record]:
    for place, line in numbered_lines(path, settings.encoding):
        yield _json_record(
            path, place, _parse_json(line, f"{path}, {place},", "Put one object on each line.")
        )


def _json(path: Path, settings: DataSettings) -> Iterator[Record]:
    with open_text(path, settings.encoding) as file:
        text = file.read().strip() or "[]"
    rows = _parse_json(text, str(path), "If it has one object a line, name it .jsonl.")
    if not isinstance(rows, list):
        raise InputError(f'{path} holds no list of rows. Write it as [{{"text": "...", "label": 1}}, ...].')
    return (_json_record(path, f"item {number}", row) for number, row in enumerate(rows, 1))


def _workbook(path: Path, settings: DataSettings) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if settings.split and settings.split not in names:
                raise InputError(f"{path} has no sheet {settings.split!r}. Give --split one of {names}.")
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in ([settings.split] if settings.split else names)
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} can't be read as a workbook ({error}). Save it again as .xlsx.") from None
    with_texts = [
        name
        for name, rows in sheets.items()
        if any(_is_header(row, settings) for row in rows[: 2 * _TITLE_ROWS])
    ]
    if len(with_texts) > 1:
        raise InputError(f"{path} has texts on several sheets: {with_texts}. Choose one with --split.")
    rows = sheets[(with_texts or list(sheets))[0]]
    return _under_header(path, ((f"row {number}", row) for number, row in enumerate(rows, 1)), settings)


def _parquet(path: Path, settings: DataSettings) -> Iterator[Record]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(batch_size=1024) for row in batch.to_pylist())
            yield from (Record(f"row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} can't be read as Parquet ({describe(error)}). Write it again.") from None


def _hub(name: str, settings: DataSettings) -> Iterator[Record]:
    absent = f"There is no file {name}"
    try:
        import datasets
    except ImportError:
        raise InputError(
            f"{absent}. To read a Hub data set, install the extra: pip install '.[hub]'"
        ) from None
    if not settings.split:
        raise InputError(f"{absent}. For a Hub data set, add its split, as in --split validation.")
    config, _, split = settings.split.rpartition("/")
    try:
        rows = datasets.load_dataset(name, config or None, split=split)
    except Exception as error:
        raise InputError(
            f"{absent}, and it does not load as a Hub data set ({describe(error)}). Check --data and --split."
        ) from None
    # A data set's class numbers need not be the victim's, so go by the names.
    classes = {
        key: kind.names for key, kind in rows.features.items() if isinstance(kind, datasets.ClassLabel)
    }
    for number, row in enumerate(rows, 1):
        named = {
            key: names[row[key]] if row[key] in range(len(names)) else None for key, names in classes.items()
        }
        yield Record(f"row {number}", row | named)


_READERS: dict[str, Callable[[Path, DataSettings], Iterator[Record]]] = {
    ".csv": _delimited,
    ".tsv": _tsv,
    ".xlsx": _workbook,
    ".parquet": _parquet,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".txt": _plain,
}


def read_records(source: str, settings: DataSettings) -> Iterator[Record]:
    """The extension gives the format. `owner/name` without one is a Hub data set."""
    path = Path(source).expanduser()
    reader = _READERS.get(path.suffix.lower())
    if not reader and not path.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        return _hub(source, settings)
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{source} {problem}. Give --data the path of a data file.")
    if not reader:
        raise InputError(f"The format of {source} is unknown. Its name must end in {', '.join(_READERS)}.")
    return reader(path, settings)
