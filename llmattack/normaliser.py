"""The defence: a normaliser to put in front of a classifier. It imports without torch."""

import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import Literal

import homoglyphs_fork
import regex

_SCRIPTS = ("Latin", "Cyrillic", "Greek", "Armenian")
_WRITTEN_IN = {script: regex.compile(rf"\p{{Script={script}}}") for script in _SCRIPTS}

# Joiners, selectors and tags are part of emoji and of some scripts' spelling, and stay there.
_INVISIBLE = regex.compile(
    r"""(?P<kept>
        \N{WAVING BLACK FLAG} [\U000E0030-\U000E007A]{2,7} \U000E007F
      | [\#*0-9] \uFE0F \u20E3
      | \p{Extended_Pictographic} [\uFE0E\uFE0F]? \p{Emoji_Modifier}?
        (?: \u200D \p{Extended_Pictographic} [\uFE0E\uFE0F]? \p{Emoji_Modifier}? )*
      | [[\p{L}\p{M}]--[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Common}\p{Inherited}\p{DI}]] \p{Mn}*
        [\u200B-\u200F\u061C\u180B-\u180F\p{Variation_Selector}]+
    ) | \p{Default_Ignorable_Code_Point}""",
    regex.VERBOSE | regex.V1,
)
_WORD = regex.compile(r"[\w[^\x00-\x7f\s\p{P}]]+", regex.V1)
# Look-alikes of ASCII letters that are everyday letters of some language written in Latin script.
_REAL_LATIN = frozenset("ıþÞ")
_SIGNS = frozenset("×∣∨∪⊤⋁⋃⨯╳ℹ")  # and signs in everyday use; they are folded only inside a word


@cache
def _lookalikes() -> dict[str, frozenset[str]]:
    """Each character's look-alikes in Unicode's confusables data, and theirs."""
    categories = [*(script.upper() for script in _SCRIPTS), "COMMON", "CHEROKEE", "COPTIC", "LISU"]
    table = dict(homoglyphs_fork.Homoglyphs(categories=categories).table)
    return {
        character: frozenset(near.union(*(table.get(other, ()) for other in near)) - {character})
        for character, near in table.items()
    }


@lru_cache(maxsize=4096)
def _script(character: str) -> str | None:
    """The script of a letter. Digits, signs and styled letters have none."""
    if not character.isalpha() or not unicodedata.is_normalized("NFKC", character):
        return None
    common = regex.match(r"\p{Script=Common}", character)
    return next(
        (name for name in _SCRIPTS if _WRITTEN_IN[name].match(character)), None if common else "other"
    )


def _is_plain(character: str, script: str) -> bool:
    """Whether this is one of the script's everyday letters, which others imitate."""
    if script == "Latin":
        return character.isascii() and character.isalnum()
    return _script(character) == script and ord(character) < {"Cyrillic": 0x460, "Greek": 0x3D0}.get(
        script, 0x590
    )


@lru_cache(maxsize=4096)
def _imitated(character: str, script: str) -> str | None:
    """The script's everyday letter that this character passes for, if it isn't one itself."""
    if _is_plain(character, script) or (script == "Latin" and character in _REAL_LATIN):
        return None
    if script != "Latin" and _script(character) in (script, None):
        return None
    styled = unicodedata.normalize("NFKC", character)
    near = {each for each in _lookalikes().get(character, ()) if len(each) == 1 and _is_plain(each, script)}
    if len(styled) == 1 and styled != character and _is_plain(styled, script):
        # Mathematical and full-width letters, but not the raised ones of "m²" or "1º".
        is_style = unicodedata.decomposition(character).startswith(("<font>", "<wide>")) or styled in near
        return styled if is_style else None
    digit = character.isdigit()
    return min(
        near,
        key=lambda each: (each.isdigit() != digit, each.isupper() != character.isupper(), each),
        default=None,
    )


def _readings(word: str) -> set[str]:
    """The scripts that a word could be read in, taking its letters for what they look like."""
    letters = [character for character in word if _script(character)]
    return {
        script
        for script in _SCRIPTS
        if all(_script(letter) == script or _imitated(letter, script) for letter in letters)
    }


def _own_script(word: str, readings: set[str]) -> str | None:
    """The script that a word is in beyond doubt: it has a letter that nothing else could stand for."""
    if len(readings) == 1:
        return next(iter(readings))
    if not readings:
        return Counter(filter(None, map(_script, word))).most_common(1)[0][0]
    return None


def _fold(word: str, script: str) -> str:
    lone = len(word) == 1 or not any(map(str.isalpha, word))

    def fold(character: str) -> str:
        if character in _SIGNS and (lone or any(map(str.isdigit, word))):
            return character
        return _imitated(character, script) or character

    return "".join(map(fold, word))


def _looks_the_same(word: str) -> bool:
    """Whether a word of one foreign script could pass for Latin. Greek "α" resembles "a", but is a symbol."""
    return not regex.search(r"[αγισρνυгшпьб]", word)


def _fold_confusables(text: str) -> str:
    text = _INVISIBLE.sub(lambda found: found["kept"] or "", text)
    words = list(_WORD.finditer(text))
    readings = [_readings(word[0]) for word in words]
    own = [_own_script(word[0], each) for word, each in zip(words, readings, strict=True)]
    # Where no word is beyond doubt, the letters as they are typed decide, and one Latin letter is enough.
    typed = Counter(filter(None, map(_script, text)))
    fallback = "Latin" if "Latin" in typed or not typed else typed.most_common(1)[0][0]
    before, after = _nearest(own), _nearest(own[::-1])[::-1]

    pieces, end = [], 0
    for place, word in enumerate(words):
        scripts = set(filter(None, map(_script, word[0])))
        around = {before[place], after[place]} - {None} or {fallback}
        if word[0].isascii() or not readings[place]:
            script = None
        elif own[place] or not scripts:
            script = own[place] or "Latin"
        elif len(scripts) > 1:  # mixed, and readable either way
            script = min(
                around & readings[place] or scripts & readings[place] or readings[place], key=_SCRIPTS.index
            )
        else:  # wholly of one script, and readable in another: the words on both sides have to be Latin
            script = (
                "Latin"
                if scripts == {"Latin"} or (around == {"Latin"} and _looks_the_same(word[0]))
                else None
            )
        pieces += [text[end : word.start()], _fold(word[0], script) if script else word[0]]
        end = word.end()
    return "".join(pieces) + text[end:]


def _nearest(scripts: list[str | None]) -> list[str | None]:
    """For each word, the script of the last word before it that has one."""
    found: list[str | None] = [None]
    for script in scripts[:-1]:
        found.append(script or found[-1])
    return found


def normalise(text: str, defence: Literal["confusables", "nfkc", "none"] = "confusables") -> str:
    """What a classifier should read in place of `text`.

    `confusables` drops invisible characters and folds look-alikes into the script of their word or,
    where the word could be read either way, of the words around it. Real Russian and Greek, accents,
    emoji and plain ASCII stay as they are. `nfkc` is Unicode's compatibility form, which undoes styled
    letters but no Cyrillic or Greek ones.
    """
    if defence not in ("confusables", "nfkc", "none"):
        raise ValueError(f"There is no defence {defence!r}. Choose confusables, nfkc or none.")
    if defence == "none" or text.isascii():
        return text
    return unicodedata.normalize("NFKC", text) if defence == "nfkc" else _fold_confusables(text)
