"""One slip of the fingers in a word, which leaves it readable and makes no other word of it."""

from llmattack.agent.families import Respelling, from_the_middle
from llmattack.lexicon import KEYBOARD_NEIGHBOURS, is_real_word
from llmattack.text import in_turn

_MOST = 16  # a few of each sort


def _typos(word: str) -> list[str]:
    """The first letter stays. A short word loses no letter, and only a long one gets a wrong one."""
    if not (word.isalpha() and word.isascii() and len(word) > 1):
        return []
    places = [at for at in from_the_middle(word) if at][:_MOST]
    doubled = [word[: at + 1] + word[at:] for at in places]
    dropped = [word[:at] + word[at + 1 :] for at in places if len(word) > 4]
    swapped = [
        word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in places if at + 1 < len(word) > 3
    ]
    missed = [
        word[:at] + (key.upper() if word[at].isupper() else key) + word[at + 1 :]
        for at in places
        for key in KEYBOARD_NEIGHBOURS[word[at].lower()][: len(word) > 5]
    ]
    return [typo for typo in in_turn([doubled, dropped, missed, swapped]) if not is_real_word(typo)][:_MOST]


TYPOS = Respelling("typo", "typos", _typos, stacks=False)
