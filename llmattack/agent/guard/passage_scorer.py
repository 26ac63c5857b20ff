"""What the guard's models make of a sentence and its rewording."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache
from transformers import AutoModelForCausalLM

from llmattack.agent.guard.passages import Passages
from llmattack.agent.guard.scorer import Scorer
from llmattack.inference import hub
from llmattack.inference.encoder import Encoder
from llmattack.inference.hardware import DTYPES, pick_device

READER = "openai-community/gpt2"


def _log_likelihood(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    scores = model(**inputs, use_cache=False).logits[:, :-1].float().transpose(1, 2)
    losses = torch.nn.functional.cross_entropy(scores, inputs["input_ids"][:, 1:], reduction="none")
    return -(losses * inputs["attention_mask"][:, 1:]).sum(dim=1)


class PassageScorer:
    def __init__(self, scorer: Scorer, device: str, precision: str) -> None:
        self._scorer = scorer
        load = partial(hub.load_model, AutoModelForCausalLM, READER, dtype=DTYPES[precision])
        self._reader = Encoder(load, hub.load_tokenizer(READER), pick_device(device), readout=_log_likelihood)
        self._reader.batcher.max_tokens = 1  # a text at a time, as each token has a score for every word
        self.models = {"guard reader": hub.provenance(READER)}
        self._cache: LRUCache[Passages, float] = LRUCache(20_000)

    def entailment(self, pairs: Sequence[Passages]) -> list[float]:
        """The chance that each entails the other, in the weaker direction."""
        return self._scorer.entailment([pair[:2] for pair in pairs])

    def fluency(self, pairs: Sequence[Passages]) -> list[float]:
        """The new sentence's log-probability less the original's."""
        totals = self._reader([(f"\n{text}",) for pair in pairs for text in pair[:2]])
        return [float(new - old) for old, new in zip(totals[::2], totals[1::2], strict=True)]

    def __call__(self, asked: Sequence[Passages]) -> list[float]:
        found = {each: self._cache[each] for each in asked if each in self._cache}
        for signal, measure in (("entailment", self.entailment), ("fluency", self.fluency)):
            missing = [each for each in dict.fromkeys(asked) if each.signal == signal and each not in found]
            found.update(zip(missing, measure(missing), strict=True))
        self._cache.update(found)
        return [found[each] for each in asked]
