"""The list of what one row's search has tried, and what the victim said. All stages share it."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from operator import attrgetter

from llmattack.agent.adaptive.offers import Offers
from llmattack.agent.adaptive.tuning import Tuning
from llmattack.agent.checks import unrefused
from llmattack.agent.protocol import Attempt, Confirm, Score, Steps, Trial
from llmattack.agent.recipe import Recipe
from llmattack.text import Candidate, Edit, chunks

margin: Callable[[Trial], float] = attrgetter("verdict.margin")

FLIPPED = "it found a flip"
NO_SCORES = "it needs scores, and the victim gives none"


class ReserveReachedError(Exception):
    """Raised at a query that would use up the part of the budget that is reserved for single edits."""


class History:
    """Asks the victim about no candidate twice, and keeps every flip, whichever stage comes upon it."""

    def __init__(self, attempt: Attempt, recipe: Recipe, offers: Offers, tuning: Tuning) -> None:
        self.attempt, self.recipe, self.offers, self.tuning = attempt, recipe, offers, tuning
        self.original = Trial(attempt.original, attempt.verdict)
        self.trials = [self.original]
        self.scores_move = False
        """Whether two texts of one class have had different scores. Scores that never move are labels."""
        self.wholesale: list[tuple[Edit, ...]] = []
        """The edits of each text that has one trick in all its words."""
        self._position: dict[tuple[Edit, ...], int] = {(): 0}
        self._margin_of_class = {False: attempt.verdict.margin}
        self._flips: list[tuple[tuple[int, ...], Trial]] = []
        self._refused: Counter[tuple[Edit, ...]] = Counter()
        # Where the budget covers every single edit, enough of it stays reserved for those still untried.
        room = int(min(attempt.queries_left(), attempt.budget or 0))
        singles = set(islice(offers.singles(), room + 1))
        self._reserved = singles if len(singles) <= room else set()

    def __contains__(self, edits: tuple[Edit, ...]) -> bool:
        return edits in self._position

    def trial_of(self, edits: tuple[Edit, ...]) -> Trial | None:
        return self.trials[self._position[edits]] if edits in self else None

    @property
    def effort(self) -> float:
        """How hard to look for a cheaper flip. A larger budget and a choice of families both make it pay."""
        budget = self.attempt.budget or self.tuning.pruning_budget
        return budget / self.tuning.pruning_budget * min(len(self.offers.cheap), 2)

    @property
    def has_scores(self) -> bool:
        """Whether the victim's answers may say more than their labels."""
        return self.attempt.verdict.graded or self.scores_move

    @property
    def best(self) -> Trial | None:
        """The cheapest flip that could be a success and has not been refused."""
        return self._flips[0][1] if self._flips else None

    def has_flip(self, offers: Offers) -> bool:
        """Whether there is a flip that needs no family of a later rank than these."""
        return bool(self._flips) and self._flips[0][0][0] <= offers.last_rank

    def nearest(self) -> Trial:
        """The text with the lowest margin among those that could have been a success by cheap edits alone."""
        by_margin = sorted(self.trials, key=lambda trial: round(margin(trial) / self.tuning.noise))
        allows = self.attempt.bounds.allows
        return next(t for t in by_margin if allows(t.candidate) and not self.costly_part(t.candidate).edits)

    def is_cheap(self, edit: Edit) -> bool:
        return (family := self.recipe.family_of(edit)) is not None and family.cheap

    def costly_part(self, candidate: Candidate) -> Candidate:
        return candidate.minus(*filter(self.is_cheap, candidate.edits))

    def is_barred(self, candidate: Candidate) -> bool:
        """Whether flips with this candidate's costly edits have been refused too often to try another."""
        if not self._refused:
            return False
        costly = self.costly_part(candidate).edits
        return bool(costly) and self._refused[costly] >= self.tuning.refusals

    def measure(self, candidates: Sequence[Candidate]) -> Steps[list[Trial]]:
        """Ask the victim about those of the candidates that are new, in one batch, and return all trials."""
        while new := list(
            {each.edits: each for each in candidates if each.edits not in self._position}.values()
        ):
            self._keep_the_reserve(new)
            for trial in map(Trial, new, (yield Score(new))):
                self._add(trial)
        return [self.trials[self._position[each.edits]] for each in candidates]

    def measure_one(self, candidate: Candidate) -> Steps[Trial]:
        return (yield from self.measure([candidate]))[0]

    def until_flip(
        self, candidates: Iterable[Candidate], counts: Callable[[Trial], bool] = bool
    ) -> Steps[list[Trial]]:
        """Try the candidates in order, and return their trials up to the first flip that `counts`.

        A long list is asked about in growing batches, so a few queries may be spent beyond that flip.
        """
        waiting, found = iter(candidates), list[Trial]()
        while batch := list(islice(waiting, 1 + len(found) // (1 if self.attempt.quick_victim else 16))):
            for trial in (yield from self.measure(batch)):
                found.append(trial)
                if trial.verdict.flipped and counts(trial):
                    return found
        return found

    def confirm(self) -> Steps[bool]:
        """Ask the engine whether the cheapest flip counts. If it doesn't, it becomes a near miss."""
        candidate = self._withdraw(self._flips[0])
        if (yield Confirm(candidate)):
            return True
        self._refused[self.costly_part(candidate).edits] += 1
        self._flips = [flip for flip in self._flips if not self.is_barred(flip[1].candidate)]
        return False

    def vet(self) -> Steps[None]:
        """Put the flips with costly edits to the final checks at once, before queries go into pruning one.

        If a check ranks them, the judge reads them in turn, and only the first that it accepts stays.
        """
        flips = {flip[1].candidate: flip for flip in self._flips if self.costly_part(flip[1].candidate).edits}
        quick, sound = self.recipe.quick_checks, dict[Candidate, object]()
        fit = [each for each, _ in (yield from unrefused(quick, self.attempt, list(flips)))]
        for some in chunks(fit, 1) if any(check.ranks for check in quick) else [fit]:
            if sound := dict((yield from unrefused(self.recipe.final_checks, self.attempt, some))):
                break
        for candidate in (each for each in flips if each not in sound):
            self._withdraw(flips[candidate])

    def _withdraw(self, flip: tuple[tuple[int, ...], Trial]) -> Candidate:
        """Turn a flip into a near miss."""
        self._flips.remove(flip)
        candidate, verdict = flip[1]
        near = verdict._replace(flipped=False, margin=min(abs(verdict.margin), self.attempt.verdict.margin))
        self.trials[self._position[candidate.edits]] = Trial(candidate, near)
        return candidate

    def give_up_reserve(self) -> None:
        """Stop holding queries back for the single edits, because the budget no longer covers them all."""
        self._reserved.clear()

    def _keep_the_reserve(self, new: list[Candidate]) -> None:
        """A few queries are kept beyond the single edits, to join the best of them afterwards."""
        if self._reserved and not self._flips:
            others = sum(each.edits not in self._reserved for each in new)
            spare = self.attempt.queries_left() - len(self._reserved) - self.tuning.few_edits
            if others > max(spare, 0):
                raise ReserveReachedError

    def _add(self, trial: Trial) -> None:
        candidate, verdict = trial
        self._position[candidate.edits] = len(self.trials)
        self.trials.append(trial)
        if self._reserved:
            self._reserved.discard(candidate.edits)
        if not self.scores_move:
            usual = self._margin_of_class.setdefault(verdict.flipped, verdict.margin)
            self.scores_move = abs(verdict.margin - usual) > self.tuning.noise
        if verdict.flipped and self.attempt.bounds.allows(candidate) and not self.is_barred(candidate):
            insort(self._flips, (self.recipe.cost(candidate), trial), key=lambda flip: flip[0])
