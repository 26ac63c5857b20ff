"""The phrase book: its file, where its entries match, and how a search adds its edits up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmattack.agent.guard.judging import Opinion
from llmattack.text import Candidate, Span
from llmattack.text.links import LINKS_AND_MARKUP
from llmattack.text.phrasebook import entries, equivalents
from tests.harness import attack_one
from tests.test_paraphrases import small_model
from tests.test_search import linear

TEXT = "the quick driver of the big lorry looks old"


def reworded(text):
    found = equivalents(Span("text", 0, len(text), text))
    return [Candidate((text,)).plus(span.becomes(said, "rewrite")).texts[0] for span, said, _ in found]


def test_every_line_of_the_book_can_be_read():
    for line in entries.lines():
        own = list(entries.entries_of(line))
        assert own and all(each.words and all(each.equivalents) for each in own), line
    assert "Dial 5501 today" in reworded("Call 5501 today")


PIECES = [
    "Call",
    "FREE",
    "now",
    "don’t",
    "'s",
    " ",
    " ",
    "\n",
    "5",
    "%",
    "&",
    "İ",
    "ß",
    "\ud83d",
    '"',
    "www.free.com/now",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_an_edit_lies_in_its_passage_and_leaves_links_alone(text):
    links = [found.span() for found in LINKS_AND_MARKUP.finditer(text)]
    for span, said, _ in equivalents(Span("text", 3, 3 + len(text), text)):
        assert said.strip() and span.text == text[span.start - 3 : span.end - 3]
        assert not any(start < span.end - 3 and span.start - 3 < end for start, end in links)


@pytest.mark.parametrize("line", ["big", "big > [a] large", "buy/V > purchase", "buy > purchase/V"])
def test_a_broken_line_is_refused(line):
    with pytest.raises(ValueError, match=r"big|purchase"):
        list(entries.entries_of(line))


@pytest.mark.parametrize(
    ("line", "text", "wanted"),
    [
        ("about [NUMBER] > roughly", "It is about £5, and about time", "It is roughly £5, and about time"),
        ("[not: how] big > large", "how big is a big dog", "how big is a large dog"),
        ("[to DET] end > finish", "An end, to the end", "An end, to the finish"),
        ("[START] so [not: END] > thus", "So it is, I think so", "Thus it is, I think so"),
        ("buy/V > pick/V up", "She buys one", "She picks up one"),
        ("buy/V > pick/V up", "It was a buy", None),
        ("select/V > choose/V", "We have selected it", "We have chosen it"),
        ("select/V > choose/V", "We selected it", "We chose it"),
        ("select/V > choose/V", "The man selected", None),
        ("film/N > movie/N", "Two films", "Two movies"),
        ("film/N > movie/N", "They film it", None),
        ("app/N > application/N", "Two apps", "Two applications"),
        ("don't > do not", "i do n't mind", "i do not mind"),
        ("'ll > will", "We’ll go", "We will go"),
        ("do > perform", "They don't", None),
        ("free > no-cost", "A FREE gift", "A NO-COST gift"),
        ("free > no-cost", "A toll-free #free @free www.free.com/free line", None),
        ("[the] US > United States", "Tell the us of the US", "Tell the us of the United States"),
        ("stop > halt", "Just reply STOP, or send it all: STOP to 5501", None),
        ("big > large", 'We saw "the big sleep" at last', None),
        ("health > wellness", "He met the Health Secretary there today", None),
        ("big > very large", "Police Find Big Snake", "Police Find Very Large Snake"),
        ("web site > website", "A web site", None),
    ],
)
def test_an_entry_matches_only_where_it_fits(book, line, text, wanted):
    book(line)
    assert reworded(text) == [wanted] * bool(wanted)


def test_the_surest_phrases_are_joined_before_the_model_is_asked(book):
    book("quick > fast | ?hasty", "big > enormous | ?huge")
    victim, asked = linear(-1, {"quick": -1.5, "big": -1.5, "hasty": 0.4, "huge": 0.4}), []
    row = attack_one(TEXT, victim, small_model(asked=asked), attack="rewrite")
    assert row.adversarial_text == "the fast driver of the enormous lorry looks old"
    assert row.tactic == "phrase book" and row.tested and not asked and not row.attempts


@pytest.mark.parametrize(
    ("mark", "threshold", "succeeds"),
    [("", 0.7, True), ("?", 0.7, False), ("?", 0.4, True), ("", 0.9, False)],
)
def test_the_doubts_of_several_phrases_add_up(book, mark, threshold, succeeds):
    book(f"quick > {mark}fast", f"big > {mark}large", f"old > {mark}aged")
    victim = linear(-0.5, dict.fromkeys(["quick", "big", "old"], -1))
    row = attack_one(TEXT, victim, small_model([]), attack="rewrite", guard_threshold=threshold)
    assert row.succeeded == succeeds


def test_a_phrase_is_doubted_for_what_it_does_to_the_next_words_and_not_for_being_rare(book):
    book("quick > fast | fleet")
    llm = small_model([], fluency={"fast driver": -20, "fleet": -30})
    row = attack_one(TEXT, linear(-1, {"quick": -2}), llm, attack="rewrite")
    assert row.adversarial_text == TEXT.replace("quick", "fleet")


def test_phrases_that_stand_side_by_side_are_not_joined(book):
    book("big > large", "lorry > truck")
    row = attack_one(TEXT, linear(-1, {"big": -1.5, "lorry": -1.5}), small_model([]), attack="rewrite")
    assert not row.succeeded and row.queries > 2


def test_after_the_judge_refuses_a_joined_text_another_is_tried(book):
    book("quick > fast | ?swift", "big > large")
    victim = linear(-1, {"quick": -1.5, "big": -1.5})
    llm = small_model([]) | {"judgements": lambda pair: Opinion("no" if "fast" in pair.edited else None, "")}
    assert "swift" in attack_one(TEXT, victim, llm, attack="rewrite").adversarial_text


@pytest.mark.parametrize(
    ("texts", "held"), [([], False), (["a quick driver of a big lorry looks old"], True)]
)
def test_a_row_holds_only_if_the_model_offered_something_too(book, texts, held):
    book("quick > fast")
    row = attack_one(TEXT, linear(5, {}), small_model(texts), attack="rewrite")
    assert (row.tested, row.held) == (held, held)


def test_the_book_leaves_the_model_half_of_a_small_budget(book):
    book(f"quick > {' | '.join(f'fast{letter}' for letter in 'abcdefghijklmnopqrstuvwxyz')}")
    llm = small_model([TEXT.replace("big", "large")])
    assert attack_one(TEXT, linear(-1, {"big": -2}), llm, attack="rewrite", budget=20).succeeded


def test_the_book_stays_out_of_other_languages(book):
    book("war > conflict")
    text = "das wetter war gestern wirklich nicht schön"
    assert not attack_one(text, linear(-1, {"war": -2}), small_model([]), attack="rewrite").succeeded
