"""The rules for one reply while the embedded model writes it: which token comes next, and when to stop."""

import json
from functools import cached_property
from typing import Any

import llguidance
import llguidance.hf
import torch

from llmattack.llm.backend import Completion, Request
from llmattack.llm.decoder import Tokens
from llmattack.llm.topk import TOP_TOKENS
from llmattack.prompts.shapes import Shape

_LOOP_TOKENS = 24  # This spans several items of a list, so that one repeated word does not count as a loop.
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def likeliest_tokens(tokenizer: Any, logits: torch.Tensor) -> dict[str, Any]:
    """Return the token that greedy decoding writes and its rivals, in the shape that a server gives them."""
    chances, tokens = logits.float().log_softmax(dim=0).topk(TOP_TOKENS)
    rivals = [
        {"token": tokenizer.decode([token]), "logprob": chance}
        for token, chance in zip(tokens.tolist(), chances.tolist(), strict=True)
    ]
    return rivals[0] | {"token": tokenizer.decode([int(logits.argmax())]), "top_logprobs": rivals}


def is_looping(tokens: Tokens, numerals: set[int]) -> bool:
    """Whether the latest tokens hold nothing new but a list's numbers. Greedy decoding will not recover."""
    earlier = numerals.union(tokens[:-_LOOP_TOKENS])
    return len(tokens) > _LOOP_TOKENS and earlier.issuperset(tokens[-_LOOP_TOKENS:])


class Vocabulary:
    """What writing needs to know about a model's tokens."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self.tokenizer = tokenizer
        ends = model.generation_config.eos_token_id
        self.ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self.numerals = set(tokenizer.convert_tokens_to_ids([str(number) for number in range(11)]))
        self._size = model.config.get_text_config().vocab_size

    def encode(self, text: str) -> Tokens:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def spell(self, tokens: Tokens) -> str:
        """Return tokens as text, with the leading space that SentencePiece drops at the start of a text."""
        return str(self.tokenizer.decode(self.encode("a") + tokens)).removeprefix("a")

    def matcher(self, shape: type[Shape]) -> llguidance.LLMatcher:
        """Return a new matcher, which says at each step which tokens keep a reply within this shape."""
        schema = json.dumps(shape.json_schema())
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides=_JSON_STYLE)
        matcher = llguidance.LLMatcher(self._for_grammars, grammar)
        if matcher.is_error():
            raise ValueError(f"Decoding cannot be held to {shape.__name__}: {matcher.get_error()}")
        return matcher

    @cached_property
    def _for_grammars(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self.tokenizer, n_vocab=self._size)


class Draft:
    """One reply that is being written."""

    def __init__(self, vocabulary: Vocabulary, request: Request, one_line: bool) -> None:
        self._vocabulary, self._limits = vocabulary, request.limits
        self._lines = 1 if one_line else request.limits.lines
        self._banned = [
            vocabulary.encode(gap + word)[0] for word in request.limits.avoid for gap in ("", " ")
        ]
        self._matcher = vocabulary.matcher(request.shape) if request.shape else None
        # Each reply has a generator of its own, so that its sample does not depend on the rest of the batch.
        self._generator = torch.Generator().manual_seed(request.seed)
        self._logprobs: list[dict[str, Any]] = []

    def scores(self, logits: torch.Tensor) -> torch.Tensor:
        """Turn the model's logits into scores, of which the highest is the token to write next."""
        logits[self._banned] = -torch.inf
        if self._limits.logprobs:
            self._logprobs.append(likeliest_tokens(self._vocabulary.tokenizer, logits))
        if self._matcher:
            allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
            logits = logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf)
        if self._limits.temperature:
            # The highest score after Gumbel noise is added is a sample from the softmax of the logits.
            waits = torch.empty(logits.shape).exponential_(generator=self._generator)
            noise = -waits.clamp(min=torch.finfo(waits.dtype).tiny).log()
            logits = logits / self._limits.temperature + noise.to(logits.device)
        return logits

    def is_finished(self, tokens: Tokens) -> bool:
        """Take note of the token that was just written, and say whether it is the reply's last."""
        if self._matcher:
            self._matcher.consume_token(tokens[-1])
        looping = self._limits.stop_loops and is_looping(tokens, self._vocabulary.numerals)
        return self._has_ended(tokens) or looping or len(tokens) >= self._limits.tokens

    def completion(self, tokens: Tokens, prompt_tokens: int) -> Completion:
        text = self._vocabulary.tokenizer.decode(tokens, skip_special_tokens=True)
        reason = "stop" if self._has_ended(tokens) else "length"
        return Completion(text, reason, prompt_tokens, len(tokens), self._logprobs)

    def _has_ended(self, tokens: Tokens) -> bool:
        """Whether the model ended the reply itself, and was not cut off."""
        ends_line = self._lines and "\n" in self._vocabulary.spell(tokens[-1:])
        is_full = ends_line and self._vocabulary.spell(tokens).count("\n") >= self._lines
        return tokens[-1] in self._vocabulary.ends or bool(is_full)
