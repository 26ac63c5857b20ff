"""A run's rows as files for other programs: a spreadsheet, and training data."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from llmattack.errors import InputError
from llmattack.records.files import replacing
from llmattack.records.folder import Run, class_name
from llmattack.records.rows import Row

_COLUMNS = (
    *("id", "status", "reason", "text", "text_pair", "label", "predicted", "adversarial_text"),
    *("adversarial_text_pair", "adversarial_predicted", "queries", "char_edits", "edits"),
)
_CLASS_COLUMNS = ("label", "predicted", "adversarial_predicted")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def inert(cell: object) -> object:
    """A cell that a spreadsheet won't run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(path: Path, run: Run) -> None:
    # With the byte-order mark, Excel reads look-alikes as they are. With every cell quoted, it finds no
    # formula after a semicolon either.
    with replacing(path, encoding="utf-8-sig") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_COLUMNS)
        for row in run.rows():
            cells = vars(row) | {
                name: class_name(run.manifest, getattr(row, name)) for name in _CLASS_COLUMNS
            }
            cells["edits"] = ", ".join(f"{edit.old} -> {edit.new}" for edit in row.edits or ())
            writer.writerow(inert(cells[name]) for name in _COLUMNS)


def labelled_successes(run: Run) -> Iterator[Row]:
    """The successes whose right label is known. The victim's own first answer may be wrong."""
    if run.summary["clean_accuracy"] is None:
        raise InputError(
            f"{run.folder} was run without labels, so none are known to be right. Attack labelled rows."
        )
    return (row for row in run.rows() if row.succeeded and row.label is not None)


def write_training(path: Path, run: Run) -> None:
    """JSON Lines, which holds any text exactly, and which `train` and `run` read."""
    with replacing(path) as file:
        for row in labelled_successes(run):
            record = dict(zip(("text", "text_pair"), row.adversarial_texts, strict=False))
            file.write(
                json.dumps(record | {"label": class_name(run.manifest, row.label), "id": row.id}) + "\n"
            )
