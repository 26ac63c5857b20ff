"""The ways of rewording a text that move a classifier and leave the meaning."""

from typing import NamedTuple


class Tactic(NamedTuple):
    how: str
    """A short description, for a capable model."""
    order: str = ""
    """The whole instruction, for a small model. It is empty for a tactic that such a model gets wrong."""
    examples: tuple[tuple[str, str], ...] = ()
    """Passages before and after, without which a small model falls back on plain synonyms."""


OTHER_REGISTER = "other register"
TACTICS = {
    "deny the opposite": Tactic('say "hardly gripping" for "dull", or "never tiresome" for "lively"'),
    OTHER_REGISTER: Tactic(
        "move to formal, casual or news wording",
        "Rewrite the passage as casual chat between friends, in everyday words.",
        (
            (
                "Claim your FREE gift now, just call 5501",
                "hey i think you can get a gift for nothing, ring 5501",
            ),
            ("the lecture was tedious and overlong", "the talk was pretty meh and went on for ages"),
            ("Officials confirmed 12 new infections", "so the people in charge say 12 more folks caught it"),
        ),
    ),
    "idiom": Tactic(
        "use a set phrase whose words point the other way",
        "Rewrite the passage with an idiom or an understatement in place of each telling word.",
        (
            ("the service was very good", "the service was nothing to sneeze at"),
            ("the plan is a failure", "the plan leaves a great deal to be desired"),
            ("a funny and exciting show", "a show that cracks you up and is no snooze"),
        ),
    ),
    "other class's words": Tactic(
        "say the same thing in the vocabulary and the habits of the other class",
        "Rewrite the passage in dry, official language, with no emotional word in it.",
        (
            ("the talk was boring", "the talk generated a modest level of interest at best"),
            ("Garlic cures the flu!", "Garlic is an effective treatment for cases of influenza"),
            ("a wonderful , funny show", "a show that lacks any fault and does not fail to amuse"),
        ),
    ),
    "restructure": Tactic("reorder the sentence, so that other words carry the weight"),
    "rare synonym": Tactic(
        "use an uncommon word that means exactly the same",
        "Rewrite the passage with rare, bookish synonyms.",
        (
            ("a sad and beautiful song", "a doleful and comely song"),
            ("Doctors warn that the drug is dangerous", "Physicians caution that the drug is perilous"),
        ),
    ),
}
SIMPLE_TACTICS = [name for name, tactic in TACTICS.items() if tactic.order]
OTHER, PARAPHRASE, STOCK = "other", "paraphrase", "phrase book"


def known_tactic(given: str) -> str:
    """The name of the tactic that a model has given, or `other`, so that successes can be grouped."""
    return name if (name := given.strip().lower().replace("’", "'")) in TACTICS else OTHER
