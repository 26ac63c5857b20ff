"""A masked language model (BERT or RoBERTa), asked about one slot of a sentence."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import torch
from transformers import AutoModelForMaskedLM

from llmattack.inference import hub
from llmattack.inference.batching import pad
from llmattack.inference.encoder import Encoder, logits
from llmattack.inference.hardware import DTYPES, pick_device
from llmattack.text import encodable

_Reader = Callable[[list[torch.Tensor]], Sequence[torch.Tensor]]


def _unit_mean(vectors: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(vectors.float().mean(dim=0), dim=0).cpu()


class Slot(NamedTuple):
    before: str
    tokens: tuple[int, ...]
    """Masks, or a word's own pieces."""
    after: str


class MaskedModel:
    def __init__(self, name: str, device: str, precision: str, side: int) -> None:
        """It reads `side` tokens on either side of a slot."""
        self._side = side
        self._tokenizer = hub.load_tokenizer(name)
        self._device = pick_device(device)
        load = partial(hub.load_model, AutoModelForMaskedLM, name, dtype=DTYPES[precision])
        # A word's substitutes differ by a few pieces, so a small step puts them in one batch.
        encoder = Encoder(
            load, self._tokenizer, self._device, step=4, readout=lambda *call: logits(*call)[:, 1]
        )
        self._model, self._batcher = encoder.model, encoder.batcher
        self._head = self._model.lm_head if hasattr(self._model, "lm_head") else self._model.cls
        self._layers = self._model.base_model.encoder.layer
        self.provenance = hub.provenance(name)
        self.mask: int = self._tokenizer.mask_token_id
        self.vocabulary: list[str] = self._tokenizer.convert_ids_to_tokens(range(len(self._tokenizer)))

    def pieces(self, text: str) -> tuple[int, ...]:
        """A text that spells a special token stays text."""
        return tuple(
            self._tokenizer.encode(encodable(text), add_special_tokens=False, split_special_tokens=True)
        )

    def embedding(self, pieces: Sequence[int]) -> torch.Tensor:
        return _unit_mean(self._model.get_input_embeddings().weight[list(pieces)])

    def _run(self, slots: Sequence[Slot], read: _Reader, layers: int | None = None) -> list[torch.Tensor]:
        """`read` is given the states of a batch's slots, after so many layers."""
        tokenizer, encoder = self._tokenizer, self._model.base_model.encoder
        pieces = cache(self.pieces)

        def encode(slot: Slot) -> tuple[list[int], slice]:
            before = [tokenizer.cls_token_id, *pieces(slot.before.rstrip(" "))[-self._side :]]
            after = [*pieces(slot.after)[: self._side], tokenizer.sep_token_id]
            return [*before, *slot.tokens, *after], slice(len(before), len(before) + len(slot.tokens))

        def forward(batch: list[tuple[list[int], slice]], width: int) -> Sequence[torch.Tensor]:
            inputs = pad(
                [{"input_ids": ids} for ids, _ in batch], width, tokenizer.pad_token_id, self._device
            )
            encoder.layer = self._layers[:layers]
            states = self._model.base_model(**inputs).last_hidden_state
            return read([row[place] for row, (_, place) in zip(states, batch, strict=True)])

        distinct = list(dict.fromkeys(slots))
        answers = self._batcher.run(list(map(encode, distinct)), lambda item: len(item[0]), forward)
        by_slot = dict(zip(distinct, answers, strict=True))
        return [by_slot[slot] for slot in slots]

    def __call__(self, slots: Sequence[Slot]) -> list[torch.Tensor]:
        """For each slot, the log-probabilities of the whole vocabulary at each of its tokens."""

        def predict(states: list[torch.Tensor]) -> Sequence[torch.Tensor]:
            scores: torch.Tensor = self._head(torch.cat(states)).float().log_softmax(dim=-1).cpu()
            return list(scores.split([len(each) for each in states]))

        return self._run(slots, predict)

    def states(self, slots: Sequence[Slot], layers: int) -> list[torch.Tensor]:
        """For each slot, its tokens' mean state as a unit vector."""
        return self._run(slots, lambda states: list(map(_unit_mean, states)), layers)
