"""The baselines' filter: the changed passage has to stay close to the original."""

from collections.abc import Sequence
from dataclasses import dataclass

from llmattack.agent.checks import Check, Ruling
from llmattack.agent.protocol import Ask, Attempt, Service, Setup, Steps
from llmattack.text import Candidate, window


def similarity(setup: Setup) -> Service:
    """Answers a pair of texts with their cosine. MiniLM stands in for the Universal Sentence Encoder."""
    from llmattack.inference.embedder import Embedder

    embedder = Embedder(setup.device)
    return Service("similarity", embedder.cosines, {"similarity": embedder.provenance})


@dataclass(frozen=True)
class Similar(Check):
    """It vouches for nothing. The most similar come first, so the first flip is the most similar one."""

    least: float
    services = (similarity,)

    def __call__(self, attempt: Attempt, candidates: Sequence[Candidate]) -> Steps[list[Ruling]]:
        def passages(candidate: Candidate) -> tuple[str, str]:
            spans = dict.fromkeys(
                (edit.field, *window(candidate.source(edit.field), edit.start, edit.end))
                for edit in candidate.edits
                if edit not in settled
            )
            old, new = (
                " ".join(one.passage(*span) for span in spans) for one in (attempt.original, candidate)
            )
            return old, new

        # The sentences of the edits that all candidates share have been judged before.
        settled = set.intersection(*(set(each.edits) for each in candidates)) if candidates[1:] else ()
        cosines = yield Ask(similarity, list(map(passages, candidates)))
        return [
            Ruling(order=-each, refusal="it is too unlike" if each < self.least else None) for each in cosines
        ]
