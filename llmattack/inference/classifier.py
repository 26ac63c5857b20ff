"""Running a classifier of BERT's family with no work spent on padding, or on what its head never reads."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from llmattack.inference.batching import Batcher, Encoding
from llmattack.inference.encoder import Encoder, logits

# For classifiers whose head reads the first token alone: their layers, and the module of a layer after
# which tokens no longer see each other.
_LAST_MIXING = {
    "BertForSequenceClassification": ("encoder.layer", "attention.output"),
    "RobertaForSequenceClassification": ("encoder.layer", "attention.output"),
    "DistilBertForSequenceClassification": ("transformer.layer", "sa_layer_norm"),
}
_ATTENTION = "llmattack_within_texts"
_JOINED_TOKENS = 768


def _within_texts(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    scaling: float,
    lengths: list[int],
    **_: Any,
) -> tuple[torch.Tensor, None]:
    texts = zip(*(states.split(lengths, dim=2) for states in (query, key, value)), strict=True)
    mixed = [scaled_dot_product_attention(q, k, v, scale=scaling).transpose(1, 2) for q, k, v in texts]
    return torch.cat(mixed, dim=1), None


AttentionInterface.register(_ATTENTION, _within_texts)


def _last_mixing(model: Any) -> Any:
    layers, mixing = _LAST_MIXING[type(model).__name__]
    return model.base_model.get_submodule(layers)[-1].get_submodule(mixing)


class _JoinedEncoder(Encoder):
    """Joins a batch's texts into one sequence, in which each text attends to itself alone.

    A search's texts seldom share a length, and a CPU is twice as fast on many tokens as on one short text.
    """

    def __init__(self, model: Any, tokenizer: Any, device: torch.device) -> None:
        model.set_attn_implementation(_ATTENTION)
        super().__init__(model, tokenizer, device)
        self._starts: list[int] = []
        _last_mixing(model).register_forward_hook(
            lambda module, inputs, states: states[0, self._starts, None]
        )

    def _choose_batcher(self, wished: Batcher) -> Batcher:
        return Batcher(None, _JOINED_TOKENS)

    def _positions(self, ids: Sequence[int]) -> torch.Tensor:
        embeddings = self.model.base_model.embeddings
        if hasattr(embeddings, "create_position_ids_from_input_ids"):  # RoBERTa's don't start at 0
            found = embeddings.create_position_ids_from_input_ids(torch.tensor([ids]), embeddings.padding_idx)
            return torch.as_tensor(found)
        return torch.arange(len(ids))[None]

    def forward(self, encodings: Sequence[Encoding]) -> list[torch.Tensor]:
        def run(batch: list[Encoding], _: int) -> Sequence[torch.Tensor]:
            inputs: dict[str, Any] = {
                name: torch.tensor([list(chain.from_iterable(text[name] for text in batch))])
                for name in batch[0]
            }
            inputs["position_ids"] = torch.cat([self._positions(text["input_ids"]) for text in batch], dim=1)
            inputs["lengths"] = [len(text["input_ids"]) for text in batch]
            self._starts = [0, *accumulate(inputs["lengths"][:-1])]
            return logits(self.model, inputs).float().unbind()

        return self.batcher.run(encodings, lambda encoding: len(encoding["input_ids"]), run)


def classifier_encoder(model: Any, tokenizer: Any, device: torch.device) -> Encoder:
    """An encoder with the shortcuts that this model allows. They leave its logits as they are."""
    config = model.config
    known = type(model).__name__ in _LAST_MIXING
    if known and not config.chunk_size_feed_forward and not getattr(config, "is_decoder", False):
        if device.type == "cpu":
            return _JoinedEncoder(model, tokenizer, device)
        _last_mixing(model).register_forward_hook(lambda module, inputs, states: states[:, :1])
    return Encoder(model, tokenizer, device)
