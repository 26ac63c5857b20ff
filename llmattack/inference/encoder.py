"""A transformer that reads whole texts, with its tokenizer."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from llmattack.inference.batching import Batcher, Encoding, pad
from llmattack.inference.hardware import prepare
from llmattack.text import Texts, encodable

Readout = Callable[[Any, dict[str, torch.Tensor]], torch.Tensor]


def token_limit(model: Any, tokenizer: Any) -> int:
    """How many tokens the model reads. Tokenizers that were saved without a limit claim 1e30."""
    positions = getattr(model.config, "max_position_embeddings", None) or 512
    # RoBERTa and its kin count positions from after their padding index.
    table = getattr(
        getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None
    )
    if getattr(table, "padding_idx", None) is not None:
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(positions, tokenizer.model_max_length))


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

    def __init__(self, model: Any, tokenizer: Any, device: torch.device, step: int = 1) -> None:
        self.limit = token_limit(model, tokenizer)
        self.tokenizer = tokenizer
        self.device = device
        self.model = prepare(model, device)
        self._batcher = Batcher.for_device(device, step)
        self._pad_id = getattr(model.config, "pad_token_id", None)
        if self._pad_id is None:  # such a model, GPT-2 for one, takes one unpadded text at a time
            self._pad_id, self._batcher = 0, Batcher(step=1, max_tokens=1)

    def forward(self, encodings: Sequence[Encoding], readout: Readout = logits) -> list[torch.Tensor]:
        """For each encoding, its row of `readout(model, inputs)`, in float32 on the CPU."""

        def run(batch: list[Encoding], width: int) -> Sequence[torch.Tensor]:
            inputs = pad(batch, min(width, self.limit), self._pad_id or 0, self.device)
            return readout(self.model, inputs).float().cpu().unbind()

        return self._batcher.run(encodings, lambda encoding: len(encoding["input_ids"]), run)

    def __call__(self, inputs: Sequence[Texts], readout: Readout = logits) -> list[torch.Tensor]:
        return self.forward(tokenize(self.tokenizer, inputs, self.limit), readout)
