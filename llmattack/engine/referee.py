"""One row from start to end: selection, the search's requests, the budget, confirmation and the result."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from llmattack.agent.protocol import Ask, Confirm, Score, Steps, Target, Trial, Verdict
from llmattack.agent.recipes import RECIPES, SEARCHES
from llmattack.engine.oracle import probabilities
from llmattack.engine.scheduler import Task
from llmattack.errors import ModelError, describe
from llmattack.records.rows import OUT_OF_BUDGET, UNLABELLED, Row, Status
from llmattack.records.settings import Arm
from llmattack.text import HOMOGLYPH, PROBE, Candidate, Example, Label, same_class
from llmattack.victims.base import Prediction, Victim

SCORE, CLASSIFY, CONFIRM, UNDEFENDED = "score", "classify", "confirm", "undefended"

_CHARS_A_REQUEST = 1_000_000  # a long text's candidates are spelled out a few at a time
_CERTAIN = 100  # no softmax of real logits gives a margin as large; a probability of exactly 0 does
_DRESSING = " \t\n.,:;!\"'`*“”‘’。"


@dataclass(frozen=True)
class Rules:
    """What is the same for every row of an arm."""

    arm: Arm
    seed: int
    select: str
    trim: bool


@dataclass(frozen=True)
class Job:
    example: Example
    undefended: Label | None = None
    """What the undefended victim predicted in an earlier arm, so that all arms select the same rows."""


def _agree(answer: Label, label: Label) -> bool:
    """Whether an answer names this class. One that only nearly does is neither that nor a flip."""
    if not same_class(answer, label) and same_class(
        str(answer).strip(_DRESSING), str(label).strip(_DRESSING)
    ):
        raise ModelError(
            f"The victim answered {answer!r} beside {label!r}. Have it spell a class in one way."
        )
    return same_class(answer, label)


def verdict_on(prediction: Prediction, original: Label) -> Verdict:
    flipped = not _agree(prediction.label, original)
    if prediction.logits is None:
        return Verdict(
            flipped, -1.0 if flipped else 1.0, float(not flipped), float(not flipped), graded=False
        )
    assert isinstance(original, int)
    logits = prediction.logits
    rival = max(logits[:original] + logits[original + 1 :])
    margin = logits[original] - rival
    return Verdict(flipped, margin, logits[original], probabilities(logits)[original], abs(margin) < _CERTAIN)


def _kept(verdict: Verdict) -> float | None:
    """A margin as a row stores it. Later digits depend on the batch."""
    return round(verdict.margin, 2) if verdict.graded else None


def _not_selected(label: Label | None, predicted: Label, select: str) -> str | None:
    if select == "all":
        return None
    if label is None:
        return UNLABELLED
    if select == "positive" and str(label) != "1":
        return "the label is not 1"
    return None if _agree(predicted, label) else "the victim gets the row wrong"


def _pair(values: tuple[Any, ...] | None) -> tuple[Any, Any]:
    first, second, *_ = (*(values or ()), None, None)
    return first, second


class _OutOfBudgetError(Exception):
    pass


class _Ledger:
    """Answers one search's requests. It alone counts queries and decides what a success is."""

    def __init__(self, target: Target, predicted: Label, budget: int | None, remote: bool, sent: int) -> None:
        self._predicted = predicted
        self._budget = budget or math.inf
        self._remote = remote
        self._sent = sent
        # Keyed by the text's hash: many rows' long texts would fill the memory.
        self._seen: dict[int, Verdict] = {hash(target.original.texts): target.verdict}
        self.repeats_included = 1
        self.best: tuple[Trial, Label] | None = None
        self.nearest_miss: Trial | None = None
        self.tested = False
        self._group = max(1, _CHARS_A_REQUEST // sum(map(len, target.original.texts)))

    @property
    def queries(self) -> int:
        return len(self._seen)

    def _room(self) -> float:
        # A remote victim's budget pays for confirmations too, so one text is held back for the last.
        return self._budget - (self._sent + 1 if self._remote else self.queries)

    def serve(self, search: Steps[None]) -> Task[None]:
        answer: Any = None
        while True:
            try:
                request = search.send(answer)
            except StopIteration:
                return
            if isinstance(request, Score):
                answer = yield from self._score(request)
            elif isinstance(request, Confirm):
                answer = yield from self._confirm(request.candidate)
            else:
                answer = yield request

    def _score(self, request: Score) -> Task[list[Verdict]]:
        # Nothing is sent past a possible flip. The other rows fill the batch.
        size = 1 if request.until_flip else self._group
        verdicts: list[Verdict] = []
        for start in range(0, len(request.candidates), size):
            group = request.candidates[start : start + size]
            keys: list[int] = []
            new: dict[int, Candidate] = {}
            for candidate in group:
                key = hash(candidate.texts)
                if key not in self._seen and key not in new:
                    if len(new) >= self._room():
                        break
                    new[key] = candidate
                keys.append(key)
            if new:
                predictions = yield Ask(SCORE, [each.texts for each in new.values()])
                for (key, candidate), prediction in zip(new.items(), predictions, strict=True):
                    self._seen[key] = verdict_on(prediction, self._predicted)
                    self._note(Trial(candidate, self._seen[key]))
                self._sent += len(new)
            self.repeats_included += len(keys)
            verdicts += [self._seen[key] for key in keys]
            if len(keys) < len(group) or (request.until_flip and verdicts[-1].flipped):
                break
        if request.candidates and not verdicts:
            raise _OutOfBudgetError
        return verdicts

    def _note(self, trial: Trial) -> None:
        def distance(miss: Trial) -> tuple[float, int]:
            return round(miss.verdict.margin, 2), -len(miss.candidate.edits)

        if all(edit.kind != PROBE for edit in trial.candidate.edits):
            self.tested = True
            if not trial.verdict.flipped:
                self.nearest_miss = min(self.nearest_miss or trial, trial, key=distance)

    def _confirm(self, candidate: Candidate) -> Task[bool]:
        if self._remote and self._sent >= self._budget:
            raise _OutOfBudgetError
        (prediction,) = yield Ask(CONFIRM, [candidate.texts])
        self._sent += 1
        self.repeats_included += 1
        verdict = verdict_on(prediction, self._predicted)
        if not verdict.flipped:
            # From now on the search hears the victim's real answer about this text.
            if (key := hash(candidate.texts)) in self._seen:
                self._seen[key] = verdict
            return False
        self.best = (Trial(candidate, verdict), prediction.label)
        return True


def referee(job: Job, rules: Rules, victim: Victim) -> Task[Row]:
    """Attack one row. Whatever it raises makes it an error row."""
    example, arm = job.example, rules.arm
    row = Row(example.id, "error", "", *_pair(example.texts), label=example.label)
    usage: Counter[str] = Counter()

    def ended(status: Status, reason: str, **fields: Any) -> Row:
        return replace(row, status=status, reason=reason, usage=dict(sorted(usage.items())), **fields)

    try:
        if not all(text.strip() for text in example.texts):
            return ended("skipped", "the text is empty")
        texts = victim.trim(example.texts) if rules.trim else example.texts
        reach = victim.reach(texts)
        text, text_pair = _pair(texts)
        chars_read, chars_read_pair = _pair(reach)
        row = replace(
            row, text=text, text_pair=text_pair, chars_read=chars_read, chars_read_pair=chars_read_pair
        )

        (prediction,) = yield Ask(CLASSIFY, [texts])
        undefended, sent = job.undefended, 1
        if undefended is None and arm.defence != "none":
            undefended, sent = (yield Ask(UNDEFENDED, [texts]))[0].label, 2
        undefended = prediction.label if undefended is None else undefended
        verdict = verdict_on(prediction, prediction.label)
        row = replace(row, predicted=prediction.label, undefended_predicted=undefended, margin=_kept(verdict))
        if reason := _not_selected(example.label, undefended, rules.select):
            return ended("skipped", reason)
        if _not_selected(example.label, prediction.label, rules.select):
            return ended("skipped", "the victim gets the row wrong behind the defence")

        rng = random.Random(f"{rules.seed}:{example.id}")
        target = Target(Candidate(texts), verdict, arm, rng, reach, usage)
        ledger = _Ledger(target, prediction.label, arm.budget, victim.remote, sent)
        recipe = RECIPES[arm.attack]
        try:
            yield from ledger.serve(SEARCHES[arm.search](target, recipe))
            reason = "no candidate flipped the victim" if ledger.tested else "the attack had no edit to try"
        except _OutOfBudgetError:
            reason = OUT_OF_BUDGET
    except Exception as error:
        return ended("error", describe(error))

    row = replace(row, queries=ledger.queries, bodega_queries=ledger.repeats_included, tested=ledger.tested)
    if ledger.best is None:
        if miss := ledger.nearest_miss:
            row = replace(row, nearest_miss=miss.candidate.texts, edited_margin=_kept(miss.verdict))
        return ended("failed", reason)
    (candidate, verdict), label = ledger.best
    kinds = {edit.kind for edit in candidate.edits}
    adversarial_text, adversarial_text_pair = _pair(candidate.texts)
    return ended(
        "succeeded",
        "the victim's prediction changed",
        adversarial_text=adversarial_text,
        adversarial_text_pair=adversarial_text_pair,
        adversarial_predicted=label,
        edited_margin=_kept(verdict),
        edits=candidate.edits,
        char_edits=candidate.char_edits,
        needed_lookalikes=HOMOGLYPH in kinds,
        guard_accepted=True if arm.guard_threshold is not None else None,
    )
