"""Matching the data's labels to the victim's classes, before any attack."""

import re
from collections.abc import Collection, Mapping, Sequence

from llmattack.errors import InputError
from llmattack.text import Label

_BOOLEANS = {"false": 0, "true": 1}


def _index(label: str) -> int | None:
    return int(label) if re.fullmatch(r"-?\d{1,9}", label) else _BOOLEANS.get(label.casefold())


def match_labels(found: Mapping[str, str], classes: Sequence[str], source: str) -> dict[str, Label]:
    """Map each label in `found` (label: place) to a class: by name if all are names, else by index."""
    names = {name.casefold(): index for index, name in enumerate(classes)}
    by_name = {label: names[label.casefold()] for label in found if label.casefold() in names}
    if len(by_name) == len(found):
        return dict(by_name)
    # Where the classes are named by numbers, a number is never read as an index as well.
    numbered = any(_index(name) not in (None, index) for index, name in enumerate(classes))
    matched: dict[str, Label] = {}
    for label, place in found.items():
        index = by_name.get(label, None if numbered else _index(label))
        if index is None or index not in range(len(classes)):
            listed = ", ".join(f"{index} ({name})" for index, name in enumerate(classes[:20]))
            raise InputError(
                f"{source}, {place}, has the label {label[:40]!r}, and the victim's classes are {listed}. "
                "Mend the label, give the data's names in the victim's order with --labels, "
                "or add --ignore-labels."
            )
        matched[label] = index
    return matched


def match_answers(found: Mapping[str, str], answers: Collection[Label], source: str) -> dict[str, Label]:
    """The same for a victim that gives labels alone, whose classes are only known from some answers."""
    matched: dict[str, Label] = {}
    if all(isinstance(answer, int) for answer in answers):
        matched = {label: index for label in found if (index := _index(label)) is not None}
    else:
        spelled = {str(answer).casefold(): answer for answer in answers}
        matched = {label: spelled.get(label.casefold(), label) for label in found}
    unmatched = [label for label in found if label not in matched]
    if unmatched or (len(found) > 1 and not set(matched.values()) & set(answers)):
        label = (unmatched or list(found))[0]
        raise InputError(
            f"{source}, {found[label]}, has the label {label[:40]!r}, and the victim answers with "
            f"{sorted(map(str, answers))}. Name its classes in order with --labels, or add --ignore-labels."
        )
    return matched
