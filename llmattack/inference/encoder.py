"""A transformer that reads whole texts, with its tokenizer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from transformers.tokenization_utils_base import LARGE_INTEGER

from llmattack.inference.batching import Batcher, Encoding, pad
from llmattack.inference.hardware import prepare
from llmattack.inference.probe import PAIRS, safe_batcher
from llmattack.text import Texts, encodable

Readout = Callable[[Any, dict[str, torch.Tensor]], torch.Tensor]

_USUAL_LIMIT = 512  # BERT's. With none at all, attention over one long text could take all the memory.


def token_limit(model: Any, tokenizer: Any) -> int:
    """How many tokens the model reads. For "no limit", models claim -1 or nothing, and tokenizers 1e30."""
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    # RoBERTa and its kin count positions from after their padding index.
    table = getattr(
        getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None
    )
    if getattr(table, "padding_idx", None) is not None:
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    limits = [int(limit) for limit in (positions, tokenizer.model_max_length) if 0 < limit < LARGE_INTEGER]
    return min(limits, default=_USUAL_LIMIT)


def tokenize(tokenizer: Any, inputs: Sequence[Texts], limit: int) -> list[Encoding]:
    if not inputs:
        return []
    inputs = [tuple(map(encodable, texts)) for texts in inputs]
    batch = [texts if len(texts) == 2 else texts[0] for texts in inputs]
    columns = dict(tokenizer(batch, truncation=True, max_length=limit, return_attention_mask=False))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def logits(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    result: torch.Tensor = model(**inputs).logits
    return result


class Encoder:
    """Runs texts through a model in batches."""

    def __init__(
        self, model: Any, tokenizer: Any, device: torch.device, step: int = 1, readout: Readout = logits
    ) -> None:
        self.limit = token_limit(model, tokenizer)
        self.tokenizer = tokenizer
        self.device = device
        self.model = prepare(model, device)
        self._readout = readout
        self.batcher = self._choose_batcher(Batcher.for_device(device, step))

    def _choose_batcher(self, wished: Batcher) -> Batcher:
        probe = partial(self._read, tokenize(self.tokenizer, PAIRS, self.limit))
        try:
            wanted = probe(self.model, Batcher.alone())
        except Exception:  # it may still read the user's texts, if they are not pairs
            return Batcher.alone()
        return safe_batcher(self.model, probe, wanted, wished)

    def _read(self, encodings: Sequence[Encoding], model: Any, batcher: Batcher) -> list[torch.Tensor]:
        def run(batch: list[Encoding], width: int) -> Sequence[torch.Tensor]:
            pad_id = getattr(model.config, "pad_token_id", None) or 0
            inputs = pad(batch, min(width, self.limit), pad_id, self.device)
            return self._readout(model, inputs).float().cpu().unbind()

        return batcher.run(encodings, lambda encoding: len(encoding["input_ids"]), run)

    def forward(self, encodings: Sequence[Encoding]) -> list[torch.Tensor]:
        """For each encoding, its row of `readout(model, inputs)`, in float32 on the CPU."""
        return self._read(encodings, self.model, self.batcher)

    def __call__(self, inputs: Sequence[Texts]) -> list[torch.Tensor]:
        return self.forward(tokenize(self.tokenizer, inputs, self.limit))
