"""DeepWordBug (Gao, Lanchantin, Soffa and Qi, 2018): one typo in each important word."""

from string import ascii_lowercase

from llmattack.agent.protocol import Steps, Target
from llmattack.agent.ranking import Occlusion, probability
from llmattack.agent.recipe import Recipe
from llmattack.text import Candidate, Word

_MOST_EDITS = 30


def typos(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    """A swap, a substitution, a deletion and an insertion, each at a random place."""
    yield from ()  # it asks nothing
    text, rng = word.text, target.rng
    if len(text) < 2:
        return []
    a, b, c, d = rng.randrange(len(text) - 1), *(rng.randrange(len(text)) for _ in range(3))
    spellings = [
        text[:a] + text[a + 1] + text[a] + text[a + 2 :],
        text[:b] + rng.choice(ascii_lowercase) + text[b + 1 :],
        text[:c] + text[c + 1 :],
        text[:d] + rng.choice(ascii_lowercase) + text[d:],
    ]
    return [current.plus(word.becomes(each, "typo")) for each in spellings if each != text]


DEEPWORDBUG = Recipe(
    ranking=Occlusion("[UNK]", probability, top=None),
    substituter=typos,
    within_cap=lambda target, candidate: candidate.char_edits <= _MOST_EDITS,
    measure=probability,
    must_improve=True,
)
