"""The embedded back end: a transformers model that answers in batches."""

import json
from functools import cached_property, partial
from typing import Any

import llguidance
import llguidance.hf
import torch
from langchain_core.messages import AIMessage
from transformers import AutoModelForCausalLM

from llmattack.errors import InputError
from llmattack.inference import hub
from llmattack.inference.acceleration import accelerate
from llmattack.inference.batching import Batcher
from llmattack.inference.hardware import DTYPES
from llmattack.inference.patches import widen
from llmattack.llm.backend import MAX_TOKENS, SCHEMA, Answers, Messages
from llmattack.llm.decoder import Decoder, State, Tokens
from llmattack.llm.topk import PIECE_TOKENS, TOP_TOKENS, finished_word, is_piece, word_starts
from llmattack.text import chunks, encodable

_PIECES_AT_ONCE = 20  # each holds a copy of its prompt's cache
_LOOP_TOKENS = 24  # several items of a list, so that one repeated word is no loop


def _reply(text: str, reason: str, read: int, written: int) -> AIMessage:
    return AIMessage(
        text,
        response_metadata={"finish_reason": reason},
        usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    )


def _loops(tokens: Tokens, numerals: set[int]) -> bool:
    """Whether the latest tokens hold nothing new but a list's numbers. Greedy decoding won't recover."""
    earlier = numerals.union(tokens[:-_LOOP_TOKENS])
    return len(tokens) > _LOOP_TOKENS and earlier.issuperset(tokens[-_LOOP_TOKENS:])


class EmbeddedBackend:
    def __init__(self, name: str, device: torch.device, precision: str, writes: bool) -> None:
        """`writes` says that it will generate whole replies. Lean weights would take twice as long there."""
        self._tokenizer = hub.load_tokenizer(name)
        if not self._tokenizer.chat_template:
            raise InputError(f"{name} has no chat template. Give --model an instruction-tuned model.")
        lean = precision == "full" and not writes
        load = partial(
            hub.load_model, AutoModelForCausalLM, name, dtype="auto" if lean else DTYPES[precision]
        )
        tokens = 768 if device.type == "cpu" else 8192  # as many as keep the device busy
        # The probe is tiny, as the stock model may be in 16 bits that this CPU has to emulate.
        ids = self._tokenizer.encode("The train left late", add_special_tokens=False)[:4]

        def probe(model: Any, batcher: Batcher) -> list[torch.Tensor]:
            read = partial(Decoder(model, device).read, None)
            return batcher.run([ids[:2], ids], len, lambda batch, width: read(batch, width).logits.unbind())

        model, batcher, patched = accelerate(load, device, probe, Batcher(len(ids), tokens), *[widen] * lean)
        self._decoder = Decoder(model.float() if lean and not patched else model, device)
        self.provenance = hub.provenance(name) | {"backend": "transformers"}
        ends = model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._numerals = set(self._tokenizer.convert_tokens_to_ids([str(number) for number in range(11)]))
        self._vocabulary = model.config.get_text_config().vocab_size
        # One forward pass pays for padding in full. Generation gains more from fewer, fuller batches.
        self._batchers = {True: Batcher(8, tokens), False: Batcher(48, 4 * tokens)}
        if batcher.step == 1:  # the model reads its padding
            self._batchers = dict.fromkeys(self._batchers, batcher)
        self._prefixes: dict[str, tuple[Tokens, State]] = {}

    def _encode(self, messages: Messages) -> Tokens:
        turns = []
        for role, text in messages:
            content = encodable(text)
            for special in self._tokenizer.all_special_tokens:  # a text that spells one stays text
                content = content.replace(special, f"{special[0]} {special[1:]}")
            turns.append({"role": role, "content": content})
        prefilled = turns[-1]["role"] == "assistant"
        text = self._tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=not prefilled, continue_final_message=prefilled
        )
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _prefix(self, fixed_start: str) -> tuple[Tokens, State]:
        """The tokens that every prompt opens with, and the model's state once it has read them."""
        if fixed_start not in self._prefixes:
            one, other = (self._encode([("user", fixed_start + end)]) for end in ("a", "9"))
            shared = next(
                place for place, pair in enumerate(zip(one, other, strict=False)) if len(set(pair)) > 1
            )
            tokens = one[: max(1, shared - 1)]  # the last may merge with what follows it
            with torch.inference_mode():
                self._prefixes[fixed_start] = (tokens, self._decoder.read(None, [tokens], len(tokens)))
        return self._prefixes[fixed_start]

    def answer(self, prompts: list[Messages], decode: str, fixed_start: str) -> Answers:
        prefix, primed = self._prefix(fixed_start)

        def forward(skip: int, batch: list[Tokens], width: int) -> list[AIMessage]:
            start = primed.keep([0] * len(batch)) if skip else None
            state = self._decoder.read(start, batch, width)
            sizes = [skip + len(tokens) for tokens in batch]
            return (
                self._likeliest_words(state, sizes) if decode == "topk" else self._write(state, sizes, decode)
            )

        encoded = [self._encode(messages) for messages in prompts]
        skips = [len(prefix) if tokens[: len(prefix)] == prefix else 0 for tokens in encoded]
        for skip in set(skips):
            rows = [row for row in range(len(encoded)) if skips[row] == skip]
            rest, batcher = [encoded[row][skip:] for row in rows], self._batchers[decode == "topk"]
            yield from zip(rows, batcher.run(rest, len, partial(forward, skip)), strict=True)

    @cached_property
    def _grammar_tokenizer(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=self._vocabulary)

    def _write(self, state: State, sizes: list[int], decode: str) -> list[AIMessage]:
        matchers = []
        if decode == "json":
            style: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(SCHEMA), overrides=style)
            matchers = [llguidance.LLMatcher(self._grammar_tokenizer, grammar) for _ in sizes]

        def restrict(row: int, logits: torch.Tensor) -> torch.Tensor:
            allowed = torch.frombuffer(bytearray(matchers[row].compute_logit_bias()), dtype=torch.uint8)
            return logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf)

        def ended(tokens: Tokens) -> bool:
            return tokens[-1] in self._ends or (decode == "line" and "\n" in self._spell(tokens[-1:]))

        def finished(row: int, tokens: Tokens) -> bool:
            if matchers:
                matchers[row].consume_token(tokens[-1])
            return ended(tokens) or _loops(tokens, self._numerals)

        outputs = self._decoder.generate(state, MAX_TOKENS[decode], finished, restrict if matchers else None)
        return [
            _reply(
                self._tokenizer.decode(tokens, skip_special_tokens=True),
                "stop" if ended(tokens) else "length",
                size,
                len(tokens),
            )
            for tokens, size in zip(outputs, sizes, strict=True)
        ]

    def _spell(self, tokens: Tokens) -> str:
        """Tokens as text, with the leading space that SentencePiece drops at the start of a text."""
        anchor = self._tokenizer.encode("a", add_special_tokens=False)
        return str(self._tokenizer.decode(anchor + tokens)).removeprefix("a")

    def _likeliest_words(self, state: State, sizes: list[int]) -> list[AIMessage]:
        tops = [
            {self._spell([token]): token for token in row}
            for row in state.logits.topk(TOP_TOKENS).indices.tolist()
        ]
        starts = [word_starts(list(top)) for top in tops]
        pieces = [(row, start) for row in range(len(sizes)) for start in starts[row] if is_piece(start)]
        endings: dict[tuple[int, str], Tokens] = {}
        for some in chunks(pieces, _PIECES_AT_ONCE):
            forked = state.keep([row for row, _ in some])
            forked = self._decoder.read(forked, [[tops[row][start]] for row, start in some], 1)
            outputs = self._decoder.generate(
                forked, PIECE_TOKENS, lambda _, out: not self._spell(out).isalpha()
            )
            endings.update(zip(some, outputs, strict=True))
        replies = []
        for row, size in enumerate(sizes):
            tails = [endings.get((row, start), []) for start in starts[row]]
            words = map(finished_word, starts[row], map(self._spell, tails))
            replies.append(_reply("\n".join(filter(None, words)), "stop", size, 1 + sum(map(len, tails))))
        return replies
