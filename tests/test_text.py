from hypothesis import given
from hypothesis import strategies as st

from llmattack.text import Candidate, Span, match_case, shown_parts, words_in, words_of

PIECES = [
    "word",
    "Don't",
    " ",
    "  ",
    "\r\n",
    "\t",
    "👩‍👩‍👧",
    "1️⃣",
    "[MASK]",
    "{{ x }}",
    "привет",
    "日本語",
    "é",
    ".",
    "\ud800",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join)


@given(texts, texts, st.randoms(use_true_random=False))
def test_nothing_outside_an_edit_changes(first, second, rng):
    words = words_of((first, second))
    edits = [word.becomes("☃" * rng.randint(1, 3), "test") for word in rng.sample(words, len(words) // 2)]
    candidate = Candidate((first, second)).plus(*edits)
    for field, original, changed in zip(("text", "text_pair"), (first, second), candidate.texts, strict=True):
        for edit in sorted((edit for edit in edits if edit.field == field), reverse=True):
            assert original[edit.start : edit.end] == edit.old
            original = original[: edit.start] + edit.new + original[edit.end :]
        assert changed == original
    assert candidate.minus(*edits).texts == (first, second)


@given(texts)
def test_segments_spell_the_original(text):
    edits = [word.becomes("x", "test") for word in words_in(text)]
    assert (
        "".join(part if isinstance(part, str) else part.old for part in next(shown_parts((text,), edits)))
        == text
    )


@given(texts)
def test_a_context_holds_its_word(text):
    for word in words_in(text):
        context = Candidate((text,)).context(word)
        assert context.word == word.text and context.sentence in text


def test_words_follow_unicode():
    assert [word.text for word in words_in("Don't pay 3.50 in restrained café 👍")] == [
        *("Don't", "pay", "3.50", "in", "restrained", "café")
    ]


def test_a_substitute_takes_the_case():
    assert [match_case(word, "fInE") for word in ("good", "Good", "GOOD", "A")] == [
        "fine",
        "Fine",
        "FINE",
        "Fine",
    ]


@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 3), st.sampled_from(["", "X", "Y Z"])), max_size=5)
)
def test_insertions_and_long_spans_are_ordinary_edits(steps):
    text = "abc de f"
    candidate = Candidate((text,))
    for start, length, new in steps:
        end = min(start + length, len(text))
        edit = Span("text", start, end, text[start:end]).becomes(new, "test")
        spared = [old for old in candidate.edits if not old.overlaps(edit)]
        assert bool(candidate.edit_at(edit)) == (len(spared) < len(candidate.edits))
        candidate = candidate.plus(edit)
        assert candidate.plus(edit).edits == candidate.edits == tuple(sorted([*spared, edit]))
    (parts,) = shown_parts((text,), candidate.edits)
    assert "".join(part if isinstance(part, str) else part.old for part in parts) == text
    assert ("".join(part if isinstance(part, str) else part.new for part in parts),) == candidate.texts
