"""A family says how a place could be edited, and at what cost. It knows no search, family or victim."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from rapidfuzz.distance import Levenshtein

from llmattack.agent.checks import Check
from llmattack.agent.protocol import Attempt, Loader, Steps
from llmattack.prompts.roles import Role
from llmattack.text import UNSPACED, Candidate, Edit, Span, graphemes, in_turn

_MOST_VARIANTS = 12  # about one for each letter of a long word
_LONGEST_WORD = 100  # what is longer has no substitutes, and would swell a model's prompt

Proposal = tuple[Edit, ...]
"""One way to edit a place."""


class Options(NamedTuple):
    """The settings that families and checks depend on."""

    glyphs: str | None = None
    guard_threshold: float | None = None

    @property
    def threshold(self) -> float:
        assert self.guard_threshold is not None
        return self.guard_threshold


class Family:
    kind: str
    """Its name in --attack, and the `kind` of its edits."""
    tries: str
    """The same in plain words, for the gate's message."""
    cheap = False
    """Whether its `variants` cost nothing and need no check, so that a search can rank words with them."""
    keeps_its_rank = True
    """Otherwise it shares one with its like beside it in a recipe, and among them the fewest edits win."""
    rounds = 1
    """How often a costly one may be asked about a place, each time with the nearest miss so far."""
    most_places = 1000
    wants_words = False
    """Whether its places are longer than its edits. It then reads the `weights` of their words."""
    services: tuple[Loader, ...] = ()
    roles: tuple[Role[Any], ...] = ()
    resources: tuple[str, ...] = ()
    """The names that its services look for in --resource."""

    def configured(self, options: Options) -> Self:
        return self

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        """The guard's checks on its edits: before the victim is asked, and the heavy ones on a flip."""
        return (), ()

    def places(self, attempt: Attempt) -> list[Span]:
        """What it can edit: words, longer spans, or empty ones to insert at. They don't overlap."""
        asks = self.services or self.roles
        return [word for word in attempt.words if not asks or len(word.text) <= _LONGEST_WORD]

    def variants(self, word: str, spelled: str) -> list[str]:
        """Of a cheap family: the word, as it is `spelled` so far, with one more change. Best first."""
        return []

    def around(self, original: Candidate, word: Span) -> list[Edit]:
        """Of a cheap family: its edits that take in the space after the word."""
        return []

    def propose(self, attempt: Attempt, current: Candidate, place: Span) -> Steps[Sequence[Edit | Proposal]]:
        """Each way to edit this place that is worth trying. It replaces the current edits in there."""
        yield from ()
        own = [place.becomes(new, self.kind) for new in self.variants(place.text, place.text)]
        return own + self.around(attempt.original, place)

    def is_drastic(self, edit: Edit) -> bool:
        """Of a cheap family with two sorts of edits: whether this one leaves a victim less of the word."""
        return False

    def cost(self, edit: Edit) -> int:
        return Levenshtein.distance(edit.old, edit.new)


@dataclass(frozen=True)
class Respelling(Family):
    """A cheap family, made of a function from a word to its replacements."""

    kind: str
    tries: str
    replacements: Callable[[str], Iterable[str]]
    stacks: bool = True
    """Whether a replacement may be replaced again."""
    any_word: bool = False
    """Otherwise a word with a digit in it stays, so that no number changes, and so does an endless one."""
    keeps_its_rank: bool = False
    between: str = ""
    """Signs to put after a character of a script without spaces, where that is a word of its own."""
    cheap = True

    def around(self, original: Candidate, word: Span) -> list[Edit]:
        inside = UNSPACED.match(word.text) and UNSPACED.match(original.source(word.field), word.end)
        return [word.becomes(word.text + sign, self.kind) for sign in self.between if inside]

    def variants(self, word: str, spelled: str) -> list[str]:
        fixed = not self.any_word and (len(word) > _LONGEST_WORD or any(map(str.isdigit, word)))
        if fixed or (spelled != word and not self.stacks):
            return []
        return [new for new in dict.fromkeys(self.replacements(spelled)) if new not in (word, spelled)]


def from_the_middle(letters: Sequence[str]) -> list[int]:
    """The places of a word's letters. A change in its middle breaks it most thoroughly."""
    return sorted(range(len(letters)), key=lambda at: abs(at - len(letters) / 2))


def spliced(letters: Sequence[str], start: int, end: int, *new: str) -> str:
    return "".join([*letters[:start], *new, *letters[end:]])


def replaced(word: str, others: Callable[[str], str]) -> list[str]:
    """The word with one letter replaced by one of its `others`."""
    own = graphemes(word)
    ways = ([spliced(own, at, at + 1, new) for new in others(own[at])] for at in from_the_middle(own))
    return list(in_turn(ways))[:_MOST_VARIANTS]


def inserted(word: str, signs: str) -> list[str]:
    """The word with one of the signs between two letters: each in the middle, then the first elsewhere."""
    own = graphemes(word)
    places = [at for at in from_the_middle(own) if at and (own[at - 1][0] + own[at][0]).isalpha()]
    ways = [(at, sign) for at in places[:1] for sign in signs] + [(at, signs[0]) for at in places[1:]]
    return [spliced(own, at, at, sign) for at, sign in ways[:_MOST_VARIANTS]]
