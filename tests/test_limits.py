"""An attack's work and memory grow no faster than its input."""

import random
import tracemalloc

import pytest

from llmattack.agent.recipes import RECIPES
from llmattack.text import Candidate, Edit, words_of
from tests import victims
from tests.harness import attack_one, attack_rows


def article(words):
    return " ".join(random.Random(words).choices(["house", "paper", "the", "across", "people"], k=words))


def steady(texts):
    return [0.9] * len(texts)


@pytest.mark.parametrize("name", [name for name in RECIPES if RECIPES[name].search.name == "paper"])
def test_a_longer_text_takes_no_more_queries(name):
    few = {"bert": lambda gap: [], "wordnet": lambda word: ["thing"]}
    short, long = (attack_one(article(words), steady, few, attack=name).queries for words in (900, 2700))
    assert long < 1.3 * short


@pytest.mark.parametrize("name", ["hg1", "deepwordbug", "pwws"])
def test_the_deciding_word_of_a_long_text_is_still_found(name):
    row = attack_one(f"{article(1200)} great {article(400)} thing", victims.scores, attack=name)
    assert [edit.old for edit in row.edits] == ["great"]


def peak(*args, **settings):
    tracemalloc.start()
    attack_rows(*args, **settings)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def test_a_long_texts_candidates_are_not_all_held_at_once():
    text = " ".join(["x" * 400] * 250)
    assert peak([text], steady, attack="deepwordbug", budget=300) < 100 * len(text)


def test_many_long_rows_take_no_more_memory_than_a_few():
    rows = [f"{number} " + " ".join(["x" * 500] * 200) for number in range(24)]
    few, many = (peak(some, steady, attack="deepwordbug", budget=10) for some in (rows[:4], rows))
    assert many < 3 * few


def test_joining_edits_does_not_compare_each_with_each(monkeypatch):
    compared, overlaps = [], Edit.overlaps
    monkeypatch.setattr(Edit, "overlaps", lambda *pair: compared.append(1) or overlaps(*pair))
    text = article(500)
    edits = [word.becomes("x", "test") for word in words_of([text])]
    assert Candidate((text,)).plus(*edits[::2]).plus(*edits[1::2]).texts == (" ".join("x" * 500),)
    assert len(compared) < 1000


@pytest.mark.parametrize("name", ["homoglyph", "hg1", "lexical"])
def test_an_endless_word_is_edited_at_its_start_and_put_to_no_model(name):
    seen, asked = [], []
    llm = {"substitutes": asked.append}
    attack_one("o" * 3000, lambda texts: seen.extend(texts) or steady(texts), llm, attack=name, guard="off")
    assert not asked and all(text[200:].isascii() for text in seen)
