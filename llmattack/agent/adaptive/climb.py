"""Lowering the margin one cheap edit at a time, and widening the choice when that stalls."""

from collections.abc import Iterator

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.leads import Leads
from llmattack.agent.adaptive.pruning import prune
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Candidate, Span

# Each step spends about a dozen queries on the leads that are likeliest to stay the best.
_REFRESHED = 4  # words that are measured again after each edit
_REFINED = 2  # the best of them get more variants
_VARIANTS = 4  # enough to break a word into pieces in several ways, and to make it unknown
_DESCENTS = 2  # into a long text's spans
_STALE = 0.3  # when gains shrink, and the best is below this share of the margin, the order is stale
_RERANKED = 24  # then: about all the words of a sentence
_WIDER = 3  # and this many get more variants
_LEAST = 0.002  # a gain below this share of the margin would take hundreds of edits to flip the row
_PROGRESS = 0.8  # the margin has to fall to this share within the search's patience


def _refine(feedback: Feedback, leads: Leads, words: int, variants: int) -> Steps[None]:
    for lead in leads.fresh()[:words]:
        options = feedback.variants(lead.words[0])[:variants]
        yield from leads.try_edits(lead, [[edit] for edit in options if edit not in lead.tried])


def _best_gain(leads: Leads) -> float:
    return max([0, *(lead.gain for lead in leads.fresh())])


def descend(feedback: Feedback, start: Trial) -> Steps[Trial]:
    """Keep taking the best edit, until the text flips or nothing gains."""
    leads = Leads(feedback, feedback.first_variants(), start, stop=True)
    yield from leads.open()
    last_gain = 0.0
    while True:
        yield from leads.refresh(_REFRESHED)
        for _ in range(_DESCENTS):
            yield from leads.descend(above=_best_gain(leads))
        yield from _refine(feedback, leads, _REFINED, _VARIANTS)
        gain, left = _best_gain(leads), margin(leads.base)
        if (gain < _STALE * left and gain <= last_gain) or gain < _LEAST * left:
            yield from leads.refresh(_RERANKED)
            yield from leads.open()
            yield from leads.descend(above=0)
            yield from _refine(feedback, leads, _WIDER, _VARIANTS)
        last_gain = _best_gain(leads)
        if leads.flip or last_gain <= _LEAST * left:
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
    patience = feedback.patience
    mark, asked = margin(current), feedback.queries
    while True:
        before = current
        for word in sorted(feedback.words, key=lambda word: not current.candidate.edit_at(word)):
            found = yield from feedback.measure(list(_neighbours(feedback, current.candidate, word)))
            current = min([current, *found], key=lambda trial: (not trial.verdict.flipped, margin(trial)))
            if margin(current) < _PROGRESS * mark:
                mark, asked = margin(current), feedback.queries
            if current.verdict.flipped or feedback.queries - asked > patience:
                return current
        if current is before:
            return current


def climb(feedback: Feedback, start: Trial) -> Steps[None]:
    reached = yield from descend(feedback, start)
    if not reached.verdict.flipped and not feedback.best:
        reached = yield from _widen(feedback, reached)
    if reached.verdict.flipped:
        yield from prune(feedback, reached)
