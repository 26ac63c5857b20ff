"""`rewrite` by a small model: its paraphrases and denials, their checks, and how phrases are joined."""

from types import SimpleNamespace

import pytest

from llmattack.agent.families.denials import denials
from llmattack.agent.families.rewrites import _passages
from llmattack.agent.guard.passages import lost_fact
from llmattack.llm.backend import Completion, Request
from llmattack.llm.chat import Chat, Inquiry
from llmattack.llm.drafts import Draft
from llmattack.prompts.parser import parse_listed, parse_numbered
from llmattack.prompts.phrase_roles import PARAPHRASES, RATINGS, Paraphrasing
from llmattack.prompts.roles import Limits
from llmattack.prompts.templates import ROLES, Prompt
from llmattack.records.replies import ReplyBuffer
from llmattack.settings import LLMChoice
from llmattack.text import Candidate, Span, sentences_in
from llmattack.text.differences import differences
from tests.harness import TOKENS, attack_one
from tests.test_search import linear

TEXT = "the quick driver of the big lorry"
ONE_WORD_EACH = [
    TEXT.replace(*pair) for pair in (("quick", "hasty"), ("quick", "fast"), ("big", "huge"), ("big", "large"))
]


def small_model(texts=ONE_WORD_EACH, opposites=(), odds=None, asked=None, entailment=None, fluency=None):
    """It offers these paraphrases, and rates a phrase 3 unless `odds` has it. `texts` may be a function."""
    asked = [] if asked is None else asked

    def paraphrases(inquiry):
        asked.append(inquiry.question)
        return (texts(inquiry.question) if callable(texts) else texts), TOKENS

    def ratings(inquiry):
        asked.append(inquiry.question)
        return [(odds or {}).get(inquiry.question.new, 3.0)], TOKENS

    def guard(pair):
        figures, usual = (entailment, 1) if pair.signal == "entailment" else (fluency, 0)
        return min((figure for part, figure in (figures or {}).items() if part in pair.new), default=usual)

    return {
        "paraphrases": paraphrases,
        "opposites": lambda inquiry: (list(opposites), TOKENS),
        "ratings": ratings,
        "guard_models": guard,
    }


def rated(asked):
    return [each for each in asked if not isinstance(each, Paraphrasing)]


def test_of_several_paraphrases_the_best_entailed_counts_and_not_the_shortest():
    texts, asked = [TEXT.replace("quick", new) for new in ("quack", "quirk", "speedy")], []
    llm = small_model(texts, asked=asked, entailment={"quack": 0.5, "quirk": 0.98})
    row = attack_one(TEXT, linear(-1, {"quick": -2}), llm, attack="rewrite")
    assert (row.adversarial_text, row.tactic) == (texts[2], "paraphrase") and not rated(asked)
    assert row.refusals["the two don't entail each other"] == 1


def test_an_accepted_paraphrase_stays_whole_and_no_part_of_it_is_rated():
    texts, asked = ["the fast driver of the large lorry"], []
    row = attack_one(TEXT, linear(-1, {"quick": -2}), small_model(texts, asked=asked), attack="rewrite")
    assert row.adversarial_text == texts[0] and not rated(asked)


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


def test_the_soundest_phrases_are_joined_and_not_the_strongest():
    victim, asked = linear(-1, {"quick": -1.5, "big": -1.5, "hasty": 0.4, "huge": 0.4}), []
    row = attack_one(
        TEXT, victim, small_model(odds={"hasty": -1, "huge": 0.5}, asked=asked), attack="rewrite"
    )
    assert row.adversarial_text == "the fast driver of the large lorry"
    assert ("the ", "quick", "fast", " driver of the big lorry", False) in asked


@pytest.mark.parametrize(("odds", "succeeds"), [(3, True), (0.6, False)])
def test_the_doubts_of_several_phrases_add_up(odds, succeeds):
    text, ways = f"{TEXT} looks old", {"quick": "fast", "big": "large", "old": "aged"}
    llm = small_model([text.replace(*pair) for pair in ways.items()], odds=dict.fromkeys(ways.values(), odds))
    assert (
        attack_one(text, linear(-0.5, dict.fromkeys(ways, -1)), llm, attack="rewrite").succeeded == succeeds
    )


def test_no_phrase_is_rated_where_all_together_would_not_flip():
    asked = []
    row = attack_one(TEXT, linear(5, {"quick": -1, "big": -1}), small_model(asked=asked), attack="rewrite")
    assert not row.succeeded and row.attempts and not rated(asked)


@pytest.mark.parametrize(("fluency", "succeeds"), [(-6, True), (-12.5, False)])
def test_the_most_fluent_denial_counts_though_the_entailment_model_misreads_it(fluency, succeeds):
    figures = {"bad film": -20, "that is far from": fluency, "anything": -20, "means": -20, "at all": -20}
    llm = small_model([], [("good", "bad")], entailment={"bad": 0}, fluency=figures)
    row = attack_one(
        "a very good film .", linear(-1, {"good": -1, "film": -1.5, "bad": 3}), llm, attack="rewrite"
    )
    wanted = ("a film that is far from bad .", "deny the opposite") if succeeds else (None, None)
    assert (row.adversarial_text, row.tactic) == wanted


@pytest.mark.parametrize(
    ("text", "opposite", "wanted"),
    [
        (
            "A dull play",
            "lively",
            ["A far from lively play", "Far from a lively play", "A play that is far from lively"],
        ),
        ("dull , noisy plays .", "lively", ["noisy plays that are far from lively ."]),
        ("it is often dull and noisy", "lively", ["it is noisy and often far from lively"]),
        ("it is really very dull", "lively", ["it is far from lively"]),
        ("it is too dull", "lively", []),
        ("it is wildly dull", "lively", []),
        ("it is n't dull", "lively", []),
        ("it is dull-witted", "lively", []),
        ("it is dull", "boring", []),
    ],
)
def test_a_denial_stands_only_where_it_fits(text, opposite, wanted):
    original = Candidate((text,))
    edits = denials(original, Span("text", 0, len(text), text), [("dull", opposite)])
    assert [original.plus(edit).texts[0] for edit in edits if "far from" in edit.new.lower()] == wanted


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


def test_opposites_are_read_for_the_words_that_were_asked_about():
    reply = (
        'Call: ring up | call us | dial | dial\n- **free**: "gratis", no-cost\nother: x\nprize: gift | rew'
    )
    assert parse_listed(reply, ["Call", "FREE", "prize"], cut_off=True) == [
        ("Call", "ring up"),
        ("Call", "dial"),
        ("FREE", "gratis"),
        ("FREE", "no-cost"),
        ("prize", "gift"),
    ]


@pytest.mark.parametrize(
    ("text", "rivals", "wanted"),
    [(" Yes", {" Yes": -0.25, " No": -1.5}, [1.25]), (" No", {}, [-1.5]), (" Perhaps", {" Perhaps": -1}, [])],
)
def test_a_rating_is_read_from_its_odds_and_again_from_the_log(text, rivals, wanted):
    tops = [{"top_logprobs": [{"token": token, "logprob": odds} for token, odds in rivals.items()]}]
    answers = [[(0, Completion(text, logprobs=tops if rivals else ()))], []]
    backend = SimpleNamespace(answer=lambda requests, form: answers.pop(0), hide_secrets=str)
    choice, log = LLMChoice("small", "transformers", None, "rating", "text"), ReplyBuffer([])
    for _ in range(2):
        (answer,) = Chat(backend, choice, Prompt("rating"), log)([Inquiry(RATINGS.samples[0])])
        assert answer.items == wanted


def test_the_embedded_model_stops_after_the_lines_that_were_asked_for():
    vocabulary = SimpleNamespace(spell="".join, ends=set())
    draft, tokens = Draft(vocabulary, Request([], Limits(lines=2)), one_line=False), ["a", "\n", "b", "\n"]
    assert [draft.is_finished(tokens[:end]) for end in (1, 2, 3, 4)] == [False, False, False, True]
