"""`rewrite` by a small model: its paraphrases, and their checks."""

from types import SimpleNamespace

import pytest

from llmattack.agent.families.rewrites import _passages
from llmattack.agent.guard.passages import lost_fact
from llmattack.llm.backend import Request
from llmattack.llm.drafts import Draft
from llmattack.prompts.paraphrasing import PARAPHRASES
from llmattack.prompts.parser import parse_numbered
from llmattack.prompts.roles import Limits
from llmattack.prompts.templates import ROLES, Prompt
from llmattack.text import Candidate, Span, sentences_in
from llmattack.text.differences import differences
from tests.harness import TOKENS, attack_one
from tests.test_search import linear

pytestmark = pytest.mark.usefixtures("book")

TEXT = "the quick driver of the big lorry"


def small_model(texts=(), asked=None, entailment=None, strict=None, fluency=None):
    """It offers these paraphrases, and `texts` may be a function. The dicts score parts of texts."""
    asked = [] if asked is None else asked

    def paraphrases(inquiry):
        asked.append(inquiry.question)
        return (texts(inquiry.question) if callable(texts) else texts), TOKENS

    def lowest(figures, text, usual):
        return min((figure for part, figure in (figures or {}).items() if part in text), default=usual)

    def guard(pair):
        return (
            lowest(entailment, pair.new, 1) if pair.signal == "entailment" else lowest(fluency, pair.new, 0)
        )

    return {
        "paraphrases": paraphrases,
        "guard_models": guard,
        "strict_entailment": lambda pair: lowest(strict, pair.edited, 1),
    }


def test_of_several_paraphrases_the_best_entailed_counts_and_not_the_shortest():
    texts = [TEXT.replace("quick", new) for new in ("quack", "quirk", "speedy")]
    llm = small_model(texts, entailment={"quack": 0.5}, strict={"quirk": 0.996})
    row = attack_one(TEXT, linear(-1, {"quick": -2}), llm, attack="rewrite")
    assert (row.adversarial_text, row.tactic) == (texts[2], "paraphrase")
    assert row.refusals["the two don't entail each other"] == 1


@pytest.mark.parametrize(("figure", "succeeds"), [(0.99, False), (0.996, True)])
def test_the_larger_entailment_model_has_the_last_word(figure, succeeds):
    llm = small_model([TEXT.replace("quick", "hasty")], strict={"hasty": figure})
    assert attack_one(TEXT, linear(-1, {"quick": -2}), llm, attack="rewrite").succeeded == succeeds


def test_an_accepted_paraphrase_stays_whole():
    texts = ["the fast driver of the large lorry"]
    row = attack_one(TEXT, linear(-1, {"quick": -2}), small_model(texts), attack="rewrite")
    assert row.adversarial_text == texts[0]


def test_a_near_miss_is_paraphrased_again_and_a_far_one_is_not():
    steps = {
        TEXT: ["the fast driver of the big lorry"],
        "the fast driver of the big lorry": ["the fast driver of the large lorry"],
    }
    for bias, succeeds in ((-1, True), (1, False)):
        asked = []
        llm = small_model(lambda one: [] if one.casual else steps.get(one.passage, []), asked=asked)
        row = attack_one(TEXT, linear(bias, {"quick": -1.5, "big": -1.5}), llm, attack="rewrite")
        assert row.succeeded == succeeds and len(asked) == 2 + succeeds


def test_only_words_with_synonyms_are_banned_and_never_in_capitals():
    text, asked = "Claim the Orange deal for six months or send STOP", []
    weights = dict.fromkeys(["Claim", "Orange", "months", "STOP"], -1)
    attack_one(text, linear(1, weights), small_model([], asked=asked), attack="rewrite")
    plain, casual = (PARAPHRASES.limits(each, "text").avoid for each in asked)
    assert not plain and set(casual) == {"claim", "Claim", "stop", "Stop"}


def test_a_template_for_rewrites_still_serves_a_small_model():
    row = attack_one(
        "The thing was great.", services={"paraphrases": None}, attack="rewrite", prompt=["direct"]
    )
    assert row.succeeded


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("closed for 2 weeks", "shut for two weeks", True),
        ("three cases", "3 cases", True),
        ("txt 2 claim", "text to claim", True),
        ("2 weeks to go", "some weeks to go", False),
        ("it costs £2", "it is cheap to get", False),
        ("2 claim 2 gifts", "to claim gifts", False),
        ("3 cases", "two cases", False),
    ],
)
def test_a_digit_may_be_spelled_out_but_not_lost(old, new, is_kept):
    assert (lost_fact(old, new) is None) == is_kept


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_the_variables_of_each_built_in_template_give_its_own_role(role):
    assert {Prompt(name).role for name in role.built_in} == {role}


def test_paraphrases_are_read_without_a_line_that_was_cut_off():
    reply = '1. 1. One way\n2. "Another way"\nHope this helps\n3. One way\n4. A last'
    assert parse_numbered(reply, cut_off=True) == ["One way", "Another way"]


@pytest.mark.parametrize("line", ["I'm sorry, but I can't help with that request.", "None"])
def test_a_refusal_is_no_paraphrase(line):
    assert parse_numbered(f"1. {line}\n2. One way", cut_off=False) == ["One way"]


@pytest.mark.parametrize(
    ("link", "before", "after"),
    [
        ("www.SMS.ac/u/natalie", 30, 0),
        ("www.SMS.ac/u/natalie", 120, 60),
        ("www.example.com/find?Who=me!Now", 30, 0),
        (f"www.example.com/{'a' * 400}", 2, 60),
    ],
    ids=["full stop", "long sentences", "question mark", "long link"],
)
def test_no_passage_ends_inside_a_link(link, before, after):
    text = f"Natalie {'really ' * before}wants a friend. See her: {link} or write {'really ' * after}soon"
    passages = [each.text for each in _passages("text", text, 250)]
    assert sum(link in each for each in passages) == 1


def test_no_sentence_begins_inside_a_link():
    assert sentences_in("See www.SMS.ac/u/natalie now. Bye.") == ["See www.SMS.ac/u/natalie now.", "Bye."]


def test_a_space_after_a_number_is_no_habit_of_spacing_signs():
    text = "To find out call 5501 . PoBox12"
    edits = differences(Span("text", 0, len(text), text), "If you'd like to know call 5501 . PoBox12")
    assert Candidate((text,), edits).texts == ("If you'd like to know call 5501 . PoBox12",)


def test_the_embedded_model_stops_after_the_lines_that_were_asked_for():
    vocabulary = SimpleNamespace(spell="".join, ends=set())
    draft, tokens = Draft(vocabulary, Request([], Limits(lines=2)), one_line=False), ["a", "\n", "b", "\n"]
    assert [draft.is_finished(tokens[:end]) for end in (1, 2, 3, 4)] == [False, False, False, True]
