"""BERT-Attack (Li, Ma, Guo, Xue and Qiu, 2020): what BERT predicts for a word that it can see."""

from llmattack.agent.baselines.bert import Gap, bert
from llmattack.agent.protocol import Steps, Target, ask
from llmattack.agent.ranking import Occlusion, probability
from llmattack.agent.recipe import Recipe, content_word
from llmattack.lexicon import FUNCTION_WORDS
from llmattack.text import SUBSTITUTE, Candidate, Word, match_case

_CANDIDATES = 48
_MOST_CHANGED = 0.4


def predictions(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    found = yield from ask(bert, Gap(target.original.context(word), _CANDIDATES))
    return [current.plus(word.becomes(match_case(word.text, each), SUBSTITUTE)) for each in found]


BERT_ATTACK = Recipe(
    ranking=Occlusion(top=None, skip=FUNCTION_WORDS),
    substituter=predictions,
    replaceable=content_word,
    # Its authors stop once the share has been passed, so the last edit may pass it.
    within_cap=lambda target, candidate: len(candidate.edits) - 1 <= _MOST_CHANGED * len(target.words),
    services=(bert,),
    measure=probability,
    must_improve=True,
)
