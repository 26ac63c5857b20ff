"""BAE-R/I (Garg and Ramakrishnan, 2020): BERT fills a mask in a word's place, or to its left or right."""

from llmattack.agent.baselines.bert import Gap, bert
from llmattack.agent.baselines.similarity import Similar, similarity
from llmattack.agent.protocol import Ask, Steps, Target
from llmattack.agent.ranking import Occlusion, probability
from llmattack.agent.recipe import Recipe, content_word
from llmattack.lexicon import FUNCTION_WORDS, same_part_of_speech
from llmattack.text import SUBSTITUTE, Candidate, Context, Word, match_case

_CANDIDATES = 50
_INSERTION = "insertion"


def fillings(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    before, text, after = current.context(word)
    gaps = [(before, after), (before, f" {text}{after}"), (f"{before}{text} ", after)]
    instead, left, right = yield Ask(bert, [Gap(Context(one, "", other), _CANDIDATES) for one, other in gaps])
    replacements = [each for each in instead if each != text.lower() and same_part_of_speech(text, each)]
    edits = [
        *(word.becomes(match_case(text, each), SUBSTITUTE) for each in replacements),
        *(word.becomes(f"{each} {text}", _INSERTION) for each in left),
        *(word.becomes(f"{text} {each}", _INSERTION) for each in right),
    ]
    return [current.plus(edit) for edit in edits]


BAE = Recipe(
    ranking=Occlusion("", probability, top=None, skip=FUNCTION_WORDS),
    substituter=fillings,
    replaceable=content_word,
    guard=Similar(0.8),
    services=(bert, similarity),
    measure=probability,
    must_improve=True,
)
