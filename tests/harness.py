"""The real engine and searches, with plain functions in place of every model."""

from functools import partial

from llmattack.agent.protocol import LLM
from llmattack.agent.recipes import RECIPES
from llmattack.api.arms import plan_arms
from llmattack.engine.local import Engine
from llmattack.engine.oracle import Oracle
from llmattack.engine.referee import Job, Rules
from llmattack.records.settings import RunSettings
from llmattack.text import Example
from llmattack.victims.function import FunctionVictim
from tests import victims
from tests.servers import SYNONYMS

_TOKENS = {"prompt_tokens": 1, "completion_tokens": 1}


def _near(word):
    return SYNONYMS.get(word.lower(), [])


SERVICES = {
    LLM: lambda asked: (_near(asked.context.word), _TOKENS),
    "guard": lambda question: list(range(len(question.options))),
    "vectors": _near,
    "wordnet": _near,
    "similarity": lambda pair: 0.9,
    "bert": lambda gap: _near(gap.context.word) or ["grand", "weak"],
}


def guard_that(passes):
    return {
        "guard": lambda asked: [
            place for place, option in enumerate(asked.options) if all(map(passes, option))
        ]
    }


def attack_rows(rows, victim=victims.scores, services=None, **values):
    settings = RunSettings.parse(values)
    (arm,) = plan_arms(settings)
    answers = SERVICES | (services or {})
    helpers = {
        service: partial(map, answers[getattr(service, "__name__", service)])
        for service in RECIPES[arm.attack].services
    }
    oracle = Oracle(FunctionVictim(victim, "test", settings))
    engine = Engine(Rules(arm, settings.seed, "all", False), oracle, oracle, helpers, {}, settings.batch_size)
    jobs = (Job(Example(number, (row,) if isinstance(row, str) else row)) for number, row in enumerate(rows))
    return sorted(engine.attack(jobs), key=lambda row: row.id)


def attack_one(text, *args, **values):
    (row,) = attack_rows([text], *args, **values)
    assert row.status != "error", row.reason
    return row
