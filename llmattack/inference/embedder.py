"""Words and sentences as unit vectors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache
from transformers import AutoModel

from llmattack.inference import hub
from llmattack.inference.encoder import Encoder
from llmattack.inference.hardware import pick_device

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def _mean_state(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    total = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
    return torch.nn.functional.normalize(total, dim=-1)


class Embedder:
    def __init__(self, device: str) -> None:
        load, tokenizer = partial(hub.load_model, AutoModel, NAME), hub.load_tokenizer(NAME)
        # Words are a few tokens long, so a small step fills batches with little padding.
        self._encoder = Encoder(load, tokenizer, pick_device(device), step=4, readout=_mean_state)
        self._cache: LRUCache[str, torch.Tensor] = LRUCache(10_000)  # 15 MB of vectors
        self.provenance = hub.provenance(NAME)
        self.vocabulary: list[str] = sorted(tokenizer.get_vocab())

    def __call__(self, texts: Sequence[str]) -> list[torch.Tensor]:
        found = {text: self._cache[text] for text in texts if text in self._cache}
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        for text, vector in zip(missing, self._encoder([(text,) for text in missing]), strict=True):
            found[text] = self._cache[text] = vector.clone()  # a view would hold its whole batch
        return [found[text] for text in texts]

    def cosines(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        vectors = self([text for pair in pairs for text in pair])
        return [float(one @ other) for one, other in zip(vectors[::2], vectors[1::2], strict=True)]
