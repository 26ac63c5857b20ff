"""The adaptive search: rank with real edits, try substitutes, then look-alikes, and prune what flips."""

from llmattack.agent.adaptive.climb import climb
from llmattack.agent.adaptive.feedback import Feedback
from llmattack.agent.adaptive.leads import important_words
from llmattack.agent.adaptive.pruning import prune
from llmattack.agent.adaptive.scatter import lookalikes_work, perturb_and_restore
from llmattack.agent.adaptive.substitution import substitute
from llmattack.agent.protocol import Steps, Target
from llmattack.agent.recipe import Recipe

_FIRST_WORDS = 6  # whose substitutes are tried before any look-alike counts
_MOST_WORDS = 30


def adaptive(target: Target, recipe: Recipe) -> Steps[None]:
    feedback = Feedback(target, recipe)
    if not (yield from lookalikes_work(feedback)):
        feedback.give_up_lookalikes()
    if recipe.substituter:
        words = yield from important_words(feedback, _FIRST_WORDS if feedback.has_lookalikes else _MOST_WORDS)
        nearest = yield from substitute(feedback, words)
        if nearest.verdict.flipped or not feedback.has_lookalikes:
            return
    if feedback.has_lookalikes:
        if feedback.has_scores:
            yield from climb(feedback, feedback.original)
        if not feedback.best:
            yield from perturb_and_restore(feedback)
    if recipe.substituter and not feedback.best:
        # Look-alikes mostly erase a signal, and substitutes can add one. Some rows need both.
        nearest = yield from substitute(feedback, (yield from important_words(feedback, _MOST_WORDS)))
        if not feedback.best and nearest.candidate.edits and feedback.has_scores:
            yield from climb(feedback, nearest)
    if feedback.best:
        yield from prune(feedback, feedback.best)
