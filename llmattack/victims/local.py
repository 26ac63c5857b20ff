"""A torch classifier with its tokenizer: from the Hub, from `train`, or one of BODEGA's."""

import copy
import logging
from array import array
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification

from llmattack.errors import InputError, ModelError, describe
from llmattack.inference import hub
from llmattack.inference.batching import Encoding
from llmattack.inference.classifier import classifier_encoder
from llmattack.inference.encoder import Encoder, tokenize
from llmattack.inference.hardware import DTYPES, pick_device
from llmattack.inference.probe import PAIRS, fault
from llmattack.records.settings import RunSettings
from llmattack.text import Texts, encodable
from llmattack.victims.base import Prediction, Victim
from llmattack.victims.head import Head

log = logging.getLogger(__name__)

_BODEGA_TOKENS = 512


def _lowered(model: Any, dtype: torch.dtype) -> Any:
    """A 16-bit copy. Its last layer stays in 32 bits, or near-equal logits would round to the same value."""
    lowered = copy.deepcopy(model).to(dtype)
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Linear) and layer.out_features == model.config.num_labels:
            lowered.set_submodule(name, torch.nn.Sequential(_ToFloat(), copy.deepcopy(layer).float()))
    return lowered


class _ToFloat(torch.nn.Module):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs.float()


def _head(config: Any, name: str, settings: RunSettings) -> Head:
    outputs = tuple(settings.labels or (config.id2label[index] for index in range(config.num_labels)))
    if len(outputs) != config.num_labels:
        raise InputError(f"--labels has {len(outputs)} names, and {name} has {config.num_labels} outputs.")
    kind = getattr(config, "problem_type", None)
    if kind == "regression":
        raise InputError(f"{name} is a regression model, with no classes to flip. Give a classifier.")
    if kind == "multi_label_classification" and len(outputs) > 1 and not settings.multi_label:
        raise InputError(f"{name} has independent labels. Give --multi-label one of: {', '.join(outputs)}.")
    return Head(outputs, settings.multi_label, settings.threshold)


class LocalVictim(Victim):
    def __init__(
        self, model: Any, tokenizer: Any, provenance: dict[str, Any], settings: RunSettings, precision: str
    ) -> None:
        self.provenance = provenance
        self._head = _head(model.config, provenance["name"], settings)
        self._tokenizer = tokenizer
        device = pick_device(settings.device)
        lowers = precision != "full" and model.dtype == torch.float32
        lowered = _lowered(model, DTYPES[precision]) if lowers else None
        self._exact = classifier_encoder(model, tokenizer, device)
        self._encoders = [self._exact]
        """The fastest first. What one can't answer goes to the next."""
        if lowered:
            fast = classifier_encoder(lowered, tokenizer, device)
            fast.batcher = copy.copy(self._exact.batcher)  # 16 bits could hide what padding does
            texts = [(" ".join(pair),) for pair in PAIRS]
            if reason := fault(lowered, lambda: fast(texts), self._exact(texts)):
                log.warning("%s stays in 32 bits. In 16: %s.", provenance["name"], reason)
            else:
                self._encoders.insert(0, fast)
        self.approximates = len(self._encoders) > 1
        self._columns = list(tokenize(tokenizer, [("a",)], self._exact.limit)[0])

    @property
    def labels(self) -> tuple[str, ...]:
        return self._head.labels

    def encode(self, inputs: Sequence[Texts]) -> list[bytes]:
        """Token ids. Many look-alike variants of a word are one `[UNK]`, and so one forward pass."""
        return [
            b"".join(array("I", encoding[column]).tobytes() for column in self._columns)
            for encoding in tokenize(self._tokenizer, inputs, self._exact.limit)
        ]

    def _unpack(self, packed: bytes) -> Encoding:
        values = array("I", packed)
        size = len(values) // len(self._columns)
        return {name: values[place * size : (place + 1) * size] for place, name in enumerate(self._columns)}

    def _ask(self, encoders: list[Encoder], encoded: Sequence[bytes]) -> list[Prediction | Exception]:
        encoder, *others = encoders
        try:
            outputs = encoder.forward(list(map(self._unpack, encoded)))
        except Exception as error:
            if not others:
                raise
            log.debug("A batch is read again, the slower way (%s).", describe(error))
            return self._ask(others, encoded)
        predictions: list[Prediction | Exception] = []
        for packed, logits in zip(encoded, outputs, strict=True):
            try:
                predictions.append(self._head.from_logits(logits.tolist()))
            except ModelError as error:  # 16 bits may overflow where 32 don't
                predictions += self._ask(others, [packed]) if others else [error]
        return predictions

    def predict(self, encoded: Sequence[bytes], exact: bool) -> list[Prediction | Exception]:
        return self._ask(self._encoders[1:] if exact and self.approximates else self._encoders, encoded)

    def reach(self, texts: Texts) -> tuple[int, ...] | None:
        if not self._tokenizer.is_fast or self._tokenizer.truncation_side != "right":
            return None
        limit = self._exact.limit
        encoding = self._tokenizer(
            *map(encodable, texts), truncation=True, max_length=limit, return_offsets_mapping=True
        )
        if len(encoding["input_ids"]) < limit:
            return tuple(map(len, texts))
        ends = dict(zip(encoding.sequence_ids(), (end for _, end in encoding["offset_mapping"]), strict=True))
        return tuple(ends.get(place, 0) for place in range(len(texts)))

    def trim(self, texts: Texts) -> Texts:
        def cut(text: str) -> str:
            offsets = self._tokenizer(encodable(text), return_offsets_mapping=True)["offset_mapping"]
            # The token at that index may be the closing [SEP], which ends at 0: then nothing is too long.
            return text[: offsets[_BODEGA_TOKENS][1] or None] if len(offsets) > _BODEGA_TOKENS else text

        return tuple(map(cut, texts)) if self._tokenizer.is_fast else texts


def from_hub(name: str, settings: RunSettings, precision: str) -> LocalVictim:
    model = hub.load_model(AutoModelForSequenceClassification, name)
    return LocalVictim(model, hub.load_tokenizer(name), hub.provenance(name), settings, precision)
