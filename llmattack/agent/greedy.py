"""The paper's search: take the words in order of importance, and keep the best candidate for each."""

from llmattack.agent.protocol import Steps, Target, Trial, try_until_flip
from llmattack.agent.recipe import Recipe


def greedy(target: Target, recipe: Recipe) -> Steps[None]:
    current = Trial(target.original, target.verdict)
    words = yield from recipe.ranking(target)
    target.upcoming.extend(word for word in words if recipe.substituter and recipe.replaceable(target, word))
    for word in words:
        if word in target.upcoming:
            target.upcoming.remove(word)
        substitutes = yield from recipe.substitutes(target, current.candidate, word)
        variants = recipe.lookalikes.sample(target, current.candidate, word) if recipe.lookalikes else []
        flip, missed = yield from try_until_flip(substitutes + variants)
        if flip:
            return
        best = min(missed, key=lambda trial: recipe.measure(trial.verdict), default=current)
        bar = current.verdict if recipe.must_improve else target.verdict
        if recipe.measure(best.verdict) < recipe.measure(bar):
            current = best
