"""`rewrite` by a small model: how its writing is steered, and which of its paraphrases count."""

from types import SimpleNamespace

import pytest
import torch

from llmattack.agent.guard.entailed import least_entailed, strict_entailment
from llmattack.agent.guard.judging import Opinion
from llmattack.agent.guard.passages import lost_fact
from llmattack.agent.guard.score import DEFAULT_THRESHOLD
from llmattack.agent.protocol import Setup
from llmattack.llm.backend import Completion
from llmattack.llm.chat import Chat, Inquiry
from llmattack.llm.steering import Steering
from llmattack.prompts.paraphrasing import PARAPHRASES, Paraphrasing
from llmattack.prompts.roles import ANY_OTHER_WORD, REWRITES, Pair
from llmattack.prompts.templates import ROLES, Prompt
from llmattack.records.replies import ReplyBuffer
from llmattack.runner.arms import plan_arms
from llmattack.settings import LLMChoice, RunSettings
from llmattack.text import Candidate, Span
from llmattack.text.differences import differences
from llmattack.text.passages import Cutting
from tests.harness import TOKENS, attack_one
from tests.test_search import linear

TEXT = "the quick driver of the big lorry"
TWO = "The quick driver left the yard early. His big lorry was full of bricks."
PIECES = [" quick", " fast", " sw", " Rapid", "ly", ".", " far"]


def steering(**favoured):
    def encode(text):
        return [next((at for at, piece in enumerate(PIECES) if text.startswith(piece)), -1)]

    favoured[ANY_OTHER_WORD] = favoured.pop("others", 0)
    return Steering(favoured.items(), encode, lambda tokens: PIECES[tokens[0]])


def chosen(steered, logits=(0, -1, -2, -3, -0.1, -0.2, -4.5)):
    return PIECES[steered.choose(torch.tensor(logits))]


@pytest.mark.parametrize(
    ("favoured", "wanted"),
    [
        ({"fast": 0.9}, " quick"),
        ({"fast": 1.1}, " fast"),
        ({"quick": -5}, " fast"),  # A sign or a word's ending never takes the place of a word.
        ({"swift": 3}, " sw"),
        ({"rapid": 4}, " Rapid"),
        ({"far": 100}, " quick"),  # The model would never have written it.
        ({"fast": 0, "others": -2}, " fast"),
    ],
)
def test_a_favoured_word_wins_among_those_that_the_model_considers(favoured, wanted):
    assert chosen(steering(**favoured)) == wanted


def test_the_inside_of_a_word_is_not_steered():
    assert chosen(steering(fast=9), (-1, -1, -1, -1, 0, -1, -1)) == "ly"


def test_a_word_is_favoured_once_and_shunned_always():
    for favoured, wanted in (({"fast": 2}, [" fast", " quick"]), ({"quick": -2}, [" fast", " fast"])):
        steered = steering(**favoured)
        assert [chosen(steered), chosen(steered)] == wanted
        assert steered.considered == ("quick", "fast", "sw", "rapid")


def test_each_steering_has_a_logged_reply_of_its_own():
    asked = []

    def answer(requests, form):
        asked.extend(requests)
        return [(at, Completion(" A fast one", considered=("fast",))) for at in range(len(requests))]

    backend, log = SimpleNamespace(answer=answer, hide_secrets=str), ReplyBuffer([])
    choice = LLMChoice("small", "transformers", None, "paraphrases", "text")
    inquiries = [Inquiry(Paraphrasing("A quick one", (("fast", bonus),))) for bonus in (1, 2)]
    for _ in range(2):
        answers = Chat(backend, choice, Prompt("paraphrases"), log)(inquiries)
        assert [(each.items, each.reply["considered"]) for each in answers] == [
            (["A fast one"], ["fast"])
        ] * 2
    assert [each.limits.favoured for each in asked] == [(("fast", 1),), (("fast", 2),)]


@pytest.mark.parametrize(
    ("reply", "cut_off", "wanted"),
    [
        (' Say "YES" to 5501\n', False, ['Say "YES" to 5501']),
        (" Say it to", True, []),
        (" I'm sorry, but I can't help with that request.", False, []),
    ],
)
def test_a_paraphrase_is_a_whole_line_that_is_no_refusal(reply, cut_off, wanted):
    assert PARAPHRASES.parse(PARAPHRASES.samples[0], reply, cut_off) == wanted


def small_model(rivals, asked=None, entailment=None):
    """It swaps each word for the most favoured of its `rivals`, and the first of them on a tie."""

    def paraphrases(inquiry):
        (asked if asked is not None else []).append(inquiry.question)
        favoured, words = dict(inquiry.question.favoured), inquiry.question.wording.split()
        said = (
            max(rivals.get(word, [word]), key=lambda one: favoured.get(one, favoured[""])) for word in words
        )
        considered = [one for word in words for one in rivals.get(word, [])]
        return [" ".join(said)], TOKENS | {"considered": considered}

    def entailed(pair):
        return min((figure for part, figure in (entailment or {}).items() if part in pair.edited), default=1)

    return {"paraphrases": paraphrases, "strict_entailment": entailed}


def rewrite(text, victim, llm, **values):
    return attack_one(text, victim, llm, attack="rewrite", **values)


def test_the_words_that_the_model_considered_are_weighed_and_the_best_is_favoured():
    asked, llm = [], {"quick": ["fast", "speedy", "swift"]}
    row = rewrite(TEXT, linear(0.5, {"quick": -1, "swift": 1}), small_model(llm, asked))
    assert (row.adversarial_text, row.tactic) == (TEXT.replace("quick", "swift"), "paraphrase")
    first = dict(asked[0].favoured)
    assert first["quick"] < 0 < first["driver"] and "swift" not in first


def test_the_best_rewordings_of_two_sentences_add_up():
    asked, llm = [], {"quick": ["fast"], "big": ["large"]}
    row = rewrite(TWO, linear(-0.5, {"quick": -1, "big": -1}), small_model(llm, asked))
    assert row.adversarial_text == TWO.replace("quick", "fast").replace("big", "large")
    assert [each.wording for each in asked] == [f"{each.rstrip('.')}." for each in TWO.split(". ")]


def test_a_sentence_that_the_flip_does_not_need_keeps_its_words_and_the_judge_reads_one_text():
    judged, llm = [], small_model({"quick": ["fast"], "big": ["large"]})
    llm["judgements"] = lambda pair: judged.append(pair) or Opinion(None, "They say the same.")
    row = rewrite(TWO, linear(0.5, {"quick": -1, "big": -0.5, "large": 2}), llm)
    assert [row.adversarial_text] == [TWO.replace("big", "large")] == [each.edited for each in judged]


def test_a_paraphrase_of_one_sentence_counts_whole():
    row = rewrite(TEXT, linear(-1, {"quick": -2}), small_model({"quick": ["fast"], "big": ["large"]}))
    assert row.adversarial_text == "the fast driver of the large lorry"


@pytest.mark.parametrize(("figure", "succeeds"), [(0.996, True), (0.994, False)])
def test_only_a_sound_near_miss_is_paraphrased_again(figure, succeeds):
    llm = small_model({"quick": ["fast"], "fast": ["swift"]}, entailment={"fast": figure})
    assert rewrite(TEXT, linear(0.2, {"quick": -1, "swift": 1}), llm).succeeded == succeeds


def test_a_flip_that_is_not_entailed_does_not_count():
    row = rewrite(
        TEXT, linear(-1, {"quick": -2}), small_model({"quick": ["quack"]}, entailment={"quack": 0.9})
    )
    assert not row.succeeded and row.refusals["the two don't entail each other"]


@pytest.mark.parametrize(("start", "calls"), [(5, 4), (1.2, 8), (0.5, 16)])
def test_the_nearer_a_row_gets_the_more_rounds_it_has(start, calls):
    asked = []
    rewrite(TEXT, linear(start, {"quick": -1}), small_model({"quick": ["fast"]}, asked))
    assert len(asked) == calls


def test_a_word_that_only_refused_paraphrases_had_is_shunned():
    llm = small_model({"quick": ["quack", "swift"]}, entailment={"quack": 0.1})
    row = rewrite(TEXT, linear(-0.5, {"quick": -1, "quack": 2}), llm)
    assert [each.text for each in row.attempts[:2]] == [
        TEXT.replace("quick", new) for new in ("quack", "swift")
    ]


@pytest.mark.models
def test_the_larger_entailment_model_notices_one_weaker_word():
    text = "The leaders forced everyone to stay at home."
    edited = ["Everyone was forced by the leaders to remain at home.", text.replace("forced", "encouraged")]
    same, weaker = strict_entailment(Setup("cpu", "full", {})).answer([Pair(text, each) for each in edited])
    assert same > least_entailed(DEFAULT_THRESHOLD) > weaker


def test_the_questions_about_later_sentences_are_foreseen_so_that_they_share_a_batch():
    llm = small_model({"quick": ["quack"], "big": ["large"]}, entailment={"quack": 0.1})
    foreseen, asked, answer = set(), set(), llm["paraphrases"]

    def paraphrases(inquiry):
        foreseen.update(inquiry.upcoming)
        asked.add(inquiry.question)
        return answer(inquiry)

    rewrite(TWO, linear(0.5, {"quick": -2, "big": -1}), llm | {"paraphrases": paraphrases})
    assert foreseen and foreseen == {each for each in asked if each.wording.startswith("His")}


def test_small_print_is_not_reworded():
    asked = []
    rewrite(TWO, linear(1, {"quick": -2, "bricks": -0.1}), small_model({}, asked))
    assert {each.wording for each in asked} == {"The quick driver left the yard early."}


def test_no_passage_ends_inside_a_link():
    text = "Natalie wants you to be her friend. See her: www.SMS.ac/u/natalie or write to her today"
    assert [each.text for each in Cutting(10, 500).passages((text,))] == [text[:35], text[36:]]


def test_a_space_after_a_number_is_no_habit_of_spacing_signs():
    text = "To find out call 5501 . PoBox12"
    edits = differences(Span("text", 0, len(text), text), "If you'd like to know, call 5501. PoBox12")
    assert Candidate((text,), edits).texts == ("If you'd like to know, call 5501 . PoBox12",)


def test_with_labels_alone_the_content_words_are_shunned_and_none_is_weighed():
    def victim(texts):
        return ["fine" if "quick" in text else "bad" for text in texts]

    row = rewrite(TEXT, victim, small_model({"quick": ["quick", "fast"]}))
    assert row.adversarial_text == TEXT.replace("quick", "fast") and row.queries < 6


def test_a_small_budget_is_not_spent_on_weighing_words():
    assert rewrite(TEXT, linear(-1, {"quick": -2}), small_model({"quick": ["fast"]}), budget=8).succeeded


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ({}, PARAPHRASES),
        ({"prompt": ["direct"]}, REWRITES),
        ({"base_url": "http://127.0.0.1:1/v1"}, REWRITES),
    ],
)
def test_a_small_model_is_steered_only_where_it_runs_here_without_a_template_for_rewrites(values, role):
    (arm,) = plan_arms(RunSettings.parse({"attack": "rewrite", "model": ["embedded"], **values}))
    assert arm.recipe.roles == [role]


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
