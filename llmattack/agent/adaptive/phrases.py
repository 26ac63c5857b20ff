"""Rewording a passage from the phrase book, which needs no LLM.

Each phrase is tried alone, and those that do the most for the least doubt are added up.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import regex

from llmattack.agent.adaptive.history import History, margin
from llmattack.agent.families import Family
from llmattack.agent.guard.soundness import chance_of, chance_of_all, flows, read_in_place
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Candidate, Edit, Span, in_turn

_TRIES = 3  # After so many sets of phrases, the next is no likelier to pass.
_MOST_JOINED = 8


def _touch(original: Candidate, one: Edit, other: Edit) -> bool:
    """Whether no word or sign stands between them. The book relies on the words beside a phrase."""
    between = original.source(one.field)[min(one.end, other.end) : max(one.start, other.start)]
    return one.field == other.field and not regex.search(r"[\w,.;:!?]", between)


def _spread(original: Candidate, edits: Iterable[Edit]) -> Iterator[Edit]:
    """The edits in their order, but for those that touch an earlier one."""
    taken: list[Edit] = []
    for edit in edits:
        if not any(_touch(original, edit, other) for other in taken):
            taken.append(edit)
            yield edit


def _gains(history: History, base: Trial, stock: dict[Edit, bool]) -> Steps[dict[Edit, float]]:
    """The helpful edits, the best first, with how far each lowers the margin. Labels show all alike."""
    attempt, noise = history.attempt, history.tuning.noise
    places = (list(alike) for _, alike in groupby(sorted(stock), key=lambda edit: edit[:3]))
    alone = {base.candidate.plus(edit): edit for edit in sorted(in_turn(places), key=lambda e: not stock[e])}
    allowed = yield from history.recipe.allowed(attempt, list(alone))
    # A small budget is shared with the LLM.
    found = yield from history.measure(allowed[: int(min(attempt.queries_left() / 2, len(allowed)))])
    gains = {alone[trial.candidate]: margin(base) - margin(trial) for trial in sorted(found, key=margin)}
    if not history.has_scores:
        return dict.fromkeys(gains, noise)
    return {edit: gain for edit, gain in gains.items() if gain > noise}


def _add_up(history: History, base: Trial, gains: dict[Edit, float]) -> Steps[list[Trial]]:
    """Add one edit after another until the victim flips or the doubt is too great. Return each step."""
    attempt, recipe, steps = history.attempt, history.recipe, [base]
    threshold, left = recipe.options.guard_threshold, dict(gains)
    while not (current := steps[-1]).verdict.flipped and len(steps) <= _MOST_JOINED:
        least = (threshold or 0) / chance_of_all(attempt, current.candidate)
        worth = {
            edit: min(gain, margin(current)) / (1e-3 - math.log(chance))
            for edit, gain in left.items()
            if (chance := chance_of(attempt, edit)) >= least
            and not any(_touch(attempt.original, edit, other) for other in current.candidate.edits)
            and current.candidate.plus(edit).edits not in attempt.refused
        }
        if not worth:
            break
        best = max(worth, key=worth.__getitem__)
        if threshold is not None and best not in flows(attempt):
            yield from read_in_place(attempt, [best])  # It may now be worth less than another.
            continue
        del left[best]
        allowed = yield from recipe.allowed(attempt, [current.candidate.plus(best)])
        found = yield from history.measure(allowed)
        steps += (one for one in found if not history.has_scores or margin(one) < margin(current))
    return steps[1:]


def join_phrases(history: History, family: Family, base: Trial, place: Span) -> Steps[list[Trial]]:
    """Add the book's phrases to `base` until a flip is accepted. Return the sound texts on the way."""
    attempt, stock = history.attempt, family.stock(history.attempt, place)
    if not stock:
        return []
    attempt.stock.update(stock)
    gains = yield from _gains(history, base, stock)
    is_whole = [place.text] == [text.strip() for text in attempt.original.original]
    best = sum(gains[each] for each in islice(_spread(attempt.original, gains), _MOST_JOINED))
    # A neural victim may move further for several edits than for the sum of each alone.
    if is_whole and history.has_scores and 2 * best < margin(base):
        return []
    sound: list[Trial] = []
    for _ in range(_TRIES):
        steps = yield from _add_up(history, base, gains)
        sound += (each for each in steps if not each.verdict.flipped)
        yield from history.vet()
        if history.has_flip(history.offers.only([family])) or not steps:
            break
        taken = (edit for edit in steps[-1].candidate.edits if edit in gains)
        del gains[min(taken, key=lambda edit: chance_of(attempt, edit))]
    return sound
