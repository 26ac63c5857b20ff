"""A family is one kind of edit. It says where a text can be edited, and proposes edits for each place.

A family knows nothing of the search, the victim or the other families.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from rapidfuzz.distance import Levenshtein

from llmattack.agent.checks import Check
from llmattack.agent.protocol import Attempt, Loader, Steps
from llmattack.prompts.roles import Role
from llmattack.text import Candidate, Edit, Span

LONGEST_WORD = 100
"""A longer run of letters is no word of any language. It has no substitutes, and would swell a prompt."""

Proposal = tuple[Edit, ...]
"""One way to edit a place. Its edits are in order, and are made together."""


class Options(NamedTuple):
    """The settings that families and checks depend on."""

    glyphs: str | None = None
    guard_threshold: float | None = None

    @property
    def threshold(self) -> float:
        assert self.guard_threshold is not None
        return self.guard_threshold


class Family:
    """Every search uses a family through `places` and `propose`, whether it edits words or whole texts."""

    kind: str
    """The family's name in --attack, which is also the `kind` of its edits."""
    tries: str
    """What the family tries, in plain words, for the gate's message."""
    cheap = False
    """Whether its proposals need no model and no check, so that a search can ask for all of them at once."""
    by_default = True
    """Whether an audit tries it without being asked to."""
    keeps_its_rank = True
    """Whether a success without this family beats one that needs it, when it comes later in an attack.
    Neighbouring families that don't keep their rank share one, and among them the fewest edits win."""
    divisible = True
    """Whether some edits of one proposal may be taken back, and the rest still be the family's work."""
    rounds = 1
    """How often a costly family may be asked about one place."""
    most_places = 1000
    """How many places of a text a costly family may be asked about."""
    probes = 0
    """A family that rewords passages spends up to this many queries on weighing the words of one."""
    blind_rounds = 0
    """How many rounds come before those queries. A capable LLM often needs none of them."""
    english_only = True
    """Whether its prompts are for English alone, if it asks the LLM."""
    services: tuple[Loader, ...] = ()
    roles: tuple[Role[Any], ...] = ()
    resources: tuple[str, ...] = ()
    """The names that its services look for in --resource."""

    @property
    def rewords(self) -> bool:
        return self.probes > 0

    def configured(self, options: Options) -> Self:
        return self

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        """The guard's checks: those that run before the victim is asked, and the heavy ones for a flip."""
        return (), ()

    def places(self, attempt: Attempt) -> list[Span]:
        """The spans that it can edit, which don't overlap: words, whole texts, or gaps to insert into."""
        asks_a_model = self.services or self.roles
        return [word for word in attempt.words if not asks_a_model or len(word.text) <= LONGEST_WORD]

    def propose(self, attempt: Attempt, current: Candidate, place: Span) -> Steps[Sequence[Proposal]]:
        """The ways to edit a place, the likeliest to work first.

        A proposal replaces the edits that `current` has in that place, and may build on them.
        """
        raise NotImplementedError

    def stock(self, attempt: Attempt, place: Span) -> dict[Edit, bool]:
        """A passage's edits from the phrase book, each with whether the book is sure that it fits."""
        return {}

    def wholesale(self, attempt: Attempt, places: Sequence[Span]) -> list[Proposal]:
        """A few ways to edit all these places at once, as a spammer would, with the strongest first.

        Each is one trick, and has at most one edit for each place. An edit may take along the space after its
        word. It reads properly without the others, so that a search can take the edits back one by one.
        """
        return []

    def milder(self, edit: Edit) -> list[Edit]:
        """The edits that make all of this edit's changes but one, where the family changes letters singly."""
        return []

    def is_drastic(self, edit: Edit) -> bool:
        """Whether this edit leaves a victim less of the word than the family's other edits do."""
        return False

    def cost(self, edit: Edit) -> int:
        return Levenshtein.distance(edit.old, edit.new)
