"""A model that says whether two texts entail each other."""

from collections.abc import Sequence
from functools import partial

from transformers import AutoModelForSequenceClassification

from llmattack.inference import hub
from llmattack.inference.encoder import Encoder
from llmattack.inference.hardware import DTYPES, pick_device
from llmattack.inference.patches import lighten_deberta


class Entailment:
    """`name` is a DeBERTa model."""

    def __init__(self, name: str, device: str, precision: str) -> None:
        load = partial(hub.load_model, AutoModelForSequenceClassification, name, dtype=DTYPES[precision])
        # DeBERTa projects its distances anew for each batch, so fuller batches repay more padding.
        self._encoder = Encoder(load, hub.load_tokenizer(name), pick_device(device), lighten_deberta, step=8)
        self._entails = self._encoder.model.config.label2id["entailment"]
        self.provenance = hub.provenance(name)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The chance that each text of a pair entails the other, in the weaker direction."""
        scores = self._encoder([ordered for pair in pairs for ordered in (pair, pair[::-1])])
        chances = [float(each.softmax(dim=0)[self._entails]) for each in scores]
        return list(map(min, chances[::2], chances[1::2]))
