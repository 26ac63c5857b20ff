"""The rows to learn from, and those that are set aside for the proof."""

import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from llmattack.data.dataset import Dataset, open_data
from llmattack.engine.oracle import Oracle
from llmattack.runner.classes import fit_rows
from llmattack.settings import HardenSettings, RunSettings
from llmattack.support.errors import InputError
from llmattack.text import Example, Label, same_class
from llmattack.victims.base import fingerprint
from llmattack.victims.chosen_label import by_chosen_label

_PROOF_SHARE = 0.25
_FEWEST = 40  # Of each class. A quarter of them then shows a large change, and the rest can teach one.


class Known(NamedTuple):
    """A row whose label is one of the victim's classes."""

    example: Example
    """Its label is as the data has it."""
    label: Label


@dataclass(frozen=True)
class Split:
    learning: list[Known]
    proof: list[Known]
    caught: Label | None
    names: dict[Label, str]
    """The name of each of the victim's classes."""
    has_test_rows: bool = False
    """Whether the proof's rows are from --test-data, which the victim has not been trained on."""

    def texts(self, rows: list[Known], caught: bool) -> list[str]:
        return [row.example.texts[0] for row in rows if same_class(row.label, self.caught) == caught]


def parted(rows: list[Known], share: float, rng: random.Random) -> tuple[list[Known], list[Known]]:
    """The rows without a share of each class, and that share. Copies of a text stay on one side."""
    by_class: dict[str, dict[str, None]] = {}
    for row in rows:
        by_class.setdefault(str(row.label).casefold(), {})[fingerprint(row.example.texts)] = None
    held = {one for own in by_class.values() for one in rng.sample(list(own), round(share * len(own)))}
    sides = [fingerprint(row.example.texts) in held for row in rows]
    kept, aside = (
        [row for row, side in zip(rows, sides, strict=True) if side == each] for each in (False, True)
    )
    return kept, aside


def _known(
    data: Dataset, settings: HardenSettings, oracle: Oracle, name: str
) -> tuple[list[Known], Label | None]:
    if not data.labels:
        raise InputError(f"{data.source} has no labels to learn from. Name their column with --label-column.")
    if len({label.casefold() for label in data.labels}) < 2:
        raise InputError(
            f"The chosen rows of {data.source} have one class. Give rows of two classes or more."
        )
    if data.paired and settings.catch is not None:
        raise InputError("A filter's layers read single texts, and the data has pairs. Drop --catch.")
    if columns := oracle.victim.columns:
        raise InputError(
            f"{name} reads the columns {', '.join(columns)}, and the layers read a text alone. "
            "Give a function from texts to scores that fills in the other columns."
        )
    fitted = fit_rows(data, RunSettings(catch=settings.catch), oracle, name)
    usable = (row for row in by_chosen_label(data, oracle.victim.head) if all(map(str.strip, row.texts)))
    rows = [Known(row, label) for row in usable if (label := fitted.classes.get(str(row.label))) is not None]
    return rows, fitted.caught


def _refuse_too_few(split: Split, source: str, fewest: int) -> None:
    """Copies of one text count once."""
    rows = {fingerprint(row.example.texts): row.label for row in [*split.learning, *split.proof]}.values()
    if split.caught is None:
        counts = Counter(split.names[label] for label in rows)
    else:
        name = split.names[split.caught]
        counts = Counter({name: 0, f"any class but {name}": 0})
        counts.update(name if same_class(label, split.caught) else f"any class but {name}" for label in rows)
    name, count = [*counts.most_common(), ("a second class", 0)][1]
    if count < fewest:
        raise InputError(
            f"{source} has {count} different row(s) of {name}, and hardening needs {fewest} to learn from "
            "and to prove the result on. Add rows."
        )


def split_rows(settings: HardenSettings, oracle: Oracle, name: str) -> Split:
    assert settings.data is not None
    rows, caught = _known(open_data(settings.data, settings), settings, oracle, name)
    if settings.test_data is None:
        learning, proof = parted(rows, _PROOF_SHARE, random.Random(settings.seed))
    else:
        whole = settings.model_copy(update={"limit": None, "sample": None})
        proof, _ = _known(open_data(settings.test_data, whole), settings, oracle, name)
        seen = {fingerprint(row.example.texts) for row in proof}
        learning = [row for row in rows if fingerprint(row.example.texts) not in seen]
    names: dict[Label, str] = dict(enumerate(oracle.victim.labels))
    names = names or {
        row.label: str(row.label) for row in sorted([*rows, *proof], key=lambda row: str(row.label))
    }
    split = Split(learning, proof, caught, names, settings.test_data is not None)
    if settings.test_data is None:
        _refuse_too_few(split, settings.data, _FEWEST)
    else:
        _refuse_too_few(
            Split(learning, [], caught, names), f"Without its test rows, {settings.data}", _FEWEST * 3 // 4
        )
        _refuse_too_few(Split([], proof, caught, names), settings.test_data, _FEWEST // 4)
    return split
