"""Steering a reply: where the embedded model begins a word, it prefers those that the caller favours.

It chooses only among the words that it would consider anyway, and goes on in its own way. So the reply stays
fluent, which it does not when words are replaced afterwards.
"""

from collections.abc import Callable, Iterable

import torch

from llmattack.llm.decoder import Tokens
from llmattack.prompts.roles import ANY_OTHER_WORD

_CHOICES = 12
_REACH = 4.0  # A word whose log-probability is so far below the likeliest one's is never chosen.
_MOST_REPORTED = 50


class Steering:
    """Steers one reply. `favoured` has words in lower case, with what is added to their log-probability."""

    def __init__(
        self,
        favoured: Iterable[tuple[str, float]],
        encode: Callable[[str], Tokens],
        spell: Callable[[Tokens], str],
    ) -> None:
        self._favoured, self._spell = dict(favoured), spell
        self._otherwise = self._favoured.pop(ANY_OTHER_WORD, 0.0)
        self._begun_by: dict[int, list[str]] = {}
        for word in self._favoured:
            for spelling in (word, word.capitalize(), word.upper()):
                self._begun_by.setdefault(encode(f" {spelling}")[0], []).append(word)
        self._least_loss: dict[str, float] = {}

    @property
    def considered(self) -> tuple[str, ...]:
        """The words that the model could have written. Those that came nearest to it are first."""
        return tuple(sorted(self._least_loss, key=self._least_loss.__getitem__))[:_MOST_REPORTED]

    def _bonus(self, token: int, word: str) -> float:
        """A token that is no favoured word may be the first piece of one."""
        words = [word] if word in self._favoured else self._begun_by.get(token, [])
        return min((self._favoured[each] for each in words), default=self._otherwise)

    def choose(self, logits: torch.Tensor) -> int:
        """Return the token to write next. Signs, digits and the insides of words are left to the model."""
        values, tokens = (each.tolist() for each in logits.topk(min(_CHOICES, len(logits))))
        words, worth = {}, {}
        for value, token in zip(values, tokens, strict=True):
            piece, loss = self._spell([token]), values[0] - value
            if piece[:1] == " " and piece[1:].isalpha() and loss <= _REACH:
                word = words[token] = piece[1:].lower()
                worth[token] = self._bonus(token, word) - loss
                self._least_loss[word] = min(loss, self._least_loss.get(word, loss))
        if tokens[0] not in words:
            return int(tokens[0])
        chosen = max(worth, key=worth.__getitem__)
        if self._favoured.get(words[chosen], 0) > 0:
            self._favoured[words[chosen]] = 0  # Otherwise it would be written again and again.
        return int(chosen)
