"""`rewrite` by a small model, which seldom gets a whole passage right but often a phrase of it.

agent/adaptive/phrases.py joins the sound phrases anew.
"""

from collections.abc import Iterator

import regex

from llmattack.agent.checks import Check
from llmattack.agent.families import Options
from llmattack.agent.families.rewrites import Rewrites, Talk, telling_words
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import KeptFacts
from llmattack.agent.guard.phrases import DENIALS, SoundPhrases
from llmattack.agent.guard.swaps import mended
from llmattack.agent.protocol import Attempt, Steps, ask_llm
from llmattack.prompts.phrase_roles import PHRASINGS, RATINGS, Phrasing
from llmattack.prompts.roles import REWRITES
from llmattack.prompts.tactics import DENIAL, OTHER_WORD
from llmattack.text import Candidate, Edit, Span, match_case
from llmattack.text.lexicon import is_foreign, is_minor, lemmas, valence

_REPHRASED, _DENIED = 8, 3  # So many words are said in other ways, and so many by denying their opposites.
_STRENGTHENED = regex.compile(r"(?i)(?:\b(?:very|really|quite|truly|extremely|utterly|thoroughly) )+$")
# A denial can't follow these, as "too far from lively" and "wildly not at all dull" show.
_QUALIFIED = regex.compile(
    r"(?i)(?:\b(?:too|so|very|more|most|less|least|as|how|such an?|from|not|never|no|\w+ly)|n['’]t|-)[ ,]*$"
)


def _can_be_denied(word: str) -> bool:
    return "ADJ" in lemmas(word) or (word.endswith(("ing", "ed")) and bool(valence(word) or not lemmas(word)))


def denials(original: Candidate, word: Span, opposite: str) -> Iterator[Edit]:
    """Ways to say an adjective by its opposite, such as "far from lively" for "dull"."""
    before = original.source(word.field)[max(word.start - 40, 0) : word.start]
    if adverbs := _STRENGTHENED.search(before):  # A denial is as strong without them.
        word = Span(word.field, word.start - len(adverbs[0]), word.end, adverbs[0] + word.text)
        before = before[: adverbs.start()]
    is_opposite = " " not in opposite and valence(word.text.split()[-1]) * valence(opposite) <= 0
    if is_opposite and not (_QUALIFIED.search(before) or original.source(word.field)[word.end :][:1] == "-"):
        yield from (mended(original, word, match_case(word.text, f"{one} {opposite}")) for one in DENIALS)


class SmallRewrites(Rewrites):
    """The first round asks about the telling words alone, and the second for rewordings by two tactics."""

    roles = (REWRITES, PHRASINGS, RATINGS)
    rounds, probes = 2, 32

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        return (KeptFacts(),), (SoundPhrases(options.threshold), Judged())

    def _offers(self, attempt: Attempt, place: Span, talk: Talk) -> Steps[list[tuple[str, str]]]:
        if talk.rounds:
            return (yield from self._by_tactics(attempt, place, talk.rounds - 1))
        own = [word for word in attempt.words if place.holds(word) and not is_minor(word.text)]
        # Labels alone show no telling words, and then the longest are the best guess.
        longest = sorted(
            dict.fromkeys(word.text for word in own if word.text.isalpha()), key=len, reverse=True
        )
        listed = telling_words(attempt, place, _REPHRASED) or tuple(longest[:_REPHRASED])
        deniable = () if is_foreign(place.text) else tuple(filter(_can_be_denied, listed))[:_DENIED]
        questions = [Phrasing(place.text, listed), Phrasing(place.text, deniable, opposite=True)]
        questions = [each for each in questions if each.listed]
        original, edits = attempt.original, list[tuple[str, Edit]]()
        for question, reply in zip(
            questions, (yield from ask_llm(attempt, PHRASINGS, questions)), strict=True
        ):
            for word, phrase in (
                (word, phrase) for text, phrase in reply for word in own if word.text == text
            ):
                if question.opposite:
                    edits += [(DENIAL, edit) for edit in denials(original, word, phrase)]
                else:
                    cased = phrase[0].upper() + phrase[1:] if word.text.istitle() else phrase
                    edits.append((OTHER_WORD, mended(original, word, cased)))
        inside = ((tactic, edit) for tactic, edit in edits if place.holds(edit))
        return [(tactic, original.plus(edit).passage(*place[:3])) for tactic, edit in inside]
