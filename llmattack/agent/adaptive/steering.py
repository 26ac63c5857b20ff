"""The stage for a family whose writing is steered: weigh words, reword each passage, and keep the best.

Each round weighs the words that the LLM considered in the last one, so that the next is steered better. A
passage's best sound rewording stays while the others are reworded, and their gains add up.
"""

from statistics import median

from llmattack.agent.adaptive.history import History, margin
from llmattack.agent.adaptive.offers import Offers
from llmattack.agent.checks import unrefused
from llmattack.agent.families import Family
from llmattack.agent.protocol import Attempt, Steps, Trial
from llmattack.text import PROBE, Candidate, Span, in_turn
from llmattack.text.lexicon import is_foreign

# These are weighed before the first round, since a paraphrase can bring them in almost anywhere.
_COMMON = """the an that this it is are was be been has have will can would of in on at to from by with for
    about as and or so if but when which who there we our you your me my us they their not no never hardly far
    without all any some more just only up out get do""".split()  # noqa: SIM905
_SET_ASIDE = 3  # So many of the most telling words are out of the text while other words are weighed.
_PROBING_SHARE = 3  # A round's probes take at most one in so many of the queries that are left.
_NEAR, _VERY_NEAR = 1.5, 1.0  # A miss with a larger margin is seldom turned into a flip by more paraphrases.
_SLIGHT = 0.1  # A passage whose words hold a smaller share of the margin is mostly small print.


def _affordable(history: History, family: Family) -> int:
    return int(min(family.probes, history.attempt.queries_left() / _PROBING_SHARE))


def _spans_by_word(history: History, places: list[Span]) -> dict[str, list[Span]]:
    found: dict[str, list[Span]] = {}
    for word in sorted(history.offers.words):
        if word.text[0].isalpha() and any(place.holds(word) for place in places):
            found.setdefault(word.text.lower(), []).append(word)
    return found


def _weigh_own(history: History, family: Family, own: dict[str, list[Span]]) -> Steps[None]:
    """A word that helps the victim lowers the margin when it is taken out, so its gain is negative."""
    attempt = history.attempt
    words = sorted(own, key=len, reverse=True)[: _affordable(history, family)]
    found = yield from history.measure([attempt.original.without(own[word]) for word in words])
    attempt.gains.update(zip(words, (margin(each) - attempt.verdict.margin for each in found), strict=True))


def _weigh_others(
    history: History, family: Family, own: dict[str, list[Span]], words: list[str]
) -> Steps[None]:
    """Put each word in the place of the most telling one. Its gain is how much better it does than most."""
    attempt, gains = history.attempt, history.attempt.gains
    telling = sorted((word for word in own if word in gains), key=gains.__getitem__)[:_SET_ASIDE]
    words = [word for word in dict.fromkeys(words) if word[1:] and word not in own and word not in gains]
    if telling and (words := words[: _affordable(history, family)]):
        rest = attempt.original.without(span for word in telling for span in own[word])
        found = yield from history.measure([rest.plus(own[telling[0]][0].becomes(w, PROBE)) for w in words])
        margins: dict[str, float] = attempt.memory.setdefault(_weigh_others, {})
        margins.update(zip(words, map(margin, found), strict=True))
        usual = median(margins.values())
        gains.update({word: usual - each for word, each in margins.items() if word not in own})


def _best_sound(history: History, base: Trial, found: list[Trial]) -> Steps[Trial]:
    """The nearest miss that the checks pass. On a tie the edits pile up, as labels show no progress."""
    attempt = history.attempt
    for trial in sorted(found, key=margin):
        is_better = margin(trial) < margin(base) - history.tuning.noise or not history.has_scores
        is_open = is_better and trial.candidate.edits not in attempt.refused
        if is_open and (yield from unrefused(history.recipe.quick_checks, attempt, [trial.candidate])):
            return trial
    return base


def _try_with_less(history: History, flip: Candidate, places: list[Span]) -> Steps[None]:
    """Give each passage its own words back if the flip does without its rewording. The history keeps it."""
    for place in reversed(places):
        smaller = flip.minus(*filter(place.holds, flip.edits))
        if (yield from history.measure_one(smaller)).verdict.flipped:
            flip = smaller


def _worth_rewording(attempt: Attempt, places: list[Span], own: dict[str, list[Span]]) -> list[Span]:
    def held_by(place: Span) -> float:
        inside = (word for word, spans in own.items() if any(map(place.holds, spans)))
        return -sum(min(attempt.gains.get(word, 0), 0) for word in inside)

    return [place for place in places if held_by(place) > _SLIGHT * attempt.verdict.margin] or places


def _goes_on(number: int, original: float, nearest: float, nearest_sound: float) -> bool:
    """Every row has two rounds. Two more follow if any reply got halfway, and all if a sound one is near."""
    return number < 2 or (number < 4 and nearest <= max(original / 2, _NEAR)) or nearest_sound <= _VERY_NEAR


def steer(family: Family, history: History, offers: Offers, places: list[Span], rounds: int) -> Steps[Trial]:
    """Go through the rounds until the judge accepts a flip. Return the nearest sound miss."""
    attempt, base, own = history.attempt, history.original, _spans_by_word(history, places)
    nearest = margin(base)
    if history.has_scores:
        yield from _weigh_own(history, family, own)
        places = _worth_rewording(attempt, places, own)
    for number in range(rounds):
        if history.has_scores and history.may_call():
            if not _goes_on(number, attempt.verdict.margin, nearest, margin(base)):
                break
            common = [] if number or is_foreign(places[0].text) else _COMMON
            yield from _weigh_others(history, family, own, [*common, *in_turn(attempt.considered[::-1])])
        for at, place in enumerate(places):
            attempt.upcoming[:] = places[at + 1 :]
            found = yield from history.ask_once(family, base, place, number)
            attempt.upcoming.clear()
            for flip in (trial.candidate for trial in found if trial.verdict.flipped):
                yield from _try_with_less(history, flip, places)
            yield from history.vet()
            if history.has_flip(offers.only([family])):
                return base
            nearest = min([nearest, *map(margin, found)])
            base = yield from _best_sound(history, base, found)
    return base
