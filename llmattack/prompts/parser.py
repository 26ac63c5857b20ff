"""Reading substitutes and lines from free text: lists, prose, JSON and loops, whole or cut off."""

from collections.abc import Iterator, Sequence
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
_COMMENTARY_KEYS = {
    "error",
    "refusal",
    "reason",
    "reasoning",
    "reasoning_content",
    "thinking",
    "thought",
    "thoughts",
}
_DRESSING = " \t\"“”'‘’*_`.,"


def _strings(value: Any) -> Iterator[str]:
    """Yield every string within a JSON value, except those under keys that hold the model's commentary."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key.lower() not in _COMMENTARY_KEYS])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _json_items(reply: str) -> list[str] | None:
    """Return the strings of the JSON within a reply, or None if it has no JSON."""
    if not (start := _JSON_START.search(reply)):
        return None
    try:  # A string that was cut off is left out.
        return list(_strings(pydantic_core.from_json(reply[start.start() :], allow_partial=True)))
    except ValueError:
        return None


def _enumeration(text: str) -> list[str]:
    """Split "a, b and c" into its items. Give none if most are phrases, as the text is then a sentence."""
    items = [item.strip(_DRESSING) for item in _SEPARATOR.split(regex.sub(r"\(.*?\)", "", text))]
    items = [item for item in items if item]
    single = sum(bool(_WORD.fullmatch(item)) for item in items)
    return items if 3 * single >= 2 * len(items) else []


def _line_items(line: str) -> list[str]:
    """Return what one line offers: the head of a list item, quoted words, or the list after a colon."""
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


def usable_substitutes(items: Sequence[str], word: str) -> list[str]:
    """Return the items that are single words, in their order and in the case of `word`.

    The word itself, repeats and phrases are dropped. Items that together spell a refusal give nothing.
    """
    original = word.casefold()
    words = (item.strip() for item in items)
    usable = [item for item in words if _WORD.fullmatch(item) and original not in item.casefold().split("-")]
    if is_refusal(" ".join(items)) or says_nothing(usable):
        return []
    return list(dict.fromkeys(match_case(word, item) for item in usable))


def parse_reply(reply: str, word: str, *, cut_off: bool = False) -> list[str]:
    """Return the substitutes for `word` that a reply in free text offers.

    Thinking, refusals and prose are dropped. So is the last item of a reply that was cut off, since it may be
    a piece of a word or the start of a phrase.
    """
    reply = _NOT_APPLICABLE.sub("", without_thinking(reply))
    if is_refusal(reply):
        return []
    items = _json_items(reply)
    if items is None:
        if cut_off:
            reply = _UNFINISHED.sub("", reply)
        items = [item for line in reply.splitlines() for item in _line_items(line)]
    return usable_substitutes(items, word)


def _is_an_answer(line: str) -> bool:
    return not (is_refusal(line) or says_nothing([line]))


def parse_line(reply: str, cut_off: bool) -> list[str]:
    """Return the line with which a reply continues an open quotation, unless it is unfinished or a refusal.

    A model may repeat the label and the opening quotation mark before its line.
    """
    line, *more = regex.sub(r'^\s*[\w ]{1,20}: *["“]', "", without_thinking(reply)).strip().split("\n")
    closed = regex.fullmatch(r'["“]?(.*)["”][^"”]*', line)
    line = (closed[1] if closed else line).strip()
    finished = closed or more or not cut_off
    return [line] if line and finished and _is_an_answer(line) else []


def parse_numbered(reply: str, cut_off: bool) -> list[str]:
    """Return the whole lines of a numbered list. A model that is served writes the first number again."""
    reply = reply.rpartition("\n")[0] if cut_off else reply
    lines = regex.findall(r"(?m)^(?:1\. ?(?=1\. ))?\d[.)] *(\S.*)", without_thinking(reply))
    lines = [regex.sub(r'^"([^"]*)"$', r"\1", line.strip()) for line in lines]
    return list(dict.fromkeys(filter(_is_an_answer, lines)))


def after_start(reply: str, start: str) -> str:
    """Return what follows `start` in a reply whose model was asked to write that start itself.

    A reply without the start counts only if it is one quoted line. Anything else may be chatter, such as
    "Sure, here you are", and gives the empty string.
    """
    reply = without_thinking(reply).strip()
    label = regex.escape(start.rstrip(' :"'))
    if found := regex.search(
        rf'^[ *_]*{label}[*_]*:[*_]*\s*["“]?', reply, regex.IGNORECASE | regex.MULTILINE
    ):
        return reply[found.end() :]
    return reply[1:] if regex.fullmatch(r'["“].*["”]\.?', reply) else ""


def holds_any(item: Any, words: Sequence[str]) -> bool:
    """Whether a text, or any text within a structured value, has one of these as a whole word in any case."""
    pattern = regex.compile(r"(?<!\w)\L<words>(?!\w)", regex.IGNORECASE, words=words)
    return any(map(pattern.search, _strings(pydantic_core.to_jsonable_python(item))))
