"""Substitutes out of whatever a model wrote: JSON, lists, prose and loops, whole or cut off."""

from collections.abc import Iterator
from typing import Any

import pydantic_core
import regex

from llmattack.prompts.non_answers import is_refusal, says_nothing, without_thinking
from llmattack.text import match_case

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:[-'’][\p{L}\p{M}]+)*")
_JSON_START = regex.compile(r'\{\s*"|\[\s*"')
_BULLET = regex.compile(r"\s*(?:[-*•+]\s|\d+[.)])\s*")
_GLOSS = regex.compile(r"\s*(?:[:(]|\s[-–—]\s).*")
_QUOTED = regex.compile(r"""["“]([^"“”\n]*)["”]|\*\*([^*\n]+)\*\*|(?<!\w)['‘](\p{L}+)['’](?!\w)""")
_SEPARATOR = regex.compile(r"\s*[,;/]\s*(?:(?:and|or)\s+)?|\s+(?:and|or)\s+")
_UNFINISHED = regex.compile(r"(?r)(?:\b(?!(?:and|or) )\w[\w'’-]* *)+\Z")
_NOT_APPLICABLE = regex.compile(r"(?i)\bn/a\b")
_ASIDES = {"error", "refusal", "reason", "reasoning", "reasoning_content", "thinking", "thought", "thoughts"}
_DRESSING = " \t\"“”'‘’*_`.,"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key.lower() not in _ASIDES])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _json_items(reply: str) -> list[str] | None:
    if not (start := _JSON_START.search(reply)):
        return None
    try:  # a string that was cut off is left out
        return list(_strings(pydantic_core.from_json(reply[start.start() :], allow_partial=True)))
    except ValueError:
        return None


def _enumeration(text: str) -> list[str]:
    """The items of "a, b and c", unless the commas are those of a sentence."""
    items = [item.strip(_DRESSING) for item in _SEPARATOR.split(regex.sub(r"\(.*?\)", "", text))]
    items = [item for item in items if item]
    single = sum(bool(_WORD.fullmatch(item)) for item in items)
    return items if 3 * single >= 2 * len(items) else []


def _line_items(line: str) -> list[str]:
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
        label, _, rest = line.partition(":")
        if "synonym" in label.lower():
            return _enumeration(rest)
        items = [item for part in _BULLET.split(line) for item in _enumeration(_GLOSS.sub("", part))]
        if items:
            return items
    quoted = ["".join(groups) for groups in _QUOTED.findall(line) if not "".join(groups).endswith(":")]
    return [item.strip(_DRESSING) for item in quoted] + _enumeration(line.rpartition(":")[2])


def parse_reply(reply: str, word: str, *, cut_off: bool = False) -> list[str]:
    """The single words that a reply offers, in its order and in the case of `word`.

    Thinking, refusals, the word itself, repeats, phrases and prose are dropped. So is the last item of a
    reply that was cut off, since it may be a piece of a word or the start of a phrase.
    """
    reply = _NOT_APPLICABLE.sub("", without_thinking(reply))
    items = _json_items(reply)
    if is_refusal(reply) or is_refusal(" ".join(items or ())):
        return []
    if items is None:
        if cut_off:
            reply = _UNFINISHED.sub("", reply)
        items = [item for line in reply.splitlines() for item in _line_items(line)]
    original = word.casefold()
    words = (item.strip() for item in items)
    usable = [item for item in words if _WORD.fullmatch(item) and original not in item.casefold().split("-")]
    return [] if says_nothing(usable) else list(dict.fromkeys(match_case(word, item) for item in usable))


def parse_line(reply: str, cut_off: bool) -> list[str]:
    """The quoted line that a reply goes on with or repeats, if it is whole and no refusal."""
    line, *more = regex.sub(r'^\s*[\w ]{1,20}: *["“]', "", without_thinking(reply)).strip().split("\n")
    closed = regex.fullmatch(r'["“]?(.*)["”][^"”]*', line)
    line = (closed[1] if closed else line).strip()
    return (
        [line]
        if line and (closed or more or not cut_off) and not (is_refusal(line) or says_nothing([line]))
        else []
    )
