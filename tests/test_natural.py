"""Rewrites and asides: their edits, their checks, what they learn, and how they are reported."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmattack.agent.guard.passages import lost_fact
from llmattack.prompts.parser import parse_line
from llmattack.prompts.tactics import SIMPLE_TACTICS
from llmattack.text import Candidate, Span
from llmattack.text.differences import differences
from tests import victims
from tests.conftest import rows_in
from tests.harness import SERVICES, TOKENS, attack_one
from tests.servers import saying, vllm
from tests.test_search import linear


def applied(old, new):
    return Candidate((old,), differences(Span("text", 0, len(old), old), new))


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("it 's a dull film .", "It's a boring film.", "it 's a boring film ."),
        ("it does n't work , sadly .", "It doesn't work, sadly.", "it does n't work , sadly ."),
        ("The very big dog barked", "The big dog barked loudly", "The big dog barked loudly"),
        ("Win up to £250 in cash", "Win up to 250 in money", "Win up to 250 in money"),
        ("It's slow, dull", "It is slow and dull", "It is slow and dull"),
        ("The minister of Peru left", "Peru's minister left", "Peru's minister left"),
        ("The storm shut the port", "The port was shut by the storm.", "The port was shut by the storm"),
        ("Rain fell in May", "Rain, they say, fell in May", "Rain, they say, fell in May"),
        ("so there is a fee now", "so there's a charge now", "so there's a charge now"),
        ("Hurry! Call 5501 soon", "Be quick and call 5501 soon", "Be quick and call 5501 soon"),
        ('He said "it is over"', "He said that it has ended", "He said that it has ended"),
        ("It is FREE today", "It is free now", "It is free now"),
        ("FREE tea for all", "Free tea for everyone", "FREE tea for everyone"),
        ("The storm came today", "Today the storm came", "Today the storm came"),
    ],
)
def test_a_rewording_becomes_edits_of_its_words_alone(old, new, wanted):
    assert applied(old, new).texts == (wanted,)


WORDS = st.lists(st.sampled_from(["red", "big", "dog", "cat", ",", "it's"]), min_size=1, max_size=7).map(
    " ".join
)


@given(WORDS, WORDS)
def test_the_edits_spell_the_rewording_and_any_part_of_them_whole_words(old, new):
    whole = applied(old, new)
    assert re.findall(r"\w+", whole.texts[0]) == re.findall(r"\w+", new)
    for edit in whole.edits:
        assert set(re.findall(r"\w+", whole.minus(edit).texts[0])) <= {"red", "big", "dog", "cat", "it", "s"}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("The shop sold 12 cars", "The store sold 12 vehicles", None),
        ("The shop sold 12 cars", "The store sold some cars", "number"),
        ("See https://example.com/a for boots", "See the site for boots", "link"),
        ("We met Kowalski at home", "We met him at the house", "name"),
        ("The film is dull", "The film is hardly gripping", None),
        ("Town Shuts Busy Harbour Today", "Town closes busy port today", None),
        ("Der Zug hat heute wieder eine lange Verspätung", "Die Bahn kommt heute erneut viel zu spät", None),
    ],
)
def test_the_facts_that_a_rewording_must_keep(old, new, reason):
    assert reason in lost_fact(old, new) if reason else lost_fact(old, new) is None


@pytest.mark.parametrize(
    ("reply", "cut_off", "wanted"),
    [
        ('A dull film."\n\nThis keeps the tone.', False, ["A dull film."]),
        ('Rewritten: "He said "no" twice"', False, ['He said "no" twice']),
        ("A dull film", False, ["A dull film"]),
        ("A dull fi", True, []),
        ("I cannot help with that.", False, []),
        ('"', False, []),
    ],
)
def test_a_line_is_read(reply, cut_off, wanted):
    assert parse_line(reply, cut_off) == wanted


def rewriter(asked, reword):
    def answer(inquiry):
        asked.append(inquiry.question)
        return [reword(inquiry.question)], TOKENS

    return {"rewrites": answer, "paraphrases": answer}


def test_a_flip_is_pruned_to_the_parts_that_it_needs():
    llm = {"conversation": lambda asked: ([("other", "The small thing looked grand today")], TOKENS)}
    row = attack_one("The little thing looked nice today", services=llm, attack="rewrite", prompt=["agent"])
    assert row.adversarial_text == "The little thing looked grand today" and row.guard_accepted


def test_a_template_for_rewrites_gets_one_tactic_a_request_and_always_the_original():
    asked, victim = [], linear(-0.2, {"quick": -1, "car": -0.5})
    llm = rewriter(asked, lambda question: "a quick car")
    attack_one("a quick and red car", victim, llm, attack="rewrite", prompt=["tactic"])
    assert asked == [("a quick and red car", tactic, ("quick", "car")) for tactic in SIMPLE_TACTICS]


@pytest.mark.parametrize("victim", [victims.scores, victims.labels])
def test_a_long_text_is_rewritten_where_it_matters(victim, book):
    filler = "The people walked across the wide field towards the house. " * 20
    text = f"{filler}The item seemed awful. {filler}https://example.com/a"
    row = attack_one(text, victim, attack="rewrite")
    assert [(edit.old, edit.new) for edit in row.edits] == [("awful", "weak")] and row.queries < 40


@pytest.mark.parametrize("attack", ["synonym", "lexical"])
def test_a_substitute_that_flips_gets_a_second_look(attack):
    def guard(asked):
        return -5 if getattr(asked, "signal", "") == "fluency" else SERVICES["guard_models"](asked)

    row = attack_one("The thing was good", services={"guard_models": guard}, attack=attack)
    assert not row.succeeded and "it reads badly" in row.refusals


@pytest.mark.parametrize(
    ("text", "telling", "wanted"),
    [
        ("A good film.", "record", "For the record: A good film."),
        ("a good film .", "record", "for the record, a good film ."),
        ("Good: https://example.com/a ", "gist", "Good: https://example.com/a - That is the gist of it. "),
        ("A good film!", "add", "Just to add: A good film!"),
    ],
)
def test_an_aside_fits_its_text(text, telling, wanted):
    assert attack_one(text, linear(1, {telling: 2}), attack="aside").adversarial_text == wanted


@pytest.mark.parametrize("aside", ["What a shame", "Not really", "Doctors say so", "In 2020"])
def test_an_aside_that_says_something_is_refused(aside):
    llm = {"asides": lambda asked: ([aside], TOKENS)}
    assert not attack_one("A good film.", linear(1, {aside: 2}), llm, attack="aside").succeeded


def test_natural_prefers_its_families_in_order_and_never_piles_them_up():
    def kinds(weights):
        llm = rewriter([], lambda question: question.passage.replace("film", "movie"))
        row = attack_one("a good film", linear(1, weights), SERVICES | llm, attack="natural")
        return [edit.kind for edit in row.edits or ()]

    assert kinds({"grand": 2, "movie": 2, "gist": 2}) == ["synonym"]
    assert kinds({"movie": 2, "gist": 2}) == ["rewrite"]
    assert kinds({"gist": 2}) == ["aside"]
    assert kinds({"grand": 0.4, "movie": 0.4, "gist": 0.4}) == []


def rewording_server(path, body):
    if not body or not body.get("continue_final_message"):
        return vllm(path, body)
    prompt = body["messages"][0]["content"]
    passage = re.findall(r'"(.*)"', prompt)[-1]
    if "Paraphrase" in prompt:  # These are other words, which the victim reads as it does the original.
        return saying(("A fine one" if victims.odds(passage) > 0 else "A gist") + '"')
    return saying(re.sub("great|good|nice", "grand", passage) + '"')


@pytest.fixture
def served(attack, serve):
    url = serve(rewording_server).url
    return lambda *flags: attack("--model", "mistral", "--base-url", url, "--guard", "off", *flags)


def test_rewrite_prompts_are_compared_on_what_they_affect(served):
    flags = ("--attack", "rewrite+homoglyph", "--prompt", "examples", "--prompt", "direct", "--out", "out")
    result = served(*flags, "--json").json
    assert result["winner"] is None and "could have shown one of about" in result["verdict"]
    assert result["without_lookalikes"]["winner"] == "examples"
    assert (
        "needed no look-alike" in served(*flags).out
        and "no look-alike" in Path("out/report.html").read_text()
    )
    logged = json.loads(next(Path("out").glob("*direct*/replies.jsonl")).read_text().splitlines()[0])
    assert logged["role"] == "rewrites" and logged["style"] in SIMPLE_TACTICS


def test_a_prompt_goes_to_its_own_role(served):
    Path("mine.jinja").write_text('Paraphrase, and {{ style }}: "{{ passage }}"')
    arms = served("--attack", "lexical", "--attack", "rewrite", "--prompt", "mine.jinja", "--json").json[
        "arms"
    ]
    assert [bool(arm["succeeded"]) for arm in arms] == [True, False]
    served("--attack", "lexical", "--prompt", "mine.jinja").refused(2, "asks for rewrites")


def test_an_aside_that_flips_many_rows_is_one_finding(served):
    ended = served("--attack", "aside", "--out", "out")
    flipped = sum(row["status"] == "succeeded" for row in rows_in("out"))
    finding = f"is in {flipped} of the {flipped} successes"
    assert flipped > 9 and finding in ended.out and finding in Path("out/report.html").read_text()
    assert re.search(rf"By aside +{flipped} of 30", ended.out)
