"""The embedded back end: a transformers model that answers in batches."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from llmattack.inference import hub
from llmattack.inference.acceleration import accelerate
from llmattack.inference.batching import Batcher
from llmattack.inference.hardware import DTYPES
from llmattack.llm.backend import Answers, Completion, Request
from llmattack.llm.chat_template import ChatTemplate
from llmattack.llm.decoder import Decoder, State, Tokens, joined
from llmattack.llm.drafts import Draft, Vocabulary
from llmattack.llm.topk import PIECE_TOKENS, TOP_TOKENS, finished_word, is_piece, word_starts
from llmattack.prompts.roles import Form
from llmattack.text import chunks

_ROWS_AT_ONCE = 64  # a CPU is at full speed with as many, and each holds a cache
_TOKENS_AT_ONCE = 20_000  # of prompts and replies. Their cache takes 3 GB in SmolLM3-3B, in 32 bits.


class EmbeddedBackend:
    def __init__(
        self, name: str, device: torch.device, precision: str, template: ChatTemplate | None = None
    ) -> None:
        template = template or ChatTemplate(name)
        self._tokenizer, self._encode = template.tokenizer, template.encode
        load = partial(hub.load_model, AutoModelForCausalLM, name, dtype=DTYPES[precision])
        tokens = 768 if device.type == "cpu" else 8192  # as many as keep the device busy
        # The probe is tiny, as the stock model may be in 16 bits that this CPU has to emulate.
        ids = self._tokenizer.encode("The train left late", add_special_tokens=False)[:4]

        def probe(model: Any, batcher: Batcher) -> list[torch.Tensor]:
            decoder = Decoder(model, device)
            with torch.inference_mode():
                primed = decoder.read(None, [ids[:1]], 1)

            def forward(batch: list[Tokens], width: int) -> Sequence[torch.Tensor]:
                return decoder.read(primed.keep([0] * len(batch)), batch, width).logits.unbind()

            return batcher.run([ids[1:2], ids[1:]], len, forward)

        model, batcher, _ = accelerate(load, device, probe, Batcher(4, tokens))
        self._decoder = Decoder(model, device)
        self.provenance = hub.provenance(name) | {"backend": "transformers"}
        self._vocabulary = Vocabulary(self._tokenizer, model)
        self._batcher = batcher
        # Prompts are read with little padding, and then go on together: a step of few rows takes as long.
        self._rows_at_once = 1 if batcher.step == 1 else _ROWS_AT_ONCE  # unless the model reads its padding
        self._prefixes: dict[str, tuple[Tokens, State]] = {}

    def hide_secrets(self, text: str) -> str:
        return text  # A model that runs here is told no secret.

    def _prefix(self, opening: str) -> tuple[Tokens, State]:
        """The tokens that such prompts open with, and the model's state once it has read them."""
        if opening not in self._prefixes:
            one, other = (self._encode([("user", opening + end)]) for end in ("a", "9"))
            shared = next(
                place for place, pair in enumerate(zip(one, other, strict=False)) if len(set(pair)) > 1
            )
            tokens = one[: max(1, shared - 1)]  # the last may merge with what follows it
            with torch.inference_mode():
                self._prefixes[opening] = (tokens, self._decoder.read(None, [tokens], len(tokens)))
        return self._prefixes[opening]

    def _read(self, requests: list[Request]) -> Iterator[tuple[list[int], State, list[int]]]:
        """Batches of prompts that have been read: their places, their state and their lengths."""
        encoded = [self._encode(request.messages) for request in requests]
        waiting = sorted(range(len(requests)), key=lambda row: len(encoded[row]))
        while waiting:
            rooms = accumulate((requests[row].limits.tokens for row in waiting), max)
            widths = (len(encoded[row]) + room for row, room in zip(waiting, rooms, strict=True))
            fitting = (at * width < _TOKENS_AT_ONCE for at, width in enumerate(widths))
            count, by_opening = min(sum(fitting), self._rows_at_once), dict[str | None, list[int]]()
            for row in waiting[:count]:
                prefix, _ = self._prefix(opening := requests[row].opening)
                by_opening.setdefault(opening if encoded[row][: len(prefix)] == prefix else None, []).append(
                    row
                )
            del waiting[:count]
            states: list[State] = []
            for shared, own in by_opening.items():
                prefix, primed = ([], None) if shared is None else self._prefix(shared)
                states += self._states([encoded[row][len(prefix) :] for row in own], primed)
            rows = list(chain(*by_opening.values()))
            for state in joined(states):
                some, rows = rows[: len(state.mask)], rows[len(state.mask) :]
                yield some, state, [len(encoded[row]) for row in some]

    def _states(self, rows: list[Tokens], primed: State | None) -> list[State]:
        """Of rows that are sorted by length, in their order."""
        states: list[State] = []

        def forward(batch: list[Tokens], width: int) -> list[Tokens]:
            states.append(self._decoder.read(primed and primed.keep([0] * len(batch)), batch, width))
            return batch

        self._batcher.run(rows, len, forward)
        return states

    @torch.inference_mode()
    def answer(self, requests: list[Request], form: Form) -> Answers:
        for rows, state, sizes in self._read(requests):
            if form == "topk":
                replies = self._likeliest_words(state, sizes)
            else:
                replies = self._write(state, sizes, form, [requests[row] for row in rows])
            state.cache.layers.clear()  # Its memory is needed for the next batch.
            yield from zip(rows, replies, strict=True)

    def _write(self, state: State, sizes: list[int], form: Form, requests: list[Request]) -> list[Completion]:
        """Write the replies of a batch whose prompts have been read. `sizes` are the prompts' lengths."""
        drafts = [Draft(self._vocabulary, request, one_line=form == "line") for request in requests]
        outputs = self._decoder.generate(
            state,
            max(request.limits.tokens for request in requests),
            lambda row, tokens: drafts[row].is_finished(tokens),
            lambda row, logits: drafts[row].scores(logits),
        )
        return [drafts[row].completion(tokens, sizes[row]) for row, tokens in enumerate(outputs)]

    def _likeliest_words(self, state: State, sizes: list[int]) -> list[Completion]:
        tops = [
            {self._vocabulary.spell([token]): token for token in row}
            for row in state.logits.topk(TOP_TOKENS).indices.tolist()
        ]
        starts = [word_starts(list(top)) for top in tops]
        pieces = [(row, start) for row in range(len(sizes)) for start in starts[row] if is_piece(start)]
        endings: dict[tuple[int, str], Tokens] = {}
        for some in chunks(pieces, _ROWS_AT_ONCE):
            forked = state.keep([row for row, _ in some])
            forked = self._decoder.read(forked, [[tops[row][start]] for row, start in some], 1)
            outputs = self._decoder.generate(
                forked, PIECE_TOKENS, lambda _, out: not self._vocabulary.spell(out).isalpha()
            )
            endings.update(zip(some, outputs, strict=True))
        replies = []
        for row, size in enumerate(sizes):
            tails = [endings.get((row, start), []) for start in starts[row]]
            words = map(finished_word, starts[row], map(self._vocabulary.spell, tails))
            replies.append(Completion("\n".join(filter(None, words)), "stop", size, 1 + sum(map(len, tails))))
        return replies
