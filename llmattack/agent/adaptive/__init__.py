"""The adaptive search: try the families in their order, and make what flips cheaper."""

from itertools import groupby

from llmattack.agent.adaptive.climb import climb
from llmattack.agent.adaptive.feedback import Feedback
from llmattack.agent.adaptive.pruning import ONE_BY_ONE, restore
from llmattack.agent.adaptive.scatter import moves_the_victim, perturb_and_restore
from llmattack.agent.adaptive.substitution import substitute
from llmattack.agent.families import Family
from llmattack.agent.protocol import Attempt, GaveUpError, OutOfBudgetError, Steps
from llmattack.agent.recipe import Recipe, Search

_FIRST_PLACES = 3  # each costs a model's call, even on the rows that a later family flips
_MOST_PLACES = 30  # all the words that matter in a sentence, and a bound on the calls for an article


def _prune(feedback: Feedback) -> Steps[None]:
    """Look for a cheaper flip than the best. Feedback keeps whichever is cheapest."""
    if feedback.best:
        flip = yield from restore(feedback, feedback.best)
        if feedback.has_scores and any(map(feedback.is_cheap, flip.candidate.edits)):
            yield from climb(feedback, flip)


def _in_order(feedback: Feedback, families: list[Family]) -> Steps[None]:
    # Each rank gets a short try of its own, before a flip that needs a later one counts. The last needs
    # none, unless all are costly. Those are never joined: small shifts of meaning would add up.
    ranks = [list(alike) for _, alike in groupby(families, feedback.recipe.rank)]
    for rank in ranks if ranks[1:] and not feedback.cheap else ranks[:-1]:
        if not (family := rank[0]).cheap:
            yield from substitute(feedback, family, _FIRST_PLACES, briefly=True)
        else:
            with feedback.using(rank):
                if feedback.has_scores:
                    yield from climb(feedback, feedback.original, briefly=True)
                else:
                    yield from perturb_and_restore(feedback, briefly=True)
        if feedback.needs_none_after(family):
            return
    # Then all the cheap ones together.
    if feedback.cheap and feedback.has_scores:
        yield from climb(feedback, feedback.original)
        if feedback.best and len(feedback.best.candidate.edits) <= ONE_BY_ONE:
            if feedback.attempt.thorough:  # the climb has seldom left an edit that isn't needed
                yield from restore(feedback, feedback.best)
            return
    if feedback.cheap and not feedback.best:
        if feedback.has_scores and not feedback.thorough:  # it hardly ever helps a climb
            feedback.gave_up = True
        else:
            yield from perturb_and_restore(feedback)
    # Cheap edits mostly erase a signal, and the others can add one. Some rows need both.
    for family in families:
        if not (family.cheap or feedback.best):
            nearest = yield from substitute(feedback, family, _MOST_PLACES)
            if not feedback.best and nearest.candidate.edits and feedback.cheap and feedback.has_scores:
                yield from climb(feedback, nearest)
    yield from _prune(feedback)


def _adaptive(attempt: Attempt, recipe: Recipe) -> Steps[None]:
    feedback, families = Feedback(attempt, recipe), []
    try:
        for family in recipe.families:
            if not family.cheap or (yield from moves_the_victim(feedback, family)):
                families.append(family)
        feedback.cheap = [family for family in families if family.cheap]
        # Only the cheapest flip is confirmed. If it doesn't hold, the search goes on from what it knows.
        yield from _in_order(feedback, families)
        if feedback.reconsiders():
            yield from _in_order(feedback, families)
        while feedback.best:
            if (yield from feedback.confirm()):
                return
            yield from _in_order(feedback, families)
        if feedback.gave_up:
            raise GaveUpError
    except OutOfBudgetError:
        while feedback.best and not (yield from feedback.confirm()):
            pass
        raise


ADAPTIVE = Search("adaptive", _adaptive, budget=1000, rough=True)
