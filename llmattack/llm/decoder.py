"""Greedy decoding of a batch of prompts that share their first tokens."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import DynamicCache, DynamicLayer

Tokens = list[int]


@dataclass
class State:
    """A batch midway: what the model has read, and its logits for each row's next token."""

    cache: DynamicCache
    mask: torch.Tensor
    logits: torch.Tensor

    def keep(self, rows: Sequence[int]) -> "State":
        """A new state of these rows, which may repeat. This one stays usable."""
        kept = State(copy.copy(self.cache), self.mask, self.logits)
        kept.cache.layers = [copy.copy(layer) for layer in self.cache.layers]
        kept.narrow(rows)
        return kept

    def narrow(self, rows: Sequence[int]) -> None:
        """Drop all other rows. This goes layer by layer, so the cache is never in memory twice."""
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.batch_select_indices(index)
        self.mask, self.logits = self.mask[index], self.logits[index]


def joined(states: list[State]) -> list[State]:
    """One state of all their rows, padded on the left, unless their cache is special. It uses them up."""
    if not states[1:] or any(type(layer) is not DynamicLayer for layer in states[0].cache.layers):
        return states
    width = max(state.mask.shape[1] for state in states)
    for layers in zip(*(state.cache.layers for state in states), strict=True):
        for name in ("keys", "values"):
            parts = [vars(layer).pop(name) for layer in layers]
            setattr(layers[0], name, torch.cat([pad(one, (0, 0, width - one.shape[2], 0)) for one in parts]))
    mask = torch.cat([pad(state.mask, (width - state.mask.shape[1], 0)) for state in states])
    return [State(states[0].cache, mask, torch.cat([state.logits for state in states]))]


class _WithRoom(DynamicLayer):
    """A layer's cache with room for the tokens to come.

    The stock one is copied into a larger block at every step. That takes time, and leaves memory in pieces.
    """

    def __init__(self, layer: DynamicLayer, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        vars(self).update(vars(layer))
        keys, values = vars(layer).pop("keys"), vars(layer).pop("values")
        self._blocks = [pad(each, (0, 0, 0, room)) for each in (keys, values)]
        self._show(len(keys), keys.shape[2])

    def _show(self, rows: int, tokens: int) -> tuple[torch.Tensor, torch.Tensor]:
        self._rows, self._tokens = rows, tokens
        self.keys, self.values = (block[:rows, :, :tokens] for block in self._blocks)
        return self.keys, self.values

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        end = self._tokens + key_states.shape[2]
        for block, states in zip(self._blocks, (key_states, value_states), strict=True):
            block[: self._rows, :, self._tokens : end] = states
        return self._show(self._rows, end)

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        (moved,) = torch.where(indices != torch.arange(len(indices), device=indices.device))
        for block in self._blocks:
            block[moved] = block[indices[moved]]
        self._show(len(indices), self._tokens)


def _closed_up(places: list[int]) -> list[int]:
    """These rising places in the order that moves the fewest rows: the last ones fill the gaps."""
    last = [place for place in places if place >= len(places)]
    return [place if place in places else last.pop() for place in range(len(places))]


class Decoder:
    def __init__(self, model: Any, device: torch.device) -> None:
        self._model = model
        self._device = device
        # transformers renamed this argument within the versions that vLLM admits.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        )

    def read(self, before: State | None, rows: Sequence[Tokens], width: int) -> State:
        """Read more tokens, padded on the left to `width`. This uses `before` up."""
        tokens = torch.tensor([[0] * (width - len(row)) + row for row in rows], device=self._device)
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows], device=self._device)
        if before:
            mask = torch.cat([before.mask, mask], dim=1)
        cache = before.cache if before else DynamicCache(config=self._model.config)
        output = self._model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=(mask.cumsum(dim=1) - 1).clamp(min=0)[:, -width:],
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: cache},
        )
        return State(cache, mask, output.logits[:, -1].float())

    def generate(
        self,
        state: State,
        limit: int,
        finished: Callable[[int, Tokens], bool],
        restrict: Callable[[int, torch.Tensor], torch.Tensor] | None = None,
    ) -> list[Tokens]:
        """Extend each row with its likeliest token until `finished(row, tokens)`, or for `limit` tokens.

        This uses `state` up.
        """
        outputs: list[Tokens] = [[] for _ in state.logits]
        active, layers = list(range(len(outputs))), state.cache.layers
        layers[:] = [_WithRoom(each, limit) if type(each) is DynamicLayer else each for each in layers]
        while True:
            for row, logits in zip(active, state.logits, strict=True):
                outputs[row].append(int((restrict(row, logits) if restrict else logits).argmax()))
            going = [
                place
                for place, row in enumerate(active)
                if not finished(row, outputs[row]) and len(outputs[row]) < limit
            ]
            if not going:
                return outputs
            if len(going) < len(active):
                state.narrow(going := _closed_up(going))
                active = [active[place] for place in going]
            state = self.read(state, [outputs[row][-1:] for row in active], 1)
