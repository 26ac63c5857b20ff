"""A family of your own: llmattack run --attack examples/doubling.py:doubled"""


def doubled(word: str) -> list[str]:
    """The word with one letter drawn out, as in "loovely". The likeliest to work come first."""
    places = [place for place, letter in enumerate(word) if letter.isalpha()]
    places.sort(key=lambda place: word[place].lower() not in "aeiou")
    return [word[: place + 1] + word[place:] for place in places]
