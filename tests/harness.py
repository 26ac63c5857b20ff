"""The real engine and searches, with plain functions in place of every model."""

import re
from dataclasses import replace
from functools import partial

from llmattack.agent.guard.judging import Opinion
from llmattack.agent.protocol import Service
from llmattack.engine.local import Engine
from llmattack.engine.oracle import Oracle
from llmattack.engine.referee import Job
from llmattack.runner.arms import plan_arms
from llmattack.settings import RunSettings
from llmattack.text import Example
from llmattack.victims.function import FunctionVictim
from tests import victims
from tests.servers import SYNONYMS

TOKENS = {"prompt_tokens": 1, "completion_tokens": 1}


def _near(word):
    return SYNONYMS.get(word.lower(), [])


def _reworded(passage):
    return re.sub(r"\w+", lambda word: (_near(word[0]) or [word[0]])[-1], passage)


SERVICES = {
    "substitutes": lambda asked: (_near(asked.question.word), TOKENS),
    "rewrites": lambda asked: ([_reworded(asked.question.passage)], TOKENS),
    "conversation": lambda asked: ([("rare synonym", _reworded(asked.question.passage))], TOKENS),
    "judgements": lambda pair: Opinion(None, "They say the same."),
    "paraphrases": lambda asked: ([_reworded(asked.question.passage)], TOKENS),
    "strict_entailment": lambda pair: 1,
    "asides": lambda asked: (["Just to add"], TOKENS),
    "guard_models": lambda asked: (
        list(range(len(asked.options)))[: asked.best] if hasattr(asked, "best") else 1
    ),
    "vectors": _near,
    "wordnet": _near,
    "similarity": lambda pair: 0.9,
    "bert": lambda gap: _near(gap.context.word) or ["grand", "weak"],
}


def guard_that(passes):
    def guard(asked):
        options = getattr(asked, "options", None)
        return 1 if options is None else [at for at, option in enumerate(options) if all(map(passes, option))]

    return {"guard_models": guard}


def attack_rows(rows, victim=victims.scores, services=None, changes=None, target=None, **values):
    """`changes` are made to the attack's recipe."""
    settings = RunSettings.parse(values)
    (arm,) = plan_arms(settings)
    arm = replace(arm, target=target, recipe=replace(arm.recipe, **changes or {}))
    answers = SERVICES | (services or {})
    names = {prompt.role: prompt.role.name for prompt in arm.prompts} | {
        one: one.__name__ for one in arm.recipe.services
    }
    helpers = {key: Service(name, partial(map, answers[name]), {}) for key, name in names.items()}
    oracle = Oracle(FunctionVictim(victim, "test", settings) if callable(victim) else victim)
    oracle.approximate = oracle.victim.approximates
    jobs = (Job(Example(number, (row,) if isinstance(row, str) else row)) for number, row in enumerate(rows))
    return sorted(
        Engine(arm, oracle, oracle, helpers, settings.batch_size).attack(jobs), key=lambda row: row.id
    )


def attack_one(text, *args, **values):
    (row,) = attack_rows([text], *args, **values)
    assert row.status != "error", row.reason
    return row
