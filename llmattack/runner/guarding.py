"""`meaning_kept`: the guard, for any pairs of texts."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from llmattack.agent.guard import WordRules, guard_models
from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.guard.swaps import Changed, Question, as_candidate, changed_sentences
from llmattack.agent.protocol import Service, Setup
from llmattack.errors import InputError
from llmattack.normaliser import normalise
from llmattack.records.settings import DeviceSettings
from llmattack.runner.llms import choose_precision
from llmattack.text import chunks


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


def meaning_kept(
    pairs: Iterable[tuple[str, str]], *, threshold: float = DEFAULT_THRESHOLD, device: str = "auto"
) -> list[bool]:
    """Whether each (original, modified) pair of English texts passes the guard.

    Look-alikes, letter case and spacing count as no change. The guard vouches only for words that were
    replaced one for one, so it refuses insertions, deletions and changed punctuation.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold can't be {threshold}. Give one from 0 to 1.")
    sentences = [lawful_sentences(*_checked(pair)) for pair in pairs]
    questions = [Question([each], threshold) for each in sentences if each]
    passed = (bool(found) for some in chunks(questions, 256) for found in _guard(device).answer(list(some)))
    return [next(passed) if each else each is not None for each in sentences]
