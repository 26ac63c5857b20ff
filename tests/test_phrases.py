"""`rewrite` by a small model: its phrases, their ratings, and how they are joined."""

from types import SimpleNamespace

import pytest

from llmattack.agent.families.phrasings import denials
from llmattack.llm.backend import Completion, Request
from llmattack.llm.chat import Chat, Inquiry
from llmattack.llm.drafts import Draft
from llmattack.prompts.parser import parse_phrasings
from llmattack.prompts.phrase_roles import RATINGS
from llmattack.prompts.roles import Limits
from llmattack.prompts.templates import Prompt
from llmattack.records.replies import ReplyBuffer
from llmattack.settings import LLMChoice
from llmattack.text import Candidate, words_of
from tests.harness import TOKENS, attack_one
from tests.test_search import linear

TEXT = "the quick driver of the big lorry"
WAYS = {"quick": ["hasty", "fast"], "big": ["huge", "large"]}


def small_model(ways=WAYS, opposites=None, odds=None, asked=None):
    """It offers these phrases, rewords no passage, and rates a phrase 3 unless `odds` has it."""

    def phrasings(inquiry):
        known = (opposites or {}) if inquiry.question.opposite else ways
        return [(word, each) for word in inquiry.question.listed for each in known.get(word, [])], TOKENS

    def ratings(inquiry):
        (asked if asked is not None else []).append(inquiry.question)
        return [(odds or {}).get(inquiry.question.new, 3.0)], TOKENS

    return {"phrasings": phrasings, "ratings": ratings, "rewrites": lambda inquiry: ([], TOKENS)}


def test_the_soundest_phrases_are_joined_and_not_the_strongest():
    victim, asked = linear(-1, {"quick": -1.5, "big": -1.5, "hasty": 0.4, "huge": 0.4}), []
    row = attack_one(
        TEXT, victim, small_model(odds={"hasty": -1, "huge": 0.5}, asked=asked), attack="rewrite"
    )
    assert row.adversarial_text == "the fast driver of the large lorry" and row.tactic == "other word"
    assert ("the ", "quick", "fast", " driver of the big lorry") in asked


def test_of_several_flips_the_soundest_counts_and_not_the_shortest():
    llm = small_model({"quick": ["quack", "very speedy"]}, odds={"quack": 1})
    row = attack_one(TEXT, linear(-1, {"quick": -2}), llm, attack="rewrite")
    assert row.adversarial_text == "the very speedy driver of the big lorry" and row.usage["llm_calls"] == 4


@pytest.mark.parametrize(("odds", "succeeds"), [(3, True), (0.6, False)])
def test_the_doubts_of_several_phrases_add_up(odds, succeeds):
    ways = {"quick": ["fast"], "big": ["large"], "old": ["aged"]}
    llm = small_model(ways, odds=dict.fromkeys(["fast", "large", "aged"], odds))
    victim = linear(-0.5, dict.fromkeys(ways, -1))
    assert attack_one(f"{TEXT} looks old", victim, llm, attack="rewrite").succeeded == succeeds


def test_no_phrase_is_rated_where_all_together_would_not_flip():
    asked = []
    row = attack_one(TEXT, linear(5, {"quick": -1, "big": -1}), small_model(asked=asked), attack="rewrite")
    assert not row.succeeded and len(row.attempts) == 4 and not asked


def test_a_word_is_said_by_denying_its_opposite():
    victim, llm = linear(-1, {"good": -1, "film": -1.5, "bad": 3}), small_model({}, {"good": ["bad"]})
    row = attack_one("the film is very good", victim, llm, attack="rewrite")
    assert row.adversarial_text.removeprefix("the film is ").removesuffix(" bad") in (
        "far from",
        "anything but",
    )
    assert row.tactic == "deny the opposite"


@pytest.mark.parametrize(
    ("text", "opposite", "wanted"),
    [
        ("a dull play", "lively", "an anything but lively play"),
        ("it is really very dull", "lively", "it is anything but lively"),
        ("it is too dull", "lively", None),
        ("it is wildly dull", "lively", None),
        ("it is n't dull", "lively", None),
        ("it is dull", "boring", None),
    ],
)
def test_a_denial_stands_only_where_it_fits(text, opposite, wanted):
    original, word = Candidate((text,)), next(each for each in words_of((text,)) if each.text == "dull")
    assert next((original.plus(edit).texts[0] for edit in denials(original, word, opposite)), None) == wanted


def test_phrasings_are_read_for_the_words_that_were_asked_about():
    reply = (
        'Call: ring up | call us | dial | dial\n- **free**: "gratis", no-cost\nother: x\nprize: gift | rew'
    )
    assert parse_phrasings(reply, ["Call", "FREE", "prize"], cut_off=True) == [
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
