"""Keeping what we tell a server in confidence out of all that it says back."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit

_TELLING_START = 12


def _could_be_a_key(text: str) -> bool:
    """Hiding a short word, such as "Bearer" or the key "test", would damage honest replies."""
    return len(text) > 7 or (len(text) > 3 and not text.isalpha())


def _spellings(value: str) -> Iterator[str]:
    scheme, _, credentials = value.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            value += " " + base64.b64decode(credentials).decode().replace(":", " ")
    # A cookie, for one, is several names and values.
    for part in {*value.split(), *re.split(r"[\s;,\"]+|=(?=[^=])", value)}:
        yield from (part, quote(part, safe=""), unquote(part), unquote_plus(part))


def in_url(url: str) -> list[str]:
    """The parts of a URL that may be secrets."""
    parts = urlsplit(url)
    values = [entry.partition("=")[2] or entry for entry in parts.query.split("&")]
    return [*values, parts.username or "", parts.password or ""]


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        found = {each for value in values for each in _spellings(value) if _could_be_a_key(each)}
        # The end of a long one is optional, since an echo may be cut off.
        patterns = [
            re.escape(each[:_TELLING_START]) + "".join(f"{re.escape(c)}?" for c in each[_TELLING_START:])
            for each in sorted(found, key=len, reverse=True)
        ]
        self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]

    def hide(self, text: str) -> str:
        spans = sorted(found.span() for pattern in self._patterns for found in pattern.finditer(text))
        pieces, shown_from = [], 0
        for start, end in spans:  # they overlap where two secrets start alike
            if start >= shown_from:
                pieces += [text[shown_from:start], "[hidden]"]
            shown_from = max(shown_from, end)
        return "".join(pieces) + text[shown_from:]

    def _hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.hide(key): self._hide_within(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._hide_within(each) for each in value]
        return self.hide(value) if isinstance(value, str) else value

    def hide_in_body(self, body: bytes) -> bytes:
        """JSON is searched string by string: its escapes would disguise a secret, and a score is none."""
        if not self._patterns:
            return body
        try:
            return json.dumps(self._hide_within(json.loads(body))).encode()
        except (ValueError, RecursionError):
            return self.hide(body.decode(errors="replace")).encode()
