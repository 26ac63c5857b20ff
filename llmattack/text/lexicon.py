"""English words: the function words, and what lemminflect's dictionary knows of the others."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

import regex

from llmattack.text import UNSPACED
from llmattack.text.dictionary import real_words
from llmattack.text.links import LINKS_AND_MARKUP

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

LEET = {"a": "4@", "b": "8", "e": "3", "g": "9", "i": "1!", "l": "1", "o": "0", "s": "5$", "t": "7"}
LEET |= {"а": "@", "б": "6", "з": "3", "о": "0", "ч": "4", "α": "@", "ε": "3", "θ": "8", "ι": "1", "ο": "0"}
CURRENCY_SIGNS = {"c": "¢", "e": "€", "l": "£", "s": "$", "y": "¥", "е": "€", "с": "¢", "ε": "€"}
"""The letters that a currency sign can stand for. The last three are Cyrillic and Greek."""
VOWELS = frozenset("aeiouàáâäèéêëìíîïòóôöùúûüаеёиоуыэюяіαεηιουωάέήίόύώ")
UPSIDE_DOWN = dict(zip("abcdefghijklmnopqrstuvwxyz", "ɐqɔpǝɟƃɥᴉɾʞlɯuodbɹsʇnʌʍxʎz", strict=True))
_KEYBOARDS = """qwertyuiop asdfghjkl zxcvbnm йцукенгшщзхъ фывапролджэ ячсмитьбю ερτυθιοπ ασδφγηξκλ ζχψωβνμ"""
KEYBOARD_NEIGHBOURS = {
    key: row[at + 1 : at + 2] + row[max(at - 1, 0) : at]
    for row in _KEYBOARDS.split()
    for at, key in enumerate(row)
}
_FEWEST_TO_TELL = 4  # words. Fewer may all be names or slang.
_ENGLISH_SHARE = 0.55
_ONLY_ENGLISH = frozenset("the and you your my it that this with what have not but can".split())  # noqa: SIM905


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


def same_part_of_speech(word: str, other: str) -> bool:
    """Whether the two can be of one part of speech. A word that the dictionary lacks can be of any."""
    return not (lemmas(word) and lemmas(other)) or bool(lemmas(word).keys() & lemmas(other).keys())


@lru_cache(maxsize=50_000)
def forms_of(lemma: str, part_of_speech: str, guess: bool = False) -> dict[str, tuple[str, ...]]:
    """A lemma's spellings by Penn tag, with the dictionary's gaps and habits evened out.

    With `guess`, a word that the dictionary lacks is inflected by rule.
    """
    import lemminflect

    forms: dict[str, tuple[str, ...]] = dict(lemminflect.getAllInflections(lemma, part_of_speech))
    if guess and not forms:
        forms = dict(lemminflect.getAllInflectionsOOV(lemma, part_of_speech))
    forms.pop("VBP", None)  # it is VB in all verbs but "be"
    if "VBD" in forms:
        forms.setdefault("VBN", forms["VBD"])
    if "NNS" in forms:  # a mass noun is listed as a second plural of itself
        forms["NNS"] = (forms["NNS"][0], *(form for form in forms["NNS"][1:] if form != lemma))
    return forms


@lru_cache(maxsize=50_000)
def _listed_tags(word: str) -> frozenset[str]:
    found = {
        tag
        for part_of_speech, stems in lemmas(word).items()
        for lemma in stems
        for tag, forms in forms_of(lemma, part_of_speech).items()
        if word.lower() in forms
    }
    if any(lemma != word.lower() for lemma in lemmas(word).get("NOUN", ())):
        found.discard("NN")  # some plurals, "movies" for one, are also listed as nouns of their own
    return frozenset(found)


def tags(word: str) -> frozenset[str]:
    """The Penn tags that a word can have. Participles such as "charming" can be adjectives too."""
    listed = _listed_tags(word)
    return listed | {"JJ"} if listed & {"VBG", "VBN"} else listed


def shared_tags(word: str, other: str) -> frozenset[str]:
    """The tags that both can have. "boring" and "bored" are not one kind of adjective."""
    one, two = _listed_tags(word), _listed_tags(other)
    return tags(word) & tags(other) if "JJ" in one | two or one & two & {"VBG", "VBN"} else one & two


@cache
def _valences() -> dict[str, float]:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return dict(SentimentIntensityAnalyzer().lexicon)


def valence(word: str) -> float:
    """How good or bad people rated the word for VADER's lexicon, from -4 to 4."""
    return _valences().get(word.lower(), 0.0)


def inflected_like(word: str, substitute: str) -> list[str]:
    """The substitute in each form that the word may have: for "lasts", "endure" gives "endures"."""
    wanted = tags(word)
    forms = [
        forms[0]
        for part_of_speech, stems in lemmas(substitute).items()
        for tag, forms in forms_of(stems[0], part_of_speech).items()
        if tag in wanted - tags(substitute)
    ]
    return list(dict.fromkeys([substitute.lower()] * bool(wanted & tags(substitute)) + forms))


def article_for(word: str) -> str:
    """ "a" or "an", by how the word is spoken."""
    vowel = re.match(r"(?!eu|ewe|onc?e\b|uni(?![mn]|de)|unanim|u[bkrst][aeiou])[aeiou]", word, re.IGNORECASE)
    return "an" if vowel or re.match(r"hour|hones|hono|heir", word, re.IGNORECASE) else "a"


@cache
def word_frequencies() -> dict[str, float]:
    """Each word's share of English, by symspellpy's dictionary."""
    table = distribution("symspellpy").locate_file("symspellpy/frequency_dictionary_en_82_765.txt")
    counts = {
        word: int(count)
        for word, count in map(str.split, Path(str(table)).read_text("utf-8-sig").splitlines())
    }
    total = sum(counts.values())
    return {word: count / total for word, count in counts.items()}


def is_real_word(word: str) -> bool:
    """Tell whether this is a rightly spelled English word or name, in British or in American spelling."""
    return word.lower() in (real_words() if word[1:] else ("a", "i"))


def is_foreign(text: str) -> bool:
    """Whether a text is plainly not English: by its letters, or by its words. Names and tags don't count."""
    text = regex.sub(r"[@#]\w+", " ", " ".join(LINKS_AND_MARKUP.split(text[:2000])[::2]))
    letters = regex.findall(r"\p{L}", unicodedata.normalize("NFKC", text))
    other = len(regex.findall(r"\P{Latin}", "".join(letters)))
    if other + 2 * len(UNSPACED.findall(text)) > len(letters) - other:  # such a character is half a word
        return True
    words = [word for word in regex.findall(r"\p{L}{2,}", text) if word.islower()]
    known = sum(
        is_minor(word) or (len(word) > 3 and is_real_word(word)) or bool(lemmas(word)) for word in words
    )
    unknown = len(words) >= _FEWEST_TO_TELL and known < _ENGLISH_SHARE * len(words)
    return unknown and _ONLY_ENGLISH.isdisjoint(regex.findall(r"\w+", text.lower()))
