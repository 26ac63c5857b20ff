"""A passage in the LLM's other words. The LLM hears what the victim and the judge made of its last offers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import regex

from llmattack.agent.checks import Check
from llmattack.agent.families import Family, Options, Proposal
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import FewWords, KeptFacts, must_stay
from llmattack.agent.protocol import Attempt, Steps, Suggestion, ask_llm, converse
from llmattack.llm.chat import Turn
from llmattack.prompts.roles import CONVERSATION, REWRITES, Brief, Result, Rewording, Role
from llmattack.prompts.tactics import SIMPLE_TACTICS
from llmattack.text import FIELDS, REWRITE, SYNONYM, Candidate, Span, sentence_spans
from llmattack.text.differences import differences
from llmattack.text.links import LINKS_AND_MARKUP

_CONTEXT_CHARS = 300
_NAMED_WORDS, _BANNED_WORDS = 4, 3
_WITH_A_NUMBER = regex.compile(r"\b\w*-?\d\w*")  # "150p" and "COVID-19" have to stay whole.
_TACTICS_A_ROUND = 2


def _passages(name: str, text: str, longest: int) -> Iterator[Span]:
    """Runs of whole sentences with up to `longest` characters. A longer sentence is cut at a space."""
    runs: list[tuple[int, int]] = []
    links = list(LINKS_AND_MARKUP.finditer(text))
    for start, end in sentence_spans(text):
        while end - start > 2 * longest:
            cut = max(text.rfind(" ", start, start + longest), start + longest // 2)
            cut = next((link.end() for link in links if link.start() < cut < link.end()), cut)
            runs.append((start, cut))
            start = cut
        if runs and end - runs[-1][0] <= longest:
            start = runs.pop()[0]
        runs.append((start, end))
    for start, end in runs:
        core = text[start:end].strip()
        yield Span(name, (first := text.index(core, start)), first + len(core), core)


@dataclass
class Talk:
    """What has been said about one passage."""

    turns: list[Turn] = field(default_factory=list)
    latest: list[Suggestion] = field(default_factory=list)
    rounds: int = 0


class _Rewordings(Family):
    """What the two ways of asking share: the passages, the checks, and turning offers into edits."""

    english_only = False
    longest: int
    """How many characters a passage may have."""

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        return (KeptFacts(),), (Judged(),)

    def places(self, attempt: Attempt) -> list[Span]:
        texts = zip(FIELDS, attempt.original.original, strict=False)
        passages = (one for name, text in texts for one in _passages(name, text, self.longest))
        return [place for place in passages if any(map(place.holds, attempt.words))]

    def _offers(self, attempt: Attempt, place: Span, talk: Talk) -> Steps[list[tuple[str, str]]]:
        """The next rewordings of a passage, each after the name of its tactic."""
        raise NotImplementedError

    def propose(self, attempt: Attempt, current: Candidate, place: Span) -> Steps[list[Proposal]]:
        talk: Talk = attempt.memory.setdefault((self.kind, place), Talk())
        offers = yield from self._offers(attempt, place, talk)
        rest = current.minus(*filter(place.holds, current.edits))
        proposals = [differences(place, text, self.kind) for _, text in offers]
        talk.latest = [
            Suggestion(tactic, text, rest.plus(*edits) if edits else attempt.original)
            for (tactic, text), edits in zip(offers, proposals, strict=True)
        ]
        talk.rounds += 1
        attempt.suggestions.extend(talk.latest)
        return list(dict.fromkeys(filter(None, proposals)))


def telling_words(attempt: Attempt, place: Span, count: int) -> tuple[str, ...]:
    """The passage's words whose removal lowered the margin most, but for those that have to stay."""
    weights, kept = attempt.weights, set(must_stay(place.text))
    words = [w for w in weights if place.holds(w) and weights[w] > 0 and w != place and w.text not in kept]
    numbered = set(regex.findall(r"\w+", " ".join(_WITH_A_NUMBER.findall(place.text))))
    words = [word for word in words if word.text not in numbered and not _WITH_A_NUMBER.search(word.text)]
    return tuple(dict.fromkeys(w.text for w in sorted(words, key=lambda w: -weights[w])))[:count]


class Rewrites(_Rewordings):
    """For a small model, or a template of that role: each request asks for one rewording, by one tactic."""

    kind, tries = REWRITE, "rewordings"
    roles: tuple[Role[Any], ...] = (REWRITES,)
    rounds, most_places, longest, probes = len(SIMPLE_TACTICS) // _TACTICS_A_ROUND, 2, 250, 16

    def _offers(self, attempt: Attempt, place: Span, talk: Talk) -> Steps[list[tuple[str, str]]]:
        tactics = SIMPLE_TACTICS[_TACTICS_A_ROUND * talk.rounds :][:_TACTICS_A_ROUND]
        questions = [
            Rewording(place.text, tactic, telling_words(attempt, place, _BANNED_WORDS)) for tactic in tactics
        ]
        replies = yield from ask_llm(attempt, REWRITES, questions)
        return [(tactic, reply[0]) for tactic, reply in zip(tactics, replies, strict=True) if reply]


@dataclass(frozen=True)
class Conversation(_Rewordings):
    """For a capable model: it is told the goal, and after each round the scores and the refusals."""

    kind: str
    tries: str
    roles = (CONVERSATION,)
    rounds, blind_rounds, most_places, longest, probes = 5, 1, 3, 500, 5

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        first, final = super().checks(options)
        return ((FewWords(), *first) if self.kind == SYNONYM else first), final

    def _offers(self, attempt: Attempt, place: Span, talk: Talk) -> Steps[list[tuple[str, str]]]:
        results = [Result(each.text, *attempt.outcome_of(each.candidate)) for each in talk.latest]
        if talk.turns and not results:
            results = [Result("", "Your reply could not be read.", None)]
        others = (text for text in attempt.original.original if place.text not in text)
        brief = Brief(
            place.text,
            *attempt.classes,
            score=round(attempt.verdict.margin, 1) if attempt.verdict.graded else None,
            few_words=self.kind == SYNONYM,
            context=next(others, "")[:_CONTEXT_CHARS],
            keep=tuple(must_stay(place.text)),
            words=telling_words(attempt, place, _NAMED_WORDS),
            lessons=attempt.lessons,
            attempts=tuple(results),
        )
        offers = yield from converse(attempt, CONVERSATION, brief, talk.turns)
        return offers
