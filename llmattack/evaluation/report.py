"""The HTML report of a run or a comparison: one file that needs no network."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from llmattack.evaluation import figures
from llmattack.evaluation.audit import audit_notes, audit_table
from llmattack.evaluation.comparison import describe_arms
from llmattack.records.files import replacing
from llmattack.records.folder import Run, rows_as_written
from llmattack.records.manifest import Manifest, class_name
from llmattack.records.rows import Row
from llmattack.text import Edit, shown_parts, unusual_characters

_TOP_WORDS = 12
_PLOT = {"left": 46, "right": 548, "top": 10, "bottom": 236}

ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
)
ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def _edit(edit: Edit) -> dict[str, Any]:
    unusual = unusual_characters(edit).items()
    names = {at: f"U+{ord(new):04X} {unicodedata.name(new, 'unnamed')}" for at, new in unusual}
    return {"old": edit.old, "new": edit.new, "kind": edit.kind, "glyphs": names}


def _outcome(row: Row, manifest: Manifest) -> dict[str, Any]:
    outcome: dict[str, Any] = {
        "status": "untested" if row.tested is False else row.status,
        "reason": row.reason,
        "queries": row.queries,
        "from": class_name(manifest, row.predicted),
    }
    if row.edits:
        outcome["to"] = class_name(manifest, row.adversarial_predicted)
        parts = shown_parts(row.texts, row.edits)
        outcome["texts"] = [[part if isinstance(part, str) else _edit(part) for part in one] for one in parts]
    return outcome


def _rows(runs: list[Run]) -> Iterator[dict[str, Any]]:
    for rows in zip(*(run.rows() for run in runs), strict=True):
        yield {
            "id": rows[0].id,
            "texts": rows[0].texts,
            "label": class_name(runs[0].manifest, rows[0].label),
            "arms": [_outcome(row, run.manifest) for row, run in zip(rows, runs, strict=True)],
        }


def _plot(costs: list[Counter[int]], attacked: list[int]) -> dict[str, Any]:
    """For each arm, the share of attacked rows that were flipped within a number of queries."""
    decades = math.log10(max(10, 1.3 * max((max(each, default=1) for each in costs), default=1)))

    def x(queries: int) -> float:
        return round(_PLOT["left"] + (_PLOT["right"] - _PLOT["left"]) * math.log10(queries) / decades, 1)

    def y(share: float) -> float:
        return round(_PLOT["bottom"] - (_PLOT["bottom"] - _PLOT["top"]) * share, 1)

    paths = []
    for cost, total in zip(costs, attacked, strict=True):
        path, flipped = f"M{x(1)} {y(0)}", 0
        for queries, rows in sorted(cost.items()):
            flipped += rows
            path += f"H{x(queries)}V{y(flipped / total)}"
        paths.append(f"{path}H{_PLOT['right']}")
    ticks = [step * 10**power for power in range(int(decades) + 1) for step in (1, 3)]
    return _PLOT | {
        "paths": paths,
        "x_ticks": [(x(tick), f"{tick:,}") for tick in ticks if math.log10(tick) <= decades],
        "y_ticks": [(y(quarter / 4), f"{25 * quarter}%") for quarter in range(5)],
    }


def write_report(
    path: Path, runs: list[Run], comparison: dict[str, Any] | None, audit: dict[str, Any] | None = None
) -> None:
    """The rows are streamed into the file as JSON, and the page draws a screenful of them at a time."""
    arms = describe_arms(runs)
    costs: list[Counter[int]] = [Counter() for _ in runs]
    words: Counter[str] = Counter()
    for run, cost in zip(runs, costs, strict=True):
        for row in rows_as_written(run):
            if row.edits and row.queries:
                cost[row.queries] += 1
                words.update({(edit.old.strip() or f"+{edit.new.strip()}").lower() for edit in row.edits})
    page = ENVIRONMENT.get_template("report.html").generate(
        arms=arms,
        manifests=[run.manifest for run in runs],
        comparison=comparison if len(runs) > 1 else None,
        audit=audit and audit | {"table": audit_table(audit), "notes": audit_notes(audit)},
        figures=figures,
        plot=_plot(costs, [arm["attacked"] for arm in arms]),
        words=sorted(words.items(), key=lambda item: (-item[1], item[0]))[:_TOP_WORDS],
        rows=_rows(runs),
    )
    with replacing(path) as file:
        file.writelines(page)
