"""English words: the function words, and what lemminflect's dictionary knows of the others."""

from functools import lru_cache


FUNCTION_WORDS = frozenset(
    """a an the this that these those such other another same own
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves one
    who whom whose which what when where why how there here then
    am is are was were be been being have has had having do does did doing
    will would shall should can could may might must s t d ll m re ve
    of in on at to from by with for about as into onto over under up down out off through between among
    before after during above below against across around upon within toward towards via per
    and or so if because while until than whether though although since also again""".split()  # noqa: SIM905
)
"""Words that carry the grammar. Negation, quantity and contrast carry meaning, and are not among them."""


def is_minor(word: str) -> bool:
    return word.lower() in FUNCTION_WORDS


@lru_cache(maxsize=50_000)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """The word's lemmas by part of speech (NOUN, VERB, ADJ, ADV, AUX). Empty for an unknown word."""
    import lemminflect  # late, because it imports spaCy, and so torch, where that is installed

    found: dict[str, tuple[str, ...]] = lemminflect.getAllLemmas(word.lower())
    return found


def is_word(word: str) -> bool:
    """Whether this is a known noun, verb, adjective or adverb, as opposed to a name or a word piece."""
    return len(word) > 2 and bool(lemmas(word))
