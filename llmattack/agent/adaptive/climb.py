"""Lowering the margin one cheap edit at a time, and widening the choice when that stalls."""

from collections.abc import Iterator

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.leads import Leads
from llmattack.agent.adaptive.pruning import prune
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Candidate, Span

# A step spends about five queries, on the leads that are likeliest to stay the best.
_REFRESHED = 3  # words that are measured again after each edit
_VARIANTS = 3  # of the best word, from each family: the first gains 85% of what the best of all does
_DESCENTS = 2  # into a long text's spans
_STALE = 0.1  # when the best gain is below this share of the margin, the order is stale
_RERANKED = 40  # then: all the words of a sentence,
_ENOUGH = 0.15  # or until one gains this share
_LEAST = 0.002  # a gain below this share of the margin would take hundreds of edits to flip the row
_PROGRESS = 0.8  # the margin has to fall to this share within the search's patience


def _refine(feedback: Feedback, leads: Leads, variants: int) -> Steps[None]:
    for lead in leads.fresh()[: feedback.breadth]:
        options = feedback.variants(lead.words[0])[: max(variants * feedback.breadth, len(feedback.cheap))]
        yield from leads.try_edits(lead, [[edit] for edit in options if edit not in lead.tried])


def _best_gain(leads: Leads) -> float:
    return max([0, *(lead.gain for lead in leads.fresh())])


def descend(feedback: Feedback, start: Trial) -> Steps[Trial]:
    """Keep taking the best edit, until the text flips or nothing gains."""
    leads = Leads(feedback, feedback.first_variants(), start, stop=True)
    yield from leads.open()
    while True:
        left = margin(leads.base)
        yield from leads.refresh(_REFRESHED * feedback.breadth)
        for _ in range(_DESCENTS):
            yield from leads.descend(above=_best_gain(leads))
        yield from _refine(feedback, leads, _VARIANTS)
        if _best_gain(leads) < _STALE * feedback.breadth * left:
            yield from leads.refresh(_RERANKED, enough=_ENOUGH * feedback.breadth * left)
            yield from leads.open()
            yield from leads.descend(above=0)
            yield from _refine(feedback, leads, _VARIANTS + 1)
        if leads.flip or _best_gain(leads) <= _LEAST * left:
            return leads.flip or leads.base
        leads.take(leads.fresh()[0])


def _neighbours(feedback: Feedback, current: Candidate, word: Span) -> Iterator[Candidate]:
    """Every variant of a word, and for one that has a cheap edit already, a second one or none."""
    edit = current.edit_at(word)
    if edit and not feedback.is_cheap(edit):
        return
    yield from (current.plus(variant) for variant in feedback.variants(word))
    if edit:
        yield current.minus(edit)
        yield from (current.plus(variant) for variant in feedback.variants(word, edit))


def _widen(feedback: Feedback, current: Trial) -> Steps[Trial]:
    """Go round the words with every variant, for as long as the margin keeps falling fast enough."""
    mark, asked = margin(current), feedback.queries
    while True:
        before = current
        for word in sorted(feedback.words, key=lambda word: not current.candidate.edit_at(word)):
            found = yield from feedback.measure(list(_neighbours(feedback, current.candidate, word)))
            current = min([current, *found], key=lambda trial: (not trial.verdict.flipped, margin(trial)))
            if margin(current) < _PROGRESS * mark:
                mark, asked = margin(current), feedback.queries
            if current.verdict.flipped or feedback.tires_of(feedback.queries - asked):
                return current
        if current is before:
            return current


def climb(feedback: Feedback, start: Trial) -> Steps[None]:
    reached = yield from descend(feedback, start)
    if not reached.verdict.flipped and not feedback.best:
        reached = yield from _widen(feedback, reached)
    if reached.verdict.flipped:
        yield from prune(feedback, reached)
