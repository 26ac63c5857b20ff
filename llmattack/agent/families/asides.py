"""A short opener or closing remark that states no fact and takes no side. It is no paraphrase."""

import regex

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.families import Family, Options, Proposal
from llmattack.agent.protocol import Attempt, Steps, ask_llm
from llmattack.lexicon import FUNCTION_WORDS
from llmattack.prompts.roles import ASIDES, Remark
from llmattack.text import ASIDE, FIELDS, Candidate, Span

OPENERS = (
    *("For the record", "By the way", "In short", "Just so you know", "As a side note", "To put it briefly"),
    *("For your information", "While I think of it", "In a few words", "One more thing", "To sum up"),
    "Here is the thing",
)
REMARKS = (
    *("Make of that what you will", "That is all", "There you have it", "End of message", "Just saying"),
    *("That is the gist of it", "I will leave it there", "Over to you", "So there it is", "Now you know"),
    *("That is all I have to say", "Thought I would mention it"),
)
# The LLM's asides may use only these, which speak of the telling and never of what is told.
_TALK = FUNCTION_WORDS.union(
    regex.findall(r"\w+", " ".join(OPENERS + REMARKS).lower()),
    """add added adding anyway aside brief case comment context detail details end first follow follows
    heads idea keep let letting look mentioning mind moment noted noting now point post quick read reading
    reference regarding remark reminder said share sharing start summary tell text things think thoughts
    today topic update wanted word""".split(),  # noqa: SIM905
)
_LONGEST = 8  # words


class TakesNoSide(Check):
    def rule(self, candidate: Candidate) -> Ruling:
        asides = frozenset(edit for edit in candidate.edits if edit.kind == ASIDE)
        for words in (regex.findall(r"\w+", edit.new.lower()) for edit in asides):
            if len(words) > _LONGEST or not _TALK.issuperset(words):
                return Ruling(refusal="the aside may state a fact or take a side")
        return Ruling(asides)


def _fitted(text: str, aside: str, opens: bool) -> str:
    aside = aside.lower() if text.islower() else aside[:1].upper() + aside[1:]
    if opens:
        return aside + (", " if text.lstrip()[:1].islower() else ": ")
    # A full stop would become part of a link.
    ended = regex.search(r"[.!?…]\W*$", text[-40:])
    return f"{' ' if ended else ' - '}{aside}."


class Asides(Family):
    kind, tries, roles, rounds = ASIDE, "added asides", (ASIDES,), 2

    def checks(self, options: Options) -> tuple[tuple[Check, ...], tuple[Check, ...]]:
        return (TakesNoSide(),), ()

    def places(self, attempt: Attempt) -> list[Span]:
        """Before and after each text."""
        texts = zip(FIELDS, attempt.original.original, strict=False)
        ends = (
            (name, len(text) - len(text.lstrip()), len(text.rstrip()))
            for name, text in texts
            if attempt.words
        )
        return list(
            filter(attempt.bounds.is_open, (Span(name, at, at, "") for name, *both in ends for at in both))
        )

    def propose(self, attempt: Attempt, current: Candidate, place: Span) -> Steps[list[Proposal]]:
        """The list's, and when asked again, the LLM's."""
        text = current.source(place.field)
        opens = not text[: place.start].strip()
        asides = list(OPENERS if opens else REMARKS)
        if attempt.memory.get((ASIDE, place)):
            excerpt = text[:300] if opens else text[-300:]
            (asides,) = yield from ask_llm(attempt, ASIDES, [Remark(excerpt, opens)])
        attempt.memory[ASIDE, place] = True
        return [(place.becomes(_fitted(text, aside, opens), ASIDE),) for aside in asides]
