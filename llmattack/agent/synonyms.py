"""Substitutes from the LLM."""

from llmattack.agent.protocol import LLM, Steps, Target, ask
from llmattack.text import SYNONYM, Candidate, Word


def synonyms(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    substitutes, reply = yield from ask(LLM, target.original.context(word))
    target.usage.update(
        llm_calls=1,
        prompt_tokens=reply["prompt_tokens"],
        completion_tokens=reply["completion_tokens"],
        unusable_replies=int(not substitutes),
        substitutes=len(substitutes),
    )
    return [current.plus(word.becomes(substitute, SYNONYM)) for substitute in substitutes]
