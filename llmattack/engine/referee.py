"""One row from start to end: whether it is attacked, its search, and the result."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from llmattack.agent.families.padding import open_fields
from llmattack.agent.protocol import Ask, Attempt, Verdict
from llmattack.engine.arm import Arm
from llmattack.engine.goal import Goal
from llmattack.engine.ledger import Ledger, Success
from llmattack.engine.scheduler import Task
from llmattack.prompts.roles import Lesson
from llmattack.prompts.tactics import STOCK
from llmattack.records.rows import (
    FLIPPED_EARLIER,
    LOST_TO_DEFENCE,
    NOT_ENGLISH,
    OUT_OF_BUDGET,
    TOO_LONG,
    UNLABELLED,
    Row,
)
from llmattack.support.errors import describe
from llmattack.text import HOMOGLYPH, Candidate, Example, Label, same_class
from llmattack.text.columns import columns_of
from llmattack.text.lexicon import is_foreign
from llmattack.victims.base import Victim

CLASSIFY, UNDEFENDED = "classify", "undefended"


@dataclass(frozen=True)
class Job:
    example: Example
    undefended: Label | None = None
    """What the undefended victim predicted in an earlier arm, so that all arms select the same rows."""
    flipped: bool = False
    """Whether an earlier arm has flipped the row, so that this arm has nothing to do."""
    lessons: Mapping[str, tuple[Lesson, ...]] = field(default_factory=dict)
    """The rewordings that have flipped earlier rows, by the class of those rows."""
    allowance: int | None = None
    """A smaller budget than the arm's, if the row has to make do with one for now."""


def _stored(verdict: Verdict) -> float | None:
    """A margin as a row stores it. It is rounded, because its later digits depend on the batch."""
    return round(verdict.margin, 2) if verdict.graded else None


def _why_skipped(label: Label | None, predicted: Label, select: str) -> str | None:
    if select == "all":
        return None
    if label is None:
        return UNLABELLED
    if select == "positive" and str(label) != "1":
        return "the label is not 1"
    return "the victim gets the row wrong" if Goal(label).is_met_by(predicted) else None


def _class_names(goal: Goal, victim: Victim) -> tuple[str, str | None]:
    """The names of the class to leave and of the one to reach. With two classes, that is the other one."""
    names, own, target = victim.labels, goal.original, goal.target
    if not (names and isinstance(own, int)):
        return str(own), None if target is None else str(target)
    target = 1 - own if len(names) == 2 else target
    return names[own], None if target is None else names[int(target)]


def _pair(name: str, values: tuple[Any, ...] | None) -> dict[str, Any]:
    return dict(zip((name, f"{name}_pair"), values or (), strict=False))


def _succeeded(row: Row, reason: str, success: Success) -> Row:
    candidate, verdict, label, vouched = success
    return replace(
        row,
        status="succeeded",
        reason=reason,
        **_pair("adversarial_text", candidate.texts),
        adversarial_predicted=label,
        edited_margin=_stored(verdict),
        edits=candidate.edits,
        char_edits=candidate.char_edits,
        needed_lookalikes=any(edit.kind == HOMOGLYPH for edit in candidate.edits),
        guard_accepted=vouched or None,
    )


def _attack(row: Row, attempt: Attempt, arm: Arm, goal: Goal, victim: Victim, sent: int) -> Task[Row]:
    recipe, longest = arm.recipe, arm.threat.max_length
    if longest and all(len(attempt.original.source(name)) > longest for name in open_fields(attempt)):
        return replace(row, status="failed", reason=TOO_LONG, tested=False, held=False)
    english = [family for family in recipe.families if arm.is_english_only(family)]
    if english and is_foreign(" ".join(row.texts)):
        attempt.usage["not_english"] = 1
        recipe = replace(recipe, families=tuple(each for each in recipe.families if each not in english))
        if not recipe.families:
            return replace(row, status="failed", reason=NOT_ENGLISH, tested=False, held=False)
    ledger = Ledger(attempt, recipe, goal, victim, sent)
    ending = yield from ledger.search()
    row = replace(
        row,
        queries=ledger.queries,
        bodega_queries=ledger.bodega_queries,
        tested=bool(ledger.tried),
        tried=tuple(sorted(ledger.tried)),
        stages=dict(ending.stages) or None,
        refusals=dict(sorted(attempt.refusals.items())),
        attempts=ledger.attempts() or None,
    )
    if ledger.success:
        edits = ledger.success.candidate.edits
        # Of the book and the suggestions, the last that shares the most edits with the success names it.
        shared = [(len(attempt.stock.keys() & edits), STOCK)]
        shared += [(len(set(edits) & set(one.candidate.edits)), one.tactic) for one in attempt.suggestions]
        most, tactic = max(reversed(shared), key=lambda pair: pair[0])
        row = replace(row, tactic=tactic if most else None, judgement=attempt.reasons.get(edits))
        return _succeeded(row, "the victim's prediction changed", ledger.success)
    if miss := ledger.nearest_miss:
        row = replace(row, nearest_miss=miss.candidate.texts, edited_margin=_stored(miss.verdict))
    # A row has not held against an attack of which some families were left out.
    return replace(row, status="failed", reason=ending.reason, held=ending.held and recipe is arm.recipe)


def referee(job: Job, arm: Arm, victim: Victim) -> Task[Row]:
    """Decide whether to attack a row, and attack it. Any exception on the way makes it an error row."""
    example, usage = job.example, Counter[str]()
    row = Row(example.id, "skipped", "the text is empty", label=example.label, **_pair("text", example.texts))
    if columns := columns_of(example.texts):
        row = replace(row, columns=columns)
    if not all(text.strip() for text in example.texts):
        return row
    try:
        texts = victim.trim(example.texts) if arm.trim else example.texts
        reach = victim.reach(texts)
        row = replace(row, **_pair("text", texts), **_pair("chars_read", reach))

        (prediction,) = yield Ask(CLASSIFY, [texts])
        undefended, sent = job.undefended, 1
        if undefended is None and arm.defence:
            undefended, sent = (yield Ask(UNDEFENDED, [texts]))[0].label, 2
        undefended = prediction.label if undefended is None else undefended
        margin = _stored(Goal(prediction.label, arm.target).verdict(prediction))
        row = replace(row, predicted=prediction.label, undefended_predicted=undefended, margin=margin)

        # The class to leave is the one that the bare victim catches, even where a defence has lost it.
        caught = example.label is None or same_class(example.label, undefended)
        goal = Goal(undefended if caught else prediction.label, arm.target)
        verdict = goal.verdict(prediction)
        if reason := _why_skipped(example.label, undefended, arm.select):
            return replace(row, reason=reason)
        if same_class(goal.original, arm.target):
            return replace(row, reason="the row has the target class already")
        if job.flipped and not verdict.flipped:
            return replace(row, reason=FLIPPED_EARLIER)

        row = replace(row, queries=1, bodega_queries=1, tested=True, tried=())
        if verdict.flipped:
            unedited = Success(Candidate(texts), verdict, prediction.label, vouched=False)
            return _succeeded(row, LOST_TO_DEFENCE, unedited)
        if job.allowance == 0:
            return replace(row, status="failed", reason=OUT_OF_BUDGET, tested=False, held=False, allowance=0)
        reduced = job.allowance if job.allowance and job.allowance < (arm.budget or math.inf) else None
        attempt = Attempt(
            Candidate(texts),
            verdict,
            reduced or arm.budget,
            random.Random(f"{arm.seed}:{example.id}"),
            reach,
            bounds=arm.threat.on(texts),
            reading=victim.reading,
            usage=usage,
            quick_victim=victim.is_quick,
            classes=_class_names(goal, victim),
            lessons=job.lessons.get(str(goal.original), ()),
            harmless=arm.harmless if same_class(goal.original, arm.caught) else None,
        )
        row = yield from _attack(row, attempt, arm, goal, victim, sent)
        if reduced and not row.had_nothing_to_try:
            row = replace(row, allowance=reduced, held=None if row.succeeded else False)
    except Exception as error:
        unknown: dict[str, Any] = dict.fromkeys(("queries", "bodega_queries", "tested", "tried"))
        row = replace(row, status="error", reason=describe(error), **unknown)
    return replace(row, usage=dict(sorted(usage.items())))
