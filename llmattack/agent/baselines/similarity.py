"""The baselines' filter: the changed passage has to stay close to the original."""

from collections.abc import Sequence
from dataclasses import dataclass

from llmattack.agent.protocol import Ask, Service, Setup, Steps, Target
from llmattack.text import Candidate, window


def similarity(setup: Setup) -> Service:
    """Answers a pair of texts with their cosine. MiniLM stands in for the Universal Sentence Encoder."""
    from llmattack.inference.embedder import Embedder

    embedder = Embedder(setup.device)
    return Service(embedder.cosines, {"similarity": embedder.provenance})


@dataclass(frozen=True)
class Similar:
    """The most similar candidates come first, so the first flip is the most similar one."""

    least: float

    def __call__(self, target: Target, candidates: Sequence[Candidate]) -> Steps[list[Candidate]]:
        def passages(candidate: Candidate) -> tuple[str, str]:
            spans = dict.fromkeys(
                (edit.field, *window(candidate.source(edit.field), edit.start, edit.end))
                for edit in candidate.edits
                if edit not in settled
            )
            return " ".join(target.original.passage(*span) for span in spans), " ".join(
                candidate.passage(*span) for span in spans
            )

        # The sentences of the edits that all candidates share have been judged before.
        settled = (
            set(candidates[0].edits).intersection(*(each.edits for each in candidates))
            if candidates[1:]
            else ()
        )
        cosines = yield Ask(similarity, list(map(passages, candidates)))
        ranked = sorted(zip(cosines, candidates, strict=True), key=lambda pair: -pair[0])
        return [candidate for cosine, candidate in ranked if cosine >= self.least]
