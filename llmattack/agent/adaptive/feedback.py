"""What one row's search has learnt from the victim, and its cheapest confirmed flip."""

from collections.abc import Iterable, Sequence

from rapidfuzz.distance import Levenshtein

from llmattack.agent.protocol import Confirm, Steps, Target, Trial, Verdict, trials
from llmattack.agent.recipe import Recipe
from llmattack.text import HOMOGLYPH, PROBE, Candidate, Edit, Word


def margin(trial: Trial) -> float:
    return trial.verdict.margin


def cost(candidate: Candidate) -> tuple[bool, int]:
    """Lexical first: a result without look-alikes beats any with them. Then the fewer characters win."""
    edits = candidate.edits
    return any(e.kind == HOMOGLYPH for e in edits), sum(Levenshtein.distance(e.old, e.new) for e in edits)


class Feedback:
    """Asks about no candidate twice, and confirms each flip that beats the best so far.

    So every query is also an attempt, whichever part of the search makes it.
    """

    def __init__(self, target: Target, recipe: Recipe) -> None:
        self.target = target
        self.recipe = recipe
        self.original = Trial(target.original, target.verdict)
        self.words = [word for word in target.words if target.is_read(word)]
        self.best: Trial | None = None
        self.has_lookalikes = recipe.lookalikes is not None
        self.has_scores = target.verdict.graded
        """Whether the margin can guide the search. Scores that never move are labels."""
        self.offered: dict[Word, list[Candidate]] = {}
        """Each word's substitutes, once they have been asked for."""
        self.gains: dict[Word, float] = {}
        """The most that an edit of each word has lowered the margin."""
        self._known: dict[tuple[Edit, ...], Verdict] = {(): target.verdict}
        self._variants: dict[tuple[Word, str], list[Edit]] = {}

    @property
    def queries(self) -> int:
        return len(self._known)

    @property
    def patience(self) -> int:
        """How many queries may go by without progress: a tenth of the budget, so more searches wider."""
        return max(40, (self.target.arm.budget or 1000) // 10)

    def give_up_lookalikes(self) -> None:
        self.has_lookalikes = False

    def variants(self, word: Word, spelled: str | None = None) -> list[Edit]:
        """The word, as it is `spelled` so far, with one more look-alike in it. The likeliest come first."""
        if not (self.has_lookalikes and self.recipe.lookalikes):
            return []
        key = (word, spelled or word.text)
        if key not in self._variants:
            self._variants[key] = self.recipe.lookalikes.one_more(self.target, *key)
        return self._variants[key]

    def measure(self, candidates: Sequence[Candidate]) -> Steps[list[Trial]]:
        """Trials of all the candidates, in one batch."""
        while new := list(
            {each.edits: each for each in candidates if each.edits not in self._known}.values()
        ):
            found = yield from trials(new)
            for trial in sorted(found, key=lambda trial: cost(trial.candidate)):
                yield from self._learn(trial)
        return [Trial(each, self._known[each.edits]) for each in candidates]

    def attempt(self, candidates: Iterable[Candidate]) -> Steps[list[Trial]]:
        """Trials of the candidates in order, up to the first that flips."""
        found: list[Trial] = []
        for candidate in candidates:
            found += yield from self.measure([candidate])
            if found[-1].verdict.flipped:
                break
        return found

    def _learn(self, trial: Trial) -> Steps[None]:
        candidate, verdict = trial
        real = verdict.flipped and all(edit.kind != PROBE for edit in candidate.edits)
        if real and (self.best is None or cost(candidate) < cost(self.best.candidate)):
            if (yield Confirm(candidate)):
                self.best = trial
            else:  # at its own precision, the victim stays just on the right side
                verdict = verdict._replace(
                    flipped=False, margin=min(abs(verdict.margin), self.target.verdict.margin)
                )
        self._known[candidate.edits] = verdict
