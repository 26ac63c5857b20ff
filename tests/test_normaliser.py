import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmattack import normalise
from llmattack.agent import glyphs


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_stays(text):
    assert normalise(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Это хороший фильм, а сор и роса — слова.",
        "Он купил iPhone в Москве",
        "Ο καιρός είναι καλός και το νερό κρύο.",
        "Crème brûlée à São Paulo, Straße, İstanbul ılık",
        "👩‍👩‍👧 ❤️ 1️⃣ 🇩🇪 ok",
        "The α particle, 5 m² and 3 × 4",
        "日本語のテキスト、می‌خواهم",
    ],
)
def test_real_text_stays(text):
    assert normalise(text) == text


@given(st.randoms(use_true_random=False), st.floats(0, 1))
def test_every_strict_lookalike_is_folded(rng, share):
    text = "The Queen says I owe Zoe a copy of Jack's expensive HAT, WHY NOT BE SEXY? Maybe a quiz, oh joy."
    attacked = "".join(
        rng.choice(glyphs.strict(each) or each) if rng.random() < share else each for each in text
    )
    assert normalise(attacked) == text


@pytest.mark.parametrize(
    ("attacked", "folded"),
    [
        ("a real сор film", "a real cop film"),
        ("go\u200bo\u00add", "good"),
        ("𝐠ｏod", "good"),
        ("этo фильм", "это фильм"),
    ],
)
def test_folding(attacked, folded):
    assert normalise(attacked) == folded


def test_nfkc_leaves_cyrillic():
    assert normalise("𝐠оod", "nfkc") == "gоod"
