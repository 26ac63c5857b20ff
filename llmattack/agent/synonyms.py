"""Substitutes from the LLM."""

from llmattack.agent.guard.rewrites import mended
from llmattack.agent.protocol import LLM, Steps, Target, ask
from llmattack.lexicon import inflected_like
from llmattack.text import SYNONYM, Candidate, Inquiry, Word, match_case


def synonyms(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    """With the guard off they go in as the LLM wrote them, as in the paper. With it on, they are fitted."""
    context = target.original.context
    substitutes, reply = yield from ask(LLM, Inquiry(context(word), map(context, target.upcoming)))
    target.usage.update(
        llm_calls=1,
        prompt_tokens=reply["prompt_tokens"],
        completion_tokens=reply["completion_tokens"],
        unusable_replies=int(not substitutes),
    )
    if target.arm.guard_threshold is None:
        return [current.plus(word.becomes(substitute, SYNONYM)) for substitute in substitutes]
    forms = (form for each in substitutes for form in inflected_like(word.text, each) or [each])
    fitted = dict.fromkeys(match_case(word.text, form) for form in forms if form.lower() != word.text.lower())
    return [current.plus(mended(target.original, word, substitute)) for substitute in fitted]
