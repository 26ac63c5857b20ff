"""Finding the words that a mender restores."""

from collections import Counter
from collections.abc import Sequence

from llmattack.defences.mending import PIECE, Mender

_FEWEST_ROWS = 2  # A word from fewer rows is chance, and would store a piece of one message.
_MOST_WORDS = 5000


def _rows_with(texts: Sequence[str]) -> Counter[str]:
    """Numbers are left out. Nobody respells them, and they may be private."""
    pieces = (piece for text in texts for piece in dict.fromkeys(PIECE.findall(text.lower())))
    return Counter(piece for piece in pieces if 2 * sum(map(str.isalpha, piece)) >= len(piece) > 1)


def train_mender(caught: Sequence[str], harmless: Sequence[str]) -> Mender:
    """It restores the words of the caught rows, the most telling first. It leaves harmless slang alone."""
    bad, good = _rows_with(caught), _rows_with(harmless)
    excess = {word: rows / len(caught) - good[word] / max(len(harmless), 1) for word, rows in bad.items()}
    words = [word for word in bad if bad[word] >= _FEWEST_ROWS]
    eager = Mender(sorted(words, key=lambda word: -excess[word])[:_MOST_WORDS])
    return Mender(eager.words, (word for word in good if good[word] >= _FEWEST_ROWS and eager.repair(word)))
