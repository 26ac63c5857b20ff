import subprocess
import sys
from pathlib import Path

import pytest

import llmattack
from llmattack import normalise
from tests import victims
from tests.conftest import review, rows_in, write_rows

OWN = ["Txt WIN to claim ur free ringtone", "u r my zorblax", "call me later", "the fire alarm"] * 3


@pytest.mark.parametrize(
    "damaged",
    [
        *(
            "Claim your fr3e prize",
            "Claim your f r e e prize",
            "Claim your f.r.e.e prize",
            "Claim your fr ee prize",
        ),
        *(
            "Claim your fr-ee prize",
            "Claim your frée prize",
            "Claim your freeprize",
            "Claim your free prizze",
        ),
        *("Calim your free prize", "Cl@im your free pr1z3", "Claim your frее pri\u200bze"),
    ],
)
def test_damage_is_repaired(damaged):
    assert normalise(damaged, "confusables+spelling") == "Claim your free prize"


@pytest.mark.parametrize(
    "text",
    [
        "It's a well-known fact, isn't it? I am a fan.",
        "Meet at 5pm on the 4th, room 101, for £1.50 or 150p",
        "See https://example.com/freee, <b>ask</b> @freee &amp; mail freee@example.com",
        "Купил iPhone вчера 今天下雨",
        "any one of a part in to the U.S. e.g. this",
        "u r my zorblax, Txt ur ringtone",
        "",
    ],
)
def test_sound_text_stays(text):
    assert normalise(text, "spelling", OWN) == text


def test_the_users_words_are_learnt_from_a_file():
    write_rows("train.csv", [(text, 0) for text in OWN])
    assert normalise("my zorblx", "spelling") == "my zorblx"
    assert normalise("my zorblx", "spelling", "train.csv") == "my zorblax"
    assert [normalise(text, "spelling", OWN) for text in ("ur frre ringtone", "the frre alarm")] == [
        "ur free ringtone",
        "the fire alarm",
    ]


def test_spelling_imports_no_torch():
    script = (
        "import sys, llmattack; llmattack.normalise('fr3e', 'spelling'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_attacks_adapt_to_a_chain_with_the_users_own(attack):
    Path("mine.py").write_text("def digits(text):\n    return text.replace('0', 'o').replace('3', 'e')")
    flags = ("--attack", "homoglyph+leet", "--defence", "confusables+mine.py:digits", "--out", "out")
    assert attack(*flags).status == 0
    edits = [edit for row in rows_in("out") for edit in row["edits"] or ()]
    assert edits and all(edit["kind"] == "leet" and set(edit["new"]) & set("4@1!5$79") for edit in edits)
    Path("mine.py").write_text("def digits(text):\n    return text")
    attack(*flags).refused(2, "defence digits changed")


def test_another_vocabulary_is_another_run(attack):
    flags = (
        "--attack",
        "typo",
        "--defence",
        "spelling",
        "--vocabulary",
        "words.csv",
        "--limit",
        2,
        "--out",
        "out",
    )
    write_rows("words.csv", map(review, range(5)))
    assert attack(*flags).status == attack(*flags).status == 0
    write_rows("words.csv", map(review, range(6)))
    attack(*flags).refused(2, "vocabulary changed")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--defence", "confusables+speling"), "no defence 'speling'"),
        (("--vocabulary", "reviews.csv"), "is for --defence spelling"),
        (("--defence", "spelling", "--vocabulary", "gone.csv"), "gone.csv"),
    ],
)
def test_a_wrong_defence_is_named(attack, flags, words):
    attack("--attack", "typo", *flags).refused(2, words)


@pytest.mark.parametrize("defence", [lambda text: None, lambda text: 1 / 0, lambda text: ""])
def test_a_broken_defence_does_not_pass(data, defence):
    assert llmattack.run(data, victims.scores, attack="typo", defence=defence, fail_above=0).exit_status > 1
