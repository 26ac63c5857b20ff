"""The stage for a family that rewords passages: offer, score, judge, tell the LLM, and ask again."""

from llmattack.agent.adaptive.climb import climb_from
from llmattack.agent.adaptive.history import FLIPPED, History, margin
from llmattack.agent.adaptive.leads import important_places, weigh_words
from llmattack.agent.adaptive.offers import Offers
from llmattack.agent.adaptive.phrases import join_phrases
from llmattack.agent.checks import unrefused
from llmattack.agent.families import Family
from llmattack.agent.protocol import Steps, Trial
from llmattack.text import Span


def _talk_about(
    history: History, family: Family, base: Trial, place: Span, rounds: int
) -> Steps[list[Trial]]:
    """Go through the rounds for one passage, until the judge accepts a flip. Return all their trials."""
    attempt, own = history.attempt, history.offers.only([family])
    found = yield from join_phrases(history, family, base, place)
    if history.has_flip(own):
        return found
    for number in range(rounds):
        # The LLM is asked only once, though a later stage may come back to this round.
        if (key := (family, place, number)) not in attempt.memory:
            if attempt.usage["llm_calls"] + attempt.usage["judge_calls"] >= history.tuning.most_calls:
                break
            if number == family.blind_rounds:
                yield from weigh_words(history, place, family.probes)
            attempt.memory[key] = yield from history.recipe.candidates(
                attempt, [family], base.candidate, place
            )
        found += yield from history.measure(attempt.memory[key])
        yield from history.vet()
        if history.has_flip(own):
            break
    return found


def converse(family: Family, history: History, offers: Offers, rounds: int | None = None) -> Steps[str]:
    """Reword the passages that matter most. Each one's nearest miss stays while the next is reworded."""
    attempt, base = history.attempt, history.original
    places = yield from important_places(history, family, 1 if rounds else family.most_places)
    for place in places:
        found = yield from _talk_about(history, family, base, place, rounds or family.rounds)
        if history.has_flip(offers):
            return FLIPPED
        if place is not places[-1] or (offers.cheap and not rounds):
            misses = (trial for trial in found if trial.candidate.edits not in attempt.refused)
            # On a tie the edits pile up, because labels alone show no progress.
            nearest = min([*misses, base], key=margin)
            if (yield from unrefused(history.recipe.final_checks, attempt, [nearest.candidate])):
                base = nearest
    if base.candidate.edits and offers.cheap and history.has_scores and not rounds:
        # Cheap edits mostly erase a signal, and other words can add one, so some rows need both.
        yield from climb_from(history, offers, base)
    return "no rewording both flipped the victim and kept the meaning"
