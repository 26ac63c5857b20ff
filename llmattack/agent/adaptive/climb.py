"""Lowering the margin one look-alike at a time, and widening the choice when that stalls."""

from collections.abc import Iterator

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.leads import Leads
from llmattack.agent.adaptive.pruning import prune
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import HOMOGLYPH, Candidate, Word

_REFRESHED = 4  # words that are measured again after each edit
_REFINED = 2  # the best of them get more variants
_VARIANTS = 4
_DESCENTS = 2
_STALE = 0.3  # the order is stale when gains shrink, and the best is below this share of the margin
_RERANKED = 24
_WIDER = 3
_LEAST = 0.002  # a gain below this share of the margin is none
_PROGRESS = 0.8


def _refine(feedback: Feedback, leads: Leads, words: int, variants: int) -> Steps[None]:
    for lead in leads.fresh()[:words]:
        options = feedback.variants(lead.words[0])[:variants]
        yield from leads.try_edits(lead, [[edit] for edit in options if edit not in lead.tried])


def _best_gain(leads: Leads) -> float:
    return max([0, *(lead.gain for lead in leads.fresh())])


def _greedy(feedback: Feedback, start: Trial) -> Steps[Trial]:
    leads = Leads(feedback, lambda word: next(iter(feedback.variants(word)), None), start, stop=True)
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


def _neighbours(feedback: Feedback, current: Candidate, word: Word) -> Iterator[Candidate]:
    """Every variant of a word, and for one that has a look-alike already, a second one or none."""
    edit = current.edit_at(word)
    if edit and edit.kind != HOMOGLYPH:
        return
    yield from (current.plus(variant) for variant in feedback.variants(word))
    if edit:
        yield current.minus(edit)
        yield from (current.plus(variant) for variant in feedback.variants(word, edit.new))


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
    reached = yield from _greedy(feedback, start)
    if not reached.verdict.flipped and not feedback.best:
        reached = yield from _widen(feedback, reached)
    if reached.verdict.flipped:
        yield from prune(feedback, reached)
