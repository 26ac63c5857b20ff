"""Derive the strict look-alike table by rendering the `homoglyphs` data, and write it into the package.

python benchmarks/glyphs.py [--sheet PNG]

A look-alike is kept when it is a letter of the Cyrillic, Greek or Latin script that NFKC leaves alone,
is drawn as the ASCII letter is in the serif and the sans-serif font of at least two of three families,
and comes close in the third. On Debian the fonts are in fonts-dejavu-core, fonts-liberation2 and
fonts-noto-core.
"""

import argparse
import string
import subprocess
import unicodedata
from functools import cache
from pathlib import Path

import homoglyphs_fork
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONTS = ("DejaVu Serif", "DejaVu Sans", "Liberation Serif", "Liberation Sans", "Noto Serif", "Noto Sans")
SAME, CLOSE = 0.1, 0.26
TABLE = Path(__file__).parents[1] / "llmattack" / "agent" / "strict_glyphs.py"
_SIZE = 96


@cache
def font(family):
    found = subprocess.run(["fc-match", "-f", "%{family}\n%{file}", family], capture_output=True, text=True)
    name, path = found.stdout.split("\n")
    if family not in name:
        raise FileNotFoundError(f"The font {family} is not installed.")
    return ImageFont.truetype(path, _SIZE)


def ink(character, family):
    image = Image.new("L", (2 * _SIZE, 2 * _SIZE))
    ImageDraw.Draw(image).text((_SIZE, 1.3 * _SIZE), character, 255, font(family), anchor="ms")
    return np.asarray(image) > 127


def difference(one, other, fonts):
    """The share of their ink that two characters don't have in common, in the font where it is largest.

    A character that a font lacks is drawn as a box, and so differs from any letter.
    """
    shares = []
    for family in fonts:
        a, b = ink(one, family), ink(other, family)
        shifted = (np.roll(b, shift, axis=1) for shift in range(-3, 4))
        shares.append(min((a ^ moved).sum() / (a | moved).sum() for moved in shifted))
    return max(shares)


def candidates():
    table = homoglyphs_fork.Homoglyphs(categories=("LATIN", "CYRILLIC", "GREEK")).table
    for letter in string.ascii_letters:
        near = set(table[letter]).union(*(table[glyph] for glyph in list(table[letter])))
        for glyph in sorted(near):
            if glyph.isalpha() and not glyph.isascii() and unicodedata.is_normalized("NFKC", glyph):
                yield letter, glyph


def derive():
    table = {}
    for letter, glyph in candidates():
        _, second, worst = sorted(difference(letter, glyph, FONTS[first : first + 2]) for first in (0, 2, 4))
        if glyph.isupper() == letter.isupper() and second <= SAME and worst <= CLOSE:
            table[letter] = table.get(letter, "") + glyph
    return table


def write_table(table):
    lines = [
        '"""Letters that look the same as an ASCII letter. Written by benchmarks/glyphs.py."""',
        "",
        "STRICT = {",
    ]
    for letter, glyphs in table.items():
        escaped = glyphs.encode("unicode_escape").decode()
        scripts = ", ".join(unicodedata.name(glyph).split()[0].title() for glyph in glyphs)
        lines.append(f'    "{letter}": "{escaped}",  # {scripts}')
    TABLE.write_text("\n".join([*lines, "}", ""]))


def write_sheet(table, path):
    groups = [letter + glyphs for letter, glyphs in table.items()]
    rows = ["  ".join(groups[: len(groups) // 2]), "  ".join(groups[len(groups) // 2 :])]
    image = Image.new("L", (1900, 140 * len(FONTS)), 255)
    for place, family in enumerate(FONTS):
        ImageDraw.Draw(image).text((10, 140 * place), "\n".join(rows), 0, font(family).font_variant(size=44))
    image.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", help="also draw the table in each font, to look at")
    arguments = parser.parse_args()
    derived = derive()
    write_table(derived)
    if arguments.sheet:
        write_sheet(derived, arguments.sheet)
    print(f"{sum(map(len, derived.values()))} look-alikes for {len(derived)} letters")
