"""PWWS (Ren, Deng, He and Che, 2019): each word's best WordNet synonym, in the order of weighted saliency."""

import math
import re
from collections import defaultdict
from pathlib import Path

from llmattack.agent.protocol import Service, Setup, Steps, Target, ask, trials
from llmattack.agent.ranking import probability, shortlist
from llmattack.agent.recipe import Recipe
from llmattack.errors import InputError
from llmattack.lexicon import is_minor, lemmas
from llmattack.records.lines import numbered_lines
from llmattack.text import PROBE, SUBSTITUTE, Candidate, Word, match_case


def wordnet(setup: Setup) -> Service:
    """Answers a word with the others of its lemmas' synsets."""
    folder = Path(setup.resources.get("wordnet", "/usr/share/wordnet")).expanduser()
    synonyms: defaultdict[str, set[str]] = defaultdict(set)
    for path in (folder / f"data.{kind}" for kind in ("noun", "verb", "adj", "adv")):
        if not path.is_file():
            raise InputError(
                f"pwws needs WordNet's {path}. Install wordnet-base, or give --resource wordnet=DIR."
            )
        for _, line in numbered_lines(path, "latin-1"):
            if synset := re.match(r"\d{8} \d\d \w ([0-9a-f]{2}) (.*)", line):
                names = [
                    name.partition("(")[0].lower() for name in synset[2].split()[: 2 * int(synset[1], 16) : 2]
                ]
                for name in names:
                    synonyms[name].update(filter(str.isalpha, names))

    def look_up(word: str) -> list[str]:
        stems = [word, *(stem for each in lemmas(word).values() for stem in each)]
        return sorted(set().union(*(synonyms.get(stem, ()) for stem in stems)) - {word})

    return Service(
        lambda words: list(map(look_up, words)), {"wordnet": {"name": "WordNet", "revision": None}}
    )


def weighted_saliency(target: Target) -> Steps[list[Word]]:
    original, start, weights = target.original, target.verdict.probability, {}
    best_edits = target.memory[wordnet] = {}
    for word in (yield from shortlist(target, [word for word in target.words if not is_minor(word.text)])):
        found = yield from ask(wordnet, word.text.lower())
        edits = [word.becomes(match_case(word.text, each), SUBSTITUTE) for each in found]
        if edits:
            (hidden,) = yield from trials([original.plus(word.becomes("[UNK]", PROBE))])
            tried = yield from trials([original.plus(edit) for edit in edits])
            best = min(tried, key=lambda trial: trial.verdict.probability)
            best_edits[word] = best.candidate.edits
            # The softmax's denominator is the same for every word.
            weights[word] = math.exp(start - hidden.verdict.probability) * (start - best.verdict.probability)
    return sorted(weights, key=weights.__getitem__, reverse=True)


def best_synonym(target: Target, current: Candidate, word: Word) -> Steps[list[Candidate]]:
    if wordnet not in target.memory:  # another search has ranked the words
        yield from weighted_saliency(target)
    edits = target.memory[wordnet].get(word)
    return [current.plus(*edits)] if edits else []


PWWS = Recipe(
    weighted_saliency, best_synonym, services=(wordnet,), resources=("wordnet",), measure=probability
)
