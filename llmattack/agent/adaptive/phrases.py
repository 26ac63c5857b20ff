"""Making a new rewording out of the soundest phrases of those that have failed.

A small model's rewording mostly has sound phrases beside one that drops a detail or a number. Each phrase
is tried alone in the original, and those that do the most for the least doubt are added up.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

from llmattack.agent.adaptive.history import History, margin
from llmattack.agent.adaptive.offers import Offers
from llmattack.agent.guard.phrases import Soundest, are_apart, chances_of, is_denial, phrases_of
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Candidate, Span

_TRIES = 2  # After so many joined flips that were refused, the phrases are not worth more calls.
_MOST_JOINED = 5  # More phrases than this are seldom all sound.
_RIVALS, _CONTENDERS = 4, 24  # So many phrases are weighed for one place, and in all.


def _touch(one: Candidate, other: Candidate) -> bool:
    (first, *_), (second, *_) = one.edits, other.edits
    between = slice(min(one.edits[-1].end, other.edits[-1].end), max(first.start, second.start))
    return first.field == second.field and not are_apart(one.source(first.field)[between])


def _spread(phrases: Iterable[Candidate], rivals: int = 1) -> Iterator[Candidate]:
    """The phrases in their order, but for those that touch so many earlier ones."""
    taken: list[Candidate] = []
    for phrase in phrases:
        if sum(_touch(phrase, other) for other in taken) < rivals:
            taken.append(phrase)
            yield phrase


def _joined(base: Trial, phrases: Iterable[Candidate]) -> Candidate:
    return base.candidate.plus(*(edit for phrase in phrases for edit in phrase.edits))


def _gains(history: History, base: Trial, place: Span) -> Steps[dict[Candidate, float]]:
    """The helpful phrases, the best first, with how far each lowers the margin. Labels show all alike."""
    attempt, noise = history.attempt, history.tuning.noise
    offered = (phrase for each in attempt.suggestions for phrase in phrases_of(each.candidate))
    # A denial flips the victim by itself or not at all, and several in one text read badly.
    own = (each for each in offered if all(map(place.holds, each.edits)) and not is_denial(each))
    alone = {_joined(base, [each]): each for each in own}
    found = yield from history.measure((yield from history.recipe.allowed(attempt, list(alone))))
    gains = {alone[trial.candidate]: margin(base) - margin(trial) for trial in sorted(found, key=margin)}
    if not history.has_scores:
        return dict.fromkeys(gains, noise)
    return {phrase: gain for phrase, gain in gains.items() if gain > noise}


def join_phrases(history: History, offers: Offers, base: Trial, place: Span) -> Steps[list[Trial]]:
    """Add helpful phrases to `base` until a flip is accepted. Return the sound texts on the way."""
    attempt, recipe, gains = history.attempt, history.recipe, (yield from _gains(history, base, place))
    is_whole = [place.text] == [text.strip() for text in attempt.original.original]
    best = sum(gains[each] for each in islice(_spread(gains), _MOST_JOINED))
    if is_whole and history.has_scores and best < margin(base):
        return []  # Even the strongest would not do, so none is worth rating.
    contenders = list(_spread(gains, _RIVALS))[:_CONTENDERS]
    check = next((each for each in recipe.final_checks if isinstance(each, Soundest)), None)
    chance = (yield from chances_of(attempt, contenders)) if check else dict.fromkeys(contenders, 0.5)
    is_enough = check.is_enough if check else bool
    sound: list[Trial] = []
    for _ in range(_TRIES):
        current, taken = base, list[Candidate]()
        while not current.verdict.flipped:
            fitting = (
                each
                for each in chance
                if is_enough([chance[one] for one in (*taken, each)])
                and not any(_touch(each, other) for other in taken)
                and _joined(current, [each]).edits not in attempt.refused
            )
            worth = {
                one: min(gains[one], margin(current)) / (1e-3 - math.log(chance[one])) for one in fitting
            }
            if not worth:
                return sound
            taken.append(max(worth, key=worth.__getitem__))
            if not (allowed := (yield from recipe.allowed(attempt, [_joined(base, taken)]))):
                del chance[taken.pop()]
                continue
            current = yield from history.measure_one(allowed[0])
            sound += [current] * (not current.verdict.flipped)
        yield from history.vet()
        if history.has_flip(offers):
            break
        del chance[min(taken, key=chance.__getitem__)]
    return sound
