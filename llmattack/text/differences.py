"""Turning a passage in other words into edits of the original."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import regex

from llmattack.text import REWRITE, Edit, Span

_TOKEN = regex.compile(r"https?://\S+|[@#]\w+|\w+|\S")
_SPACED_SIGN = regex.compile(r"\p{L} (?:[,.](?: |$)|'s |n't )")
_CLINGING_SIGN = regex.compile(r"(?<=\w)(?=[,.;:!?](?: |$)|'(?:s|re|ve|ll|d|m)\b|n't\b)")
_QUOTE = regex.compile(r'["“”]')


def letters(text: str) -> str:
    return regex.sub(r"\W", "", text.casefold())


def _gap(text: str, tokens: Sequence[regex.Match[str]], first: int, last: int) -> tuple[int, int]:
    """Where these tokens stand, with the spaces on both sides of them."""
    return tokens[first - 1].end() if first else 0, tokens[last].start() if tokens[last:] else len(text)


def differences(place: Span, reworded: str, kind: str = REWRITE) -> tuple[Edit, ...]:
    """The edits that give a place its new words. Case and spacing change only along with words."""
    reworded = reworded.strip().lower() if place.text.islower() else reworded.strip()
    reworded = reworded.rstrip(" .") if place.text[-1:].isalnum() else reworded  # its sentence may go on
    # Some data sets have a space before each sign.
    if len(_SPACED_SIGN.findall(place.text)) >= max(len(_CLINGING_SIGN.findall(place.text)), 1):
        reworded = _CLINGING_SIGN.sub(" ", reworded)
    old, new = (list(_TOKEN.finditer(text)) for text in (place.text, reworded))
    before, after = ([token[0] for token in each] for each in (old, new))
    edits = []
    for tag, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        (start, end), said = _gap(place.text, old, a, b), reworded[slice(*_gap(reworded, new, c, d))]
        gone = place.text[start:end]
        # A clause that has moved needs its comma, and a quotation mark goes with its partner.
        is_inner_sign = (
            a > 0 and b < len(old) and regex.findall(r"[^\w\s]", gone) != regex.findall(r"[^\w\s]", said)
        )
        is_needed = is_inner_sign or len(_QUOTE.findall(gone)) != len(_QUOTE.findall(said))
        if letters(gone) == letters(said) and not is_needed:
            continue
        if gone[-1:].isspace() and said[-1:].isspace():
            end, said = start + len(gone.rstrip()), said.rstrip()
        if place.text[start:end][:1].isspace() and said[:1].isspace():
            start, said = end - len(place.text[start:end].lstrip()), said.lstrip()
        edits.append(
            Edit(place.field, place.start + start, place.start + end, place.text[start:end], said, kind)
        )
    return tuple(edits) if letters(place.text) != letters(reworded) else ()
