"""The stage for a family that rewords passages: offer, score, judge, tell the LLM, and ask again."""

from llmattack.agent.adaptive.climb import climb_from
from llmattack.agent.adaptive.history import FLIPPED, History, margin
from llmattack.agent.adaptive.leads import important_places, weigh_words
from llmattack.agent.adaptive.offers import Offers
from llmattack.agent.adaptive.steering import steer
from llmattack.agent.checks import unrefused
from llmattack.agent.families import Family
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Span


def _talk_about(
    history: History, family: Family, base: Trial, place: Span, rounds: int
) -> Steps[list[Trial]]:
    """Go through the rounds for one passage, until the judge accepts a flip. Return all their trials."""
    own, found = history.offers.only([family]), list[Trial]()
    for number in range(rounds):
        if number == family.blind_rounds and history.may_call():
            yield from weigh_words(history, place, family.probes)
        found += yield from history.ask_once(family, base, place, number)
        yield from history.vet()
        if history.has_flip(own):
            break
    return found


def _one_by_one(
    family: Family, history: History, offers: Offers, places: list[Span], rounds: int, builds_on: bool
) -> Steps[Trial]:
    """Each passage's nearest miss stays while the next is reworded. So does the last, for `builds_on`."""
    attempt, base = history.attempt, history.original
    for place in places:
        found = yield from _talk_about(history, family, base, place, rounds)
        if history.has_flip(offers):
            break
        if place is not places[-1] or builds_on:
            misses = (trial for trial in found if trial.candidate.edits not in attempt.refused)
            # On a tie the edits pile up, because labels alone show no progress.
            nearest = min([*misses, base], key=margin)
            if (yield from unrefused(history.recipe.final_checks, attempt, [nearest.candidate])):
                base = nearest
    return base


def converse(family: Family, history: History, offers: Offers, rounds: int | None = None) -> Steps[str]:
    """Reword the passages that matter most. With `rounds`, this is a brief try at the first of them."""
    places = yield from important_places(history, family, 1 if rounds else family.most_places)
    if family.is_steered and places:
        base = yield from steer(family, history, offers, places, rounds or family.rounds)
    else:
        builds_on = bool(offers.cheap and not rounds)
        base = yield from _one_by_one(family, history, offers, places, rounds or family.rounds, builds_on)
    if history.has_flip(offers):
        return FLIPPED
    if base.candidate.edits and offers.cheap and history.has_scores and not rounds:
        # Cheap edits mostly erase a signal, and other words can add one, so some rows need both.
        yield from climb_from(history, offers, base)
    return "no rewording both flipped the victim and kept the meaning"
