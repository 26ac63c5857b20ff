"""`meaning_kept`: the guard, for any pairs of texts."""

import random
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

from llmattack.agent.checks import unrefused
from llmattack.agent.families import Options
from llmattack.agent.guard import WordRules, guard_models
from llmattack.agent.guard.judging import Judged
from llmattack.agent.guard.passages import KeptFacts
from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.guard.swaps import Changed, as_candidate, changed_sentences
from llmattack.agent.protocol import Attempt, Service, Setup, Verdict
from llmattack.agent.recipes import resolve
from llmattack.defences.normaliser import normalise
from llmattack.engine.scheduler import Answerer, Task, interleave
from llmattack.prompts.roles import JUDGEMENTS
from llmattack.runner.judges import entailment_judge
from llmattack.runner.llms import choose_precision
from llmattack.settings import DeviceSettings
from llmattack.support.errors import InputError
from llmattack.text import FIELDS, SYNONYM, Candidate, Span
from llmattack.text.differences import differences


@cache
def _guard(device: str) -> Service:
    return guard_models(Setup(device, choose_precision(DeviceSettings(device=device)), {}))


def lawful_sentences(original: str, modified: str) -> list[Changed] | None:
    """The changed sentences as a person reads them, or None if the rules refuse the change."""
    candidate = as_candidate(normalise(original), normalise(modified))
    return changed_sentences(candidate) if candidate and not WordRules().rule(candidate).refusal else None


def _checked(pair: Any) -> tuple[str, str]:
    if not (
        isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(text, str) for text in pair)
    ):
        raise InputError(f"meaning_kept takes a list of (original, modified) texts, not {repr(pair)[:60]}.")
    return pair[0], pair[1]


def as_edits(original: str, modified: str) -> Candidate:
    """Words replaced one for one are judged as such, and any other change as a rewording."""
    original, modified = normalise(original), normalise(modified)
    whole = Span(FIELDS[0], 0, len(original), original)
    return as_candidate(original, modified) or Candidate((original,), differences(whole, modified))


def meaning_kept(
    pairs: Iterable[tuple[str, str]], *, threshold: float = DEFAULT_THRESHOLD, device: str = "auto"
) -> list[bool]:
    """Whether each (original, modified) pair of English texts passes the guard.

    Look-alikes, letter case and spacing count as no change. Changed punctuation alone is refused.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold can't be {threshold}. Give one from 0 to 1.")
    # A substitute's second look is for those that flip a victim. It would refuse many sound ones here.
    word_checks = resolve(["synonym"], None, Options(guard_threshold=threshold)).checks

    def kept(place: int, original: str, modified: str) -> Task[tuple[int, bool]]:
        candidate = as_edits(original, modified)
        if not candidate.edits:
            return place, as_candidate(normalise(original), normalise(modified)) is not None
        attempt = Attempt(candidate, Verdict(False, 0, 0, 0), None, random.Random())
        checks = word_checks if candidate.edits[0].kind == SYNONYM else (KeptFacts(), Judged())
        return place, bool((yield from unrefused(checks, attempt, [candidate])))  # type: ignore[misc]

    services: dict[Hashable, Answerer] = {
        guard_models: lambda items: _guard(device).answer(items),
        JUDGEMENTS: lambda pairs: entailment_judge(_guard(device), threshold).answer(pairs),
    }
    tasks = [(kept(place, *_checked(pair)), 1) for place, pair in enumerate(pairs)]
    found = interleave(tasks, services, at_once=256)
    return [passed for _, passed in sorted(found)]
