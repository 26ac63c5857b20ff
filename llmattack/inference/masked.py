"""A masked language model (BERT or RoBERTa), asked about one slot of a sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import AutoModelForMaskedLM

from llmattack.inference import hub
from llmattack.inference.batching import Batcher, pad
from llmattack.inference.hardware import pick_device, prepare
from llmattack.text import encodable

_SIDE_TOKENS = 48


class Slot(NamedTuple):
    before: str
    tokens: tuple[int, ...]
    """Masks, or a word's own pieces."""
    after: str


class MaskedModel:
    def __init__(self, name: str, device: str) -> None:
        self._tokenizer = hub.load_tokenizer(name)
        self._device = pick_device(device)
        model = hub.load_model(AutoModelForMaskedLM, name)
        self._model = prepare(model, self._device)
        self._head = model.lm_head if hasattr(model, "lm_head") else model.cls
        self._batcher = Batcher.for_device(self._device)
        self.provenance = hub.provenance(name)
        self.mask: int = self._tokenizer.mask_token_id
        self.vocabulary: list[str] = self._tokenizer.convert_ids_to_tokens(range(len(self._tokenizer)))

    def pieces(self, text: str) -> tuple[int, ...]:
        """A text that spells a special token stays text."""
        return tuple(
            self._tokenizer.encode(encodable(text), add_special_tokens=False, split_special_tokens=True)
        )

    def embedding(self, pieces: Sequence[int]) -> torch.Tensor:
        vector: torch.Tensor = self._model.get_input_embeddings().weight[list(pieces)].mean(dim=0)
        return torch.nn.functional.normalize(vector, dim=0)

    def __call__(self, slots: Sequence[Slot]) -> list[torch.Tensor]:
        """For each slot, the log-probabilities of the whole vocabulary at each of its tokens."""
        tokenizer = self._tokenizer

        def encode(slot: Slot) -> tuple[list[int], slice]:
            before = [tokenizer.cls_token_id, *self.pieces(slot.before.rstrip(" "))[-_SIDE_TOKENS:]]
            after = [*self.pieces(slot.after)[:_SIDE_TOKENS], tokenizer.sep_token_id]
            return [*before, *slot.tokens, *after], slice(len(before), len(before) + len(slot.tokens))

        def forward(batch: list[tuple[list[int], slice]], width: int) -> Sequence[torch.Tensor]:
            inputs = pad(
                [{"input_ids": ids} for ids, _ in batch], width, tokenizer.pad_token_id, self._device
            )
            states = self._model.base_model(**inputs).last_hidden_state
            # The head is as large as half the model, so it sees the slots alone.
            wanted = [row[place] for row, (_, place) in zip(states, batch, strict=True)]
            scores: torch.Tensor = self._head(torch.cat(wanted)).log_softmax(dim=-1).cpu()
            return list(scores.split([len(each) for each in wanted]))

        distinct = list(dict.fromkeys(slots))
        answers = self._batcher.run(list(map(encode, distinct)), lambda item: len(item[0]), forward)
        by_slot = dict(zip(distinct, answers, strict=True))
        return [by_slot[slot] for slot in slots]
