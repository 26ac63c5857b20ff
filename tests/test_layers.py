"""The layers that harden puts around a filter."""

import json
import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmattack.defences.backstop import MARKS, SLOTS, STRETCH, Backstop, runs_in, skeleton
from llmattack.defences.disguise import signs_of_disguise
from llmattack.defences.layers import Layers, windows_of
from llmattack.defences.mending import Mender
from llmattack.engine.oracle import Oracle
from llmattack.hardening import layering
from llmattack.hardening.alarms import OTHER_SCRIPTS, expected_rate
from llmattack.hardening.backstops import copies_to_learn, train_backstop
from llmattack.hardening.menders import train_mender
from llmattack.hardening.rows import Known, Split
from llmattack.settings import VictimSettings
from llmattack.text import Example
from llmattack.victims.function import FunctionVictim
from llmattack.victims.layered import Layered
from tests.filters import messages

SPAM = "claim your free prize and urgent bonus voucher"
ROWS = messages()
HAM = [text for text, label in ROWS if label == "ham"]


@pytest.fixture(scope="module")
def backstop():
    rng = random.Random(0)
    return train_backstop([copies_to_learn(text, rng) for text, label in ROWS if label == "spam"], HAM, rng)


@pytest.mark.parametrize(
    "text",
    [
        "FREE prize",
        "fr*ee pr😀ize",
        "free_prize",
        "freeee priiize",
        "fr33 pr1ze",
        "frее prizе",
        "𝐟𝐫𝐞𝐞 p r i z e",
    ],
)
def test_a_respelling_leaves_the_skeleton_as_it_was(text):
    assert skeleton(f"{text} now").replace("fr00", "fre") == "freprizenow"


def test_the_stored_weights_keep_their_meaning():
    """A folder of format 1 holds weights by these slots, so a change here needs a new format."""
    assert sorted(runs_in("Fr*ee £5 prize").slots.tolist())[:4] == [17, 76433, 95540, 136284]


@given(st.text(max_size=300), st.text(max_size=300))
def test_added_text_never_lowers_the_backstops_score(backstop, before, after):
    assert backstop(f"{before} {SPAM} {after}") >= backstop(SPAM) - 1e-4 > 0


def test_the_backstops_score_is_that_of_its_best_stretch(backstop):
    runs = runs_in(" ".join(text for text, _ in ROWS[:30]))
    sums = [backstop.weights[runs.within(start)].sum() for start in range(runs.length)]
    assert runs.length > 5 * STRETCH
    assert backstop.best_stretch(runs)[0] == pytest.approx(max(sums), abs=1e-3)


@pytest.mark.parametrize("number", ["80062", "8 0 0 6 2", "𝟖𝟎𝟎𝟔𝟐", "80\u200b062"])
def test_a_number_keeps_its_mark_however_it_is_written(number):
    marks = [slot for slot in runs_in(f"text win to {number} now").slots.tolist() if slot < MARKS]
    assert marks == [2]


def test_a_long_harmless_text_collects_no_score(backstop):
    assert backstop(" ".join(HAM)) < backstop(SPAM) / 3


@pytest.mark.parametrize(
    "text", [*OTHER_SCRIPTS, "see https://a.example/x_y_z_w_v?a=b+c=d", "a+b=c, 3rd B2B"]
)
def test_honest_text_is_not_taken_for_a_disguise(text):
    assert signs_of_disguise(text) < 3


@pytest.mark.parametrize(
    "text", ["cl*aim yo*ur fr*ee", "claim_your_free_prize", "clаim yоur frеe", "𝐜𝐥𝐚𝐢𝐦 𝐟𝐫𝐞𝐞"]
)
def test_a_disguise_is_seen(text):
    assert signs_of_disguise(text) >= 3


@given(st.lists(st.sampled_from(["word", "x" * 40, "!", "漢字漢字漢字", " " * 300]), max_size=60))
def test_every_window_is_small_and_a_short_message_is_whole_in_one(filler):
    text = " ".join([*filler, "free cash prize", *filler])
    windows = windows_of(text, 16) or [text]
    assert any("free cash prize" in window for window in windows)
    assert max(map(len, windows)) <= 16 * 16


def test_stored_layers_give_the_same_scores(backstop):
    layers = Layers("confusables", 16, 0.5, backstop, 2.0, 3.5, Mender(["prize"], ["prizze"]))
    again = Layers.restored(json.loads(json.dumps(layers.stored()), object_hook=_numbered))
    assert again.names == layers.names and len(again.names) == 5
    assert (
        again.fold("prіez prizze") == pickle.loads(pickle.dumps(again)).fold("prіez prizze") == "prize prizze"
    )
    for text in (SPAM, HAM[0], "a_b_c_d_e_f"):
        assert again.own_lead(text, text) == pytest.approx(layers.own_lead(text, text), abs=0.01)


def _numbered(values):
    return {int(key) if key.isdecimal() else key: value for key, value in values.items()}


def _first_words(texts):
    """Reads 20 words, and so misses what filler pushes out."""
    return [[0.1, 0.9] if "prize" in text.split()[:20] else [0.9, 0.1] for text in texts]


def _labels(layers, texts):
    victim = Layered(FunctionVictim(_first_words, "f", VictimSettings()), layers, 1, ("0", "1"), 100)
    answers = victim.predict([(text,) for text in texts], exact=True)
    assert all(answer.label == np.argmax(answer.logits) for answer in answers)
    return [answer.label for answer in answers]


def test_windows_find_a_message_that_the_classifier_never_reaches():
    texts = ["so " * 100 + "a prize", "so " * 100]
    assert _labels(Layers(), texts) == [0, 0]
    assert _labels(Layers(window=16, window_bar=0), texts) == [1, 0]


def test_folding_never_makes_a_filter_miss_what_it_caught():
    hidden = "\u200b ".join(["so"] * 3) + " prize"
    assert _labels(Layers("confusables"), ["a prіze", hidden, "a pie"]) == [1, 1, 0]


MENDER = Mender(["free", "reply", "claim", "prize", "rply", "to"], ["repy"])


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("Cliam your FREEE prizr", "Claim your FREE prize"),
        ("fr33 pr1z€ t0 you", "free prize to you"),
        ("cl@im fr*ee, r*ply", "claim free, reply"),
        ("fr ee, p r i z e, cl.aim, re🔹ply", "free, prize, claim, reply"),
        ("freeprize, claimit, free_gift", "free prize, claim it, free gift"),
    ],
)
def test_a_mender_gives_back_the_words_that_a_filter_catches_by(text, mended):
    assert MENDER(text) == mended


@pytest.mark.parametrize(
    "text", ["a tree, a price and a clam", "repy", "call 80062 for £5", "t", *OTHER_SCRIPTS]
)
def test_a_mender_leaves_real_words_slang_and_numbers(text):
    assert MENDER(text) == text


def test_a_mender_stores_no_number_and_no_word_of_a_single_row():
    caught = ["the prize for Wojciech, 07700900123", "the prize, 07700900123", "the end"]
    mender = train_mender(caught, ["the prizze", "the prizze is", "the priez"])
    assert (mender.words, mender.kept) == (["prize", "the"], ["prizze"])


def test_mending_takes_a_small_edit_from_an_attacker():
    texts = ["a prizr", "a price"]
    assert (_labels(Layers(), texts), _labels(Layers(mender=MENDER), texts)) == ([0, 0], [1, 0])


def test_a_bar_just_above_the_highest_score_is_not_taken_for_safe():
    scores = np.random.default_rng(0).exponential(size=400)
    bar = scores.max() + 0.01
    assert math.exp(-bar) / 3 < expected_rate(scores, bar) < 3 * math.exp(-bar)


def _shortness(texts):
    """Filler talks it down, and a window then has only a small lead."""
    return [0.6 if "prize" in text and len(text) < 160 else 0.1 for text in texts]


@pytest.mark.parametrize(("has_test_rows", "finds"), [(True, True), (False, False)])
def test_rows_that_the_classifier_may_know_justify_no_low_bar_for_windows(has_test_rows, finds, monkeypatch):
    monkeypatch.setattr(layering, "train_backstop", lambda *rows: Backstop(np.zeros(SLOTS, np.float32)))
    own = [(text, int(label == "spam")) for text, label in ROWS[:120] if label == "ham" or "prize" in text]
    rows = [Known(Example(at, (text,)), label) for at, (text, label) in enumerate(own)]
    oracle = Oracle(FunctionVictim(_shortness, "f", VictimSettings()))
    split = Split(rows, rows, 1, {0: "ham", 1: "spam"}, has_test_rows)
    layers, _ = layering.filter_layers(oracle, split, 0.005, None, random.Random(0))
    assert (layers.window_bar < 0.5) == finds
