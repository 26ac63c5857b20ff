"""Trying a prompt on one word or sentence."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llmattack.llm.backend import Messages
from llmattack.llm.chat import Answer, Chat, Inquiry
from llmattack.llm.choices import llm_choices
from llmattack.prompts.paraphrasing import PARAPHRASES, Paraphrasing
from llmattack.prompts.roles import (
    ASIDES,
    CONVERSATION,
    JUDGEMENTS,
    REWRITES,
    SUBSTITUTES,
    Brief,
    Remark,
    Rewording,
    Role,
)
from llmattack.prompts.tactics import SIMPLE_TACTICS
from llmattack.prompts.templates import Prompt
from llmattack.records.replies import ReplyBuffer
from llmattack.runner.llms import Servers, check_available, choose_precision, load_backend
from llmattack.settings import LLMChoice, LLMSettings
from llmattack.support.errors import InputError, LLMAttackError, ModelError, describe
from llmattack.text import Candidate, words_in


def _question(role: Role[Any], word: str | None, sentence: str) -> Any:
    words = (word,) if word else ()
    if role == JUDGEMENTS:
        raise InputError(
            "A judge's template is tried on built-in pairs at the start of a run. Give it to run."
        )
    if role != SUBSTITUTES:
        return {
            REWRITES: Rewording(sentence, SIMPLE_TACTICS[0], words),
            PARAPHRASES: Paraphrasing(sentence, words),
            ASIDES: Remark(sentence, True),
            CONVERSATION: Brief(sentence, "the one that a reader would give it", words=words),
        }[role]
    found = next(
        (each for each in words_in(sentence) if each.text.casefold() == (word or "").casefold()), None
    )
    if found is None:
        raise InputError(
            f"{word or '--word'!r} is not a word of the sentence. Give --word one of --sentence's."
        )
    return Candidate((sentence,)).context(found)


def try_prompts(
    word: str | None, sentence: str, settings: LLMSettings
) -> Iterator[tuple[LLMChoice, Messages, Answer]]:
    """Ask about a sentence, or a word of it, in every way that the settings name."""
    if word and not settings.prompt:  # One word is a question for the substitutes' own template.
        settings = settings.model_copy(update={"prompt": [SUBSTITUTES.built_in[0]]})
    choices = llm_choices(settings)
    prompts = {choice.prompt: Prompt(choice.prompt) for choice in choices}
    questions = {name: _question(prompt.role, word, sentence) for name, prompt in prompts.items()}
    check_available(choices, settings)
    backends = {}
    with Servers(Path("vllm.log")) as servers:
        for choice in (servers.serving(each, settings) for each in choices):
            key = choice.backend_key
            if key not in backends:
                precision = "full" if choice.base_url else choose_precision(settings)
                backends = {key: load_backend(choice, settings, precision)}
            chat = Chat(backends[key], choice, prompts[choice.prompt], ReplyBuffer([]))
            (answer,) = chat([Inquiry(questions[choice.prompt])])
            if isinstance(answer, BaseException):
                raise answer if isinstance(answer, LLMAttackError) else ModelError(describe(answer))
            yield choice, chat.messages(Inquiry(questions[choice.prompt])), answer
