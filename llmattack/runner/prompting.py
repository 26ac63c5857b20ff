"""Trying a prompt on one word."""

from collections.abc import Iterator
from pathlib import Path

from llmattack.errors import InputError, LLMAttackError, ModelError, describe
from llmattack.llm.backend import Messages
from llmattack.llm.chat import Answer, Chat, Inquiry
from llmattack.llm.choices import llm_choices
from llmattack.prompts.roles import SUBSTITUTES
from llmattack.prompts.templates import Prompt
from llmattack.records.replies import ReplyBuffer
from llmattack.records.settings import LLMChoice, LLMSettings
from llmattack.runner.llms import Servers, check_available, choose_precision, load_backend
from llmattack.text import Candidate, words_in


def try_prompts(
    word: str, sentence: str, settings: LLMSettings
) -> Iterator[tuple[LLMChoice, Messages, Answer]]:
    """Ask about a word in every way that the settings name."""
    found = next((each for each in words_in(sentence) if each.text.casefold() == word.casefold()), None)
    if found is None:
        raise InputError(f"{word!r} is not a word of the sentence. Give --sentence one that holds it.")
    context = Candidate((sentence,)).context(found)
    choices = llm_choices(settings)
    prompts = {choice.prompt: Prompt(choice.prompt, SUBSTITUTES) for choice in choices}
    check_available(choices, settings)
    backends = {}
    with Servers(Path("vllm.log")) as servers:
        for choice in (servers.serving(each, settings) for each in choices):
            key = choice.backend_key
            if key not in backends:
                precision = "full" if choice.base_url else choose_precision(settings)
                backends = {key: load_backend(choice, settings, precision)}
            chat = Chat(backends[key], choice, prompts[choice.prompt], ReplyBuffer([]))
            (answer,) = chat([Inquiry(context)])
            if isinstance(answer, BaseException):
                raise answer if isinstance(answer, LLMAttackError) else ModelError(describe(answer))
            yield choice, chat.messages(context), answer
