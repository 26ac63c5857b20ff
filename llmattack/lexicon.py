"""What lemminflect's English dictionary knows about a word."""

from functools import lru_cache


@lru_cache(maxsize=50_000)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """The word's lemmas by part of speech (NOUN, VERB, ADJ, ADV, AUX). Empty for an unknown word."""
    import lemminflect  # late, because it imports spaCy, and so torch, where that is installed

    found: dict[str, tuple[str, ...]] = lemminflect.getAllLemmas(word.lower())
    return found


def is_word(word: str) -> bool:
    """Whether this is a known noun, verb, adjective or adverb, as opposed to a name or a word piece."""
    return len(word) > 2 and bool(lemmas(word))
