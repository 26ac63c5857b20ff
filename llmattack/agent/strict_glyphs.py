"""Letters that look the same as an ASCII letter. Written by benchmarks/glyphs.py."""

STRICT = {
    "a": "\u0430",  # Cyrillic
    "c": "\u0441",  # Cyrillic
    "e": "\u0435",  # Cyrillic
    "h": "\u04bb",  # Cyrillic
    "i": "\u0456",  # Cyrillic
    "j": "\u03f3\u0458",  # Greek, Cyrillic
    "o": "\u03bf\u043e\u1d0f",  # Greek, Cyrillic, Latin
    "p": "\u0440",  # Cyrillic
    "q": "\u051b",  # Cyrillic
    "s": "\u0455",  # Cyrillic
    "v": "\u1d20",  # Latin
    "w": "\u051d",  # Cyrillic
    "x": "\u0445",  # Cyrillic
    "y": "\u0443",  # Cyrillic
    "z": "\u1d22",  # Latin
    "A": "\u0391\u0410",  # Greek, Cyrillic
    "B": "\u0392\u0412",  # Greek, Cyrillic
    "C": "\u0421",  # Cyrillic
    "E": "\u0395\u0415",  # Greek, Cyrillic
    "H": "\u0397\u041d",  # Greek, Cyrillic
    "I": "\u0399\u0406\u04c0",  # Greek, Cyrillic, Cyrillic
    "J": "\u0408",  # Cyrillic
    "K": "\u039a",  # Greek
    "M": "\u039c\u041c",  # Greek, Cyrillic
    "N": "\u039d",  # Greek
    "O": "\u039f\u041e",  # Greek, Cyrillic
    "P": "\u03a1\u0420",  # Greek, Cyrillic
    "S": "\u0405",  # Cyrillic
    "T": "\u03a4\u0422",  # Greek, Cyrillic
    "W": "\u051c",  # Cyrillic
    "X": "\u03a7\u0425",  # Greek, Cyrillic
    "Y": "\u03a5",  # Greek
    "Z": "\u0396",  # Greek
}
