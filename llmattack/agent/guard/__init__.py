"""The meaning guard: rules first, and then a score from several models."""

from collections.abc import Sequence

from llmattack.agent.guard import rules
from llmattack.agent.guard.rewrites import Rewrite, has_right_article, rewrites_of
from llmattack.agent.protocol import Ask, Service, Setup, Steps, Target
from llmattack.text import Candidate, Word


def guard(setup: Setup) -> Service:
    """Answers a rewrite and a threshold with whether it passes."""
    from llmattack.agent.guard.judge import Judge

    judge = Judge(setup.device)
    return Service(judge, judge.models)


def obeys_rules(rewrite: Rewrite) -> bool:
    return all(rules.obeys(old, new.word) and has_right_article(new) for old, new in rewrite.swaps)


def replaceable(target: Target, word: Word) -> bool:
    """Saves asking the LLM about a word whose substitutes the rules would all refuse."""
    return target.arm.guard_threshold is None or rules.is_open(target.original.context(word))


def keeping_meaning(target: Target, candidates: Sequence[Candidate]) -> Steps[list[Candidate]]:
    threshold = target.arm.guard_threshold
    if threshold is None:
        return list(candidates)
    rewrites = [rewrites_of(candidate) for candidate in candidates]
    passed: dict[Rewrite, bool] = target.memory.setdefault(guard, {})
    lawful = [each for each in rewrites if all(map(obeys_rules, each))]
    if new := list(dict.fromkeys(rewrite for each in lawful for rewrite in each if rewrite not in passed)):
        passed.update(zip(new, (yield Ask(guard, [(rewrite, threshold) for rewrite in new])), strict=True))
    return [
        candidate for candidate, each in zip(candidates, rewrites, strict=True) if all(map(passed.get, each))
    ]
