"""TextFooler (Jin, Jin, Zhou and Szolovits, 2020): neighbours in a space of word vectors."""

from llmattack.agent.baselines.similarity import Similar, similarity
from llmattack.agent.baselines.vectors import vectors
from llmattack.agent.protocol import Steps, Target, ask
from llmattack.agent.ranking import Occlusion, probability
from llmattack.agent.recipe import Recipe, content_word
from llmattack.lexicon import FUNCTION_WORDS, same_part_of_speech
from llmattack.text import SUBSTITUTE, Candidate, Word, match_case


def neighbours(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    near = [
        each for each in (yield from ask(vectors, word.text.lower())) if same_part_of_speech(word.text, each)
    ]
    return [current.plus(word.becomes(match_case(word.text, each), SUBSTITUTE)) for each in near]


TEXTFOOLER = Recipe(
    ranking=Occlusion("", probability, top=None, skip=FUNCTION_WORDS),
    substituter=neighbours,
    replaceable=content_word,
    guard=Similar(0.7),
    services=(vectors, similarity),
    resources=("vectors",),
    measure=probability,
    must_improve=True,
)
