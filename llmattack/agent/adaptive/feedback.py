"""What one row's search has learnt from the victim, and its cheapest flip."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter

from llmattack.agent.families import Family
from llmattack.agent.protocol import Attempt, Confirm, Score, Steps, Trial, Verdict, trials
from llmattack.agent.recipe import Recipe
from llmattack.text import Candidate, Edit, Span, in_turn

margin: Callable[[Trial], float] = attrgetter("verdict.margin")

_LEAST_PATIENCE = 100  # queries
_FEWEST_TRIES, _TRIES_AN_EDIT = 20, 1.5  # before a row is given up: at least, and for each edit on offer
_REFUSALS = 3  # of flips with the same costly edits. Those are then to blame, and not a rounding error.
_LONG = 80  # words
_NEARLY = 0.03  # of the margin. A miss that leaves less shows that the row is not hopeless.


class Feedback:
    """Asks about no candidate twice, and notes every flip, whichever part of the search comes upon it."""

    def __init__(self, attempt: Attempt, recipe: Recipe) -> None:
        self.attempt = attempt
        self.recipe = recipe
        self.original = Trial(attempt.original, attempt.verdict)
        self.words = [word for word in attempt.words if attempt.is_read(word)]
        self.cheap: list[Family] = []
        """The cheap families in use."""
        self.has_scores = attempt.verdict.graded
        """Whether the margin can guide the search. Scores that never move are labels."""
        self.offered: dict[tuple[Family, Span, int], list[Candidate]] = {}
        """The other families' candidates for each place and round, once they have been asked for."""
        self.climbed: dict[Hashable, float] = {}
        """The cost at which each climb has ended. It is repeated only if the search has become thorough."""
        self.thorough = attempt.thorough or len(self.words) > _LONG
        """A long text always is: so few queries reach too few of its words."""
        self.gave_up = False
        """Whether a thorough search would have tried more."""
        self._known: dict[tuple[Edit, ...], Verdict] = {(): attempt.verdict}
        self._refused: Counter[tuple[Edit, ...]] = Counter()
        self._flips: list[tuple[tuple[int, ...], Trial]] = []
        self._variants: dict[tuple[str, Span, str], list[Edit]] = {}

    @property
    def queries(self) -> int:
        return len(self._known)

    @property
    def trials(self) -> list[Trial]:
        original = self.attempt.original.original
        return [Trial(Candidate(original, edits), verdict) for edits, verdict in self._known.items()]

    @property
    def patience(self) -> int:
        """How many queries may go by without progress: a fifth of the budget, so more searches wider."""
        return max(_LEAST_PATIENCE, (self.attempt.budget or 1000) // 5)

    @property
    def breadth(self) -> int:
        """With several cheap families a word has better edits to find, so looking wider pays."""
        return min(len(self.cheap), 2)

    @property
    def _worth_trying(self) -> float:
        """A text with few edits to choose from is seen to be hopeless sooner."""
        edits = sum(len(self.variants(word)) for word in self.words)
        return min(_FEWEST_TRIES + _TRIES_AN_EDIT * edits, _LEAST_PATIENCE * self.breadth)

    def tires_of(self, fruitless: int) -> bool:
        """Whether to stop after so many queries without progress."""
        if not self.thorough and fruitless > _FEWEST_TRIES and fruitless > self._worth_trying:
            self.gave_up = True
            return True
        return fruitless > self.patience

    def reconsiders(self) -> bool:
        """Whether a row that was given up came too near for that. Its search is then thorough."""
        nearest = min(verdict.margin for verdict in self._known.values())
        if again := self.gave_up and not self.best and nearest < _NEARLY * self.attempt.verdict.margin:
            self.gave_up, self.thorough = False, True
        return again

    @property
    def best(self) -> Trial | None:
        return self._flips[0][1] if self._flips else None

    def needs_none_after(self, family: Family) -> bool:
        """Whether there is a flip that does without the families after this one."""
        return bool(self._flips) and self._flips[0][0][0] <= self.recipe.rank(family)

    @contextmanager
    def using(self, families: list[Family]) -> Iterator[None]:
        before, self.cheap = self.cheap, families
        yield
        self.cheap = before

    def is_cheap(self, edit: Edit) -> bool:
        return (family := self.recipe.family_of(edit)) is not None and family.cheap

    def costly_part(self, candidate: Candidate) -> Candidate:
        return candidate.minus(*filter(self.is_cheap, candidate.edits))

    def is_barred(self, candidate: Candidate) -> bool:
        """Whether no cheap edits will make a success of its costly ones."""
        costly = self.costly_part(candidate).edits
        return bool(costly) and self._refused[costly] >= _REFUSALS

    def variants(self, word: Span, edited: Edit | None = None) -> list[Edit]:
        """A word's cheap edits, from each family in turn. One that is `edited` gets one more of that kind."""
        families = [family for family in self.cheap if not edited or family.kind == edited.kind]
        each = [self._of(family, word, edited.new if edited else word.text) for family in families]
        return each[0] if len(each) == 1 else list(in_turn(each))

    def first_variants(self) -> dict[Span, Edit]:
        return {word: variants[0] for word in self.words if (variants := self.variants(word))}

    def _of(self, family: Family, word: Span, spelled: str) -> list[Edit]:
        if (key := (family.kind, word, spelled)) not in self._variants:
            variants = family.variants(word.text, spelled)
            if self.attempt.reading:  # of those that the victim can't tell apart, the first stands for all
                firsts = dict(zip(self.attempt.reading(variants)[::-1], variants[::-1], strict=True))
                variants = [new for new in variants if new in firsts.values()]
            edits = [word.becomes(new, family.kind) for new in variants]
            edits += family.around(self.attempt.original, word) if spelled == word.text else []
            self._variants[key] = list(filter(self.attempt.bounds.permits, edits))
        return self._variants[key]

    def measure(self, candidates: Sequence[Candidate]) -> Steps[list[Trial]]:
        """Trials of all the candidates, in one batch."""
        while new := {each.edits: each for each in candidates if each.edits not in self._known}:
            for trial in (yield from trials(list(new.values()))):
                self._learn(trial)
        return [Trial(each, self._known[each.edits]) for each in candidates]

    def measure_one(self, candidate: Candidate) -> Steps[Trial]:
        if (verdict := self._known.get(candidate.edits)) is not None:
            return Trial(candidate, verdict)
        (verdict,) = yield Score([candidate])
        return self._learn(Trial(candidate, verdict))

    def _learn(self, trial: Trial) -> Trial:
        self._known[trial.candidate.edits] = trial.verdict
        if (
            trial.verdict.flipped
            and self.attempt.bounds.allows(trial.candidate)
            and not self.is_barred(trial.candidate)
        ):
            insort(self._flips, (self.recipe.cost(trial.candidate), trial), key=lambda flip: flip[0])
        return trial

    def until_flip(self, candidates: Iterable[Candidate]) -> Steps[list[Trial]]:
        """Trials of the candidates in order, up to the first that flips."""
        found: list[Trial] = []
        for candidate in candidates:
            found.append((yield from self.measure_one(candidate)))
            if found[-1].verdict.flipped:
                break
        return found

    def confirm(self) -> Steps[bool]:
        """Whether the cheapest flip counts. If not, it is from now on a miss, and a near one."""
        _, (candidate, verdict) = self._flips.pop(0)
        self.thorough = True  # a row that has flipped once is not hopeless
        near = min(abs(verdict.margin), self.attempt.verdict.margin)
        self._known[candidate.edits] = verdict._replace(flipped=False, margin=near)
        if (yield Confirm(candidate)):
            return True
        self._refused[self.costly_part(candidate).edits] += 1
        self._flips = [flip for flip in self._flips if not self.is_barred(flip[1].candidate)]
        return False
