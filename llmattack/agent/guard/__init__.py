"""The meaning guard: rules first, and then a score from several models."""

from collections.abc import Sequence

from llmattack.agent.guard import rules
from llmattack.agent.guard.rewrites import Question, Rewrite, has_right_article, rewrites_of
from llmattack.agent.protocol import Service, Setup, Steps, Target, ask
from llmattack.text import Candidate, Word

_BEST = 2  # of a word's substitutes. Those further down flip more rows, mostly by changing the meaning.


def guard(setup: Setup) -> Service:
    """Answers a Question with the places of the options that pass, the best first."""
    from llmattack.agent.guard.judge import Judge

    judge = Judge(setup.device, setup.precision)
    return Service(judge, judge.models)


def obeys_rules(rewrite: Rewrite) -> bool:
    words = {(old.word.lower(), new.word.lower()) for old, new in rewrite.swaps}
    if len({new for _, new in words}) < len(words):  # two words would become one
        return False
    return all(rules.obeys(old, new.word) and has_right_article(new) for old, new in rewrite.swaps)


def replaceable(target: Target, word: Word) -> bool:
    """Saves asking the LLM about a word whose substitutes the rules would all refuse."""
    return target.arm.guard_threshold is None or rules.is_open(target.original.context(word))


def keeping_meaning(target: Target, candidates: Sequence[Candidate]) -> Steps[list[Candidate]]:
    threshold = target.arm.guard_threshold
    if threshold is None:
        return list(candidates)
    rewritten = zip(candidates, map(rewrites_of, candidates), strict=True)
    lawful = [(candidate, own) for candidate, own in rewritten if all(map(obeys_rules, own))]
    places = (yield from ask(guard, Question([own for _, own in lawful], threshold, _BEST))) if lawful else []
    return [lawful[place][0] for place in places]
