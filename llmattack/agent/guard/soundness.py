"""The checks on a small model's `rewrite`, which that model judges too kindly.

A paraphrase and its original have to entail each other. The phrase book's edits each have a chance of fitting
their sentence, and the chances of one text are multiplied. That product has to reach the guard's threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.guard import guard_models
from llmattack.agent.guard.passages import NOT_ENTAILED, Passages, changed_passages, entailment_faults
from llmattack.agent.protocol import Ask, Attempt, Service, Setup, Steps
from llmattack.prompts.roles import Pair
from llmattack.text import REWRITE, Candidate, Edit
from llmattack.text.lexicon import is_foreign

STRICT_ENTAILMENT = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"

# The log-odds that a large general-purpose LLM passes an edit of the book, fitted to 1,583 of its verdicts.
_SURE, _DOUBTFUL, _FLOW_SLOPE = 2.95, 1.2, 0.16
_WORDS_AROUND = 10
_BEST = 3


def strict_entailment(setup: Setup) -> Service:
    """Answers a Pair with the chance that its texts entail each other, by a larger model than the guard's."""
    from llmattack.agent.guard.entailment import Entailment

    model = Entailment(STRICT_ENTAILMENT, setup.device, setup.precision)
    return Service("guard", model, {"strict entailment": model.provenance})


def least_entailed(threshold: float) -> float:
    """That model is too sure of itself, so its bar is near 1. At the default threshold, it is 0.995."""
    return 1 - (1 - threshold) / 60


def chance_of(attempt: Attempt, edit: Edit) -> float:
    """How likely an edit of the book is to fit. Until `read_in_place` has seen it, only its grade counts."""
    odds = (_SURE if attempt.stock[edit] else _DOUBTFUL) + _FLOW_SLOPE * flows(attempt).get(edit, 0)
    return 1 / (1 + math.exp(-max(odds, -50)))


def chance_of_all(attempt: Attempt, candidate: Candidate) -> float:
    """How likely it is that all of a candidate's edits from the book fit."""
    return math.prod(chance_of(attempt, edit) for edit in candidate.edits if edit in attempt.stock)


def flows(attempt: Attempt) -> dict[Edit, float]:
    """For each edit that has been read, how much likelier it makes the words after it, as a logarithm.

    A wrong sense or broken grammar shows there. How rare the new phrase is says nothing of whether it fits.
    """
    known: dict[Edit, float] = attempt.memory.setdefault(flows, {})
    return known


def read_in_place(attempt: Attempt, edits: Sequence[Edit]) -> Steps[None]:
    new, asked = [edit for edit in dict.fromkeys(edits) if edit not in flows(attempt)], []
    for edit in new:
        source = attempt.original.source(edit.field)
        before = " ".join(source[max(edit.start - 150, 0) : edit.start].split(" ")[-_WORDS_AROUND - 1 :])
        after = " ".join(source[edit.end : edit.end + 150].split(" ")[: _WORDS_AROUND + 1])
        asked += [
            Passages(before + edit.old + end, before + edit.new + end, "fluency") for end in (after, "")
        ]
    figures = (yield Ask(guard_models, asked)) if asked else []
    for edit, whole, opening in zip(new, figures[::2], figures[1::2], strict=True):
        flows(attempt)[edit] = whole - opening


def _written(attempt: Attempt, candidate: Candidate) -> tuple[Edit, ...]:
    """Its rewordings that are not from the book."""
    return tuple(edit for edit in candidate.edits if edit.kind == REWRITE and edit not in attempt.stock)


def _is_whole(attempt: Attempt, candidate: Candidate) -> bool:
    """Whether it has a paraphrase just as the model wrote it."""
    written = _written(attempt, candidate)
    return bool(written) and any(_written(attempt, one.candidate) == written for one in attempt.suggestions)


def _paraphrased(attempt: Attempt, candidate: Candidate) -> list[Pair]:
    """The passages for the entailment models, which know English alone."""
    pairs = changed_passages(candidate) if _is_whole(attempt, candidate) else []
    return [pair for pair in pairs if not is_foreign(pair.original)]


@dataclass(frozen=True)
class Entailed(Check):
    """Refuses a paraphrase that leaves much out, and one unless it and its original entail each other."""

    threshold: float
    services = (guard_models,)

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        own = [_paraphrased(attempt, each) for each in candidates]
        pairs = list(dict.fromkeys(pair for some in own for pair in some))
        faults = yield from entailment_faults(pairs, self.threshold, fluency=False)
        return [Ruling(refusal=next((faults[pair] for pair in some if pair in faults), None)) for some in own]


@dataclass(frozen=True)
class Soundest(Check):
    """Lets through the few flips that are likeliest to be sound, with the likeliest first."""

    threshold: float
    services, ranks = (guard_models, strict_entailment), True

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        entailed: dict[Pair, float] = attempt.memory.setdefault(strict_entailment, {})
        pairs = {each: _paraphrased(attempt, each) for each in candidates}
        if new := list(dict.fromkeys(one for some in pairs.values() for one in some if one not in entailed)):
            entailed.update(zip(new, (yield Ask(strict_entailment, new)), strict=True))
        stock = {each: [edit for edit in each.edits if edit in attempt.stock] for each in candidates}
        yield from read_in_place(attempt, [edit for some in stock.values() for edit in some])
        rulings: dict[Candidate, Ruling] = {}
        for each in candidates:
            entailment = min(map(entailed.__getitem__, pairs[each]), default=1)
            chance, written = chance_of_all(attempt, each), _written(attempt, each)
            if written and not _is_whole(attempt, each):
                rulings[each] = Ruling(refusal="a part of a paraphrase seldom reads as well as the whole")
            elif entailment < least_entailed(self.threshold):
                rulings[each] = Ruling(refusal=NOT_ENTAILED)
            elif chance < self.threshold:
                rulings[each] = Ruling(refusal="its phrases may not all fit")
            elif stock[each] or written:
                rulings[each] = Ruling(order=-entailment * chance)
        passing = sorted((one for one in rulings if not rulings[one].refusal), key=lambda c: rulings[c].order)
        rulings |= dict.fromkeys(passing[_BEST:], Ruling(refusal="others are likelier to be sound"))
        return [rulings.get(each, Ruling()) for each in candidates]
