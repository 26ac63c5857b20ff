"""Answers the requests of one row's search. It alone counts that row's queries and lets a flip count."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from llmattack.agent.checks import unrefused
from llmattack.agent.protocol import (
    Ask,
    Attempt,
    Confirm,
    Ending,
    OutOfBudgetError,
    ResultT,
    Score,
    Steps,
    Trial,
    Verdict,
)
from llmattack.agent.recipe import Recipe
from llmattack.engine.goal import Goal
from llmattack.engine.scheduler import Task
from llmattack.records.rows import NO_EDIT, OUT_OF_BUDGET, Attempted
from llmattack.support.errors import ModelError, OutageError, describe
from llmattack.text import PADDING, PROBE, REWRITE, Candidate, Label, Texts, chunks
from llmattack.victims.base import Prediction, Victim

SCORE, CONFIRM = "score", "confirm"

_CHARS_A_REQUEST = 1_000_000  # The candidates of a long text are spelled out a few at a time, to save memory.


class Success(NamedTuple):
    candidate: Candidate
    verdict: Verdict
    label: Label
    vouched: bool
    """Whether a check vouches for every edit."""


class Ledger:
    def __init__(self, attempt: Attempt, recipe: Recipe, goal: Goal, victim: Victim, sent: int) -> None:
        """`sent` is the number of texts that it took to get the victim's answer for the original."""
        self._attempt = replace(attempt, queries_left=self._queries_left, answer_to=self._answer_to)
        self._recipe, self._goal, self._victim, self._sent = recipe, goal, victim, sent
        self._budget = attempt.budget or math.inf
        # The texts' hashes are the keys, because the long texts of many rows would fill the memory.
        self._seen: dict[int, Verdict] = {hash(attempt.original.texts): attempt.verdict}
        self._group = max(1, _CHARS_A_REQUEST // sum(map(len, attempt.original.texts)))
        self._nearest = (math.inf, 0)
        self._unsettled = False
        self.bodega_queries = 1
        """The queries as BODEGA counts them, with repeats and confirmations."""
        self.success: Success | None = None
        self.nearest_miss: Trial | None = None
        self.tried: set[str] = set()
        """The families of which an edit was sent."""

    @property
    def queries(self) -> int:
        return len(self._seen)

    def search(self) -> Task[Ending]:
        """Run the recipe's search. The search may say that a row held, but the evidence has to agree."""
        try:
            ending = yield from self._serve(self._recipe.search.run(self._attempt, self._recipe))
        except OutOfBudgetError:
            ending = Ending(OUT_OF_BUDGET)
        if self._attempt.stock and not (self.success or self._attempt.suggestions):
            self.tried.discard(REWRITE)  # The phrase book alone is too weak a test of rewording.
        if self._unsettled:
            return ending._replace(reason="a flip did not repeat when the victim was asked again", held=False)
        if self._attempt.usage["unjudged"]:
            return ending._replace(
                reason="a flip got no verdict from the judge that could be read", held=False
            )
        if not self.tried and ending.reason != OUT_OF_BUDGET:
            return ending._replace(reason=NO_EDIT, held=False)
        return ending._replace(held=ending.held and bool(self.tried))

    def _answer_to(self, candidate: Candidate) -> Verdict | None:
        return self._seen.get(hash(candidate.texts))

    def attempts(self) -> tuple[Attempted, ...]:
        """Each rewording that the LLM offered, with what became of it."""
        outcome_of = self._attempt.outcome_of
        return tuple(
            Attempted(tactic, text, *outcome_of(made)) for tactic, text, made in self._attempt.suggestions
        )

    def _queries_left(self) -> float:
        # A remote victim's budget also pays for confirmations, so the texts for one are held back.
        spent = self._sent + self._victim.repeats if self._victim.remote else len(self._seen)
        return self._budget - spent

    def _serve(self, steps: Steps[ResultT]) -> Task[ResultT]:
        answer: Any = None
        while True:
            try:
                request = steps.throw(answer) if isinstance(answer, OutOfBudgetError) else steps.send(answer)
            except StopIteration as end:
                result: ResultT = end.value
                return result
            if isinstance(request, Score):
                answer = yield from self._score(request)
            elif isinstance(request, Confirm):
                answer = yield from self._confirm(request.candidate)
            else:
                answer = yield request

    def _score(self, request: Score) -> Task[list[Verdict] | OutOfBudgetError]:
        # With until_flip, one text is sent at a time. The other rows fill the victim's batch.
        size = 1 if request.until_flip else self._group
        verdicts: list[Verdict] = []
        seen, is_intact = self._seen, self._attempt.bounds.is_intact
        for group in chunks(request.candidates, size):
            keys: list[int] = []
            new: dict[int, tuple[Candidate, Texts]] = {}
            room = self._queries_left()
            for candidate in group:
                # A text that breaks a protected span is never sent. The search hears that it changes nothing.
                key = hash(texts := (candidate if is_intact(candidate) else self._attempt.original).texts)
                if key not in seen and key not in new:
                    if len(new) >= room:
                        break
                    new[key] = candidate, texts
                keys.append(key)
            if new:
                predictions = yield from self._send(list(new.values()))
                for (key, (candidate, _)), prediction in zip(new.items(), predictions, strict=True):
                    seen[key] = verdict = self._goal.verdict(prediction)
                    self._note(candidate, verdict)
                self._sent += len(new)
            self.bodega_queries += len(keys)
            verdicts += [seen[key] for key in keys]
            if len(keys) < len(group) or (request.until_flip and verdicts[-1].flipped):
                break
        return verdicts or OutOfBudgetError()

    def _send(self, asked: list[tuple[Candidate, Texts]]) -> Task[list[Prediction]]:
        try:
            return (yield Ask(SCORE, [texts for _, texts in asked]))
        except Exception as error:
            candidate, texts = asked[0]
            if isinstance(error, OutageError) or all(edit.kind != PADDING for edit in candidate.edits):
                raise
            raise ModelError(
                f"The victim failed on a padded text of {max(map(len, texts)):,} characters. If it limits "
                f"a text's length, give that limit as --max-length. {describe(error)}"
            ) from None

    def _note(self, candidate: Candidate, verdict: Verdict) -> None:
        kinds = {edit.kind for edit in candidate.edits}
        if PROBE not in kinds:
            self.tried |= kinds
            distance = round(verdict.margin, 2), -len(candidate.edits)
            if not verdict.flipped and distance < self._nearest and self._attempt.bounds.allows(candidate):
                self.nearest_miss, self._nearest = Trial(candidate, verdict), distance

    def _confirm(self, candidate: Candidate) -> Task[bool | OutOfBudgetError]:
        allowed = [candidate] * self._attempt.bounds.allows(candidate)
        passed = yield from self._serve(unrefused(self._recipe.final_checks, self._attempt, allowed))
        if not passed:
            return False
        if self._victim.remote and self._sent + self._victim.repeats > self._budget:
            self._unsettled = True
            return OutOfBudgetError()
        for _ in range(self._victim.repeats):
            (prediction,) = yield Ask(CONFIRM, [candidate.texts])
            self._sent += 1
            self.bodega_queries += 1
            verdict = self._goal.verdict(prediction)
            if not verdict.flipped:
                # A flip at a lower precision was never the victim's own, so losing it leaves no doubt.
                self._unsettled |= not (self._recipe.search.rough and self._victim.approximates)
                if (key := hash(candidate.texts)) in self._seen:
                    self._seen[key] = verdict  # From now on, the search hears this answer about the text.
                return False
        self.success = Success(candidate, verdict, prediction.label, passed[0][1] == set(candidate.edits))
        return True
