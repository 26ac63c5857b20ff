"""The layers that `harden` puts around a classifier, and their stored form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import regex
from pydantic import Field, FiniteFloat
from typing_extensions import TypedDict

from llmattack.defences import Defence
from llmattack.defences.backstop import SLOTS, Backstop
from llmattack.defences.disguise import signs_of_disguise
from llmattack.defences.mending import Mender

Folding = Literal["none", "confusables", "confusables+spelling"]

# A unit has few tokens whatever it holds, so no window of them can overflow a model.
_UNIT = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]{1,15}|\w{1,4}|\S")


def windows_of(text: str, size: int) -> list[str]:
    """Stretches of `size` words and signs, each of which overlaps half of the last. A short text has none."""
    spans = [found.span() for found in _UNIT.finditer(text)]
    if len(spans) <= size and len(text) <= 16 * size:
        return []
    starts = range(0, max(len(spans) - size // 2, 1), size // 2) if spans else ()
    pieces = (text[spans[at][0] : spans[min(at + size, len(spans)) - 1][1]] for at in starts)
    return list(dict.fromkeys(" ".join(piece.split()) for piece in pieces))


class StoredWindows(TypedDict):
    size: Annotated[int, Field(ge=2)]
    bar: FiniteFloat


class StoredBackstop(TypedDict):
    bar: FiniteFloat
    weights: dict[Annotated[int, Field(ge=0, lt=SLOTS)], Annotated[FiniteFloat, Field(ge=0)]]


class StoredMending(TypedDict):
    words: list[str]
    kept: list[str]


class StoredLayers(TypedDict):
    folding: Folding
    mending: StoredMending | None
    windows: StoredWindows | None
    backstop: StoredBackstop | None
    disguise: Annotated[int, Field(ge=1)] | None


@dataclass(frozen=True)
class Layers:
    """A layer flags a text whose score is above the layer's bar. With an infinite bar, it is left out."""

    folding: Folding = "none"
    window: int = 0
    window_bar: float = math.inf
    backstop: Backstop | None = None
    backstop_bar: float = math.inf
    disguise_bar: float = math.inf
    mender: Mender | None = None

    @cached_property
    def _defence(self) -> Defence:
        return Defence(self.folding)

    def fold(self, text: str) -> str:
        """The text as the classifier should read it, after folding and mending."""
        return self.mender(self._defence(text)) if self.mender else self._defence(text)

    @property
    def names(self) -> list[str]:
        bars = {"windows": self.window_bar, "backstop": self.backstop_bar, "disguise flag": self.disguise_bar}
        folding = [f"folding ({self.folding})"] * (self.folding != "none")
        return (
            folding + ["mending"] * bool(self.mender) + [name for name, bar in bars.items() if bar < math.inf]
        )

    def windows(self, folded: str) -> list[str]:
        return windows_of(folded, self.window) if self.window_bar < math.inf else []

    def own_lead(self, text: str, folded: str) -> float:
        """How far the layers that need no classifier are beyond their bars."""
        lead = -math.inf
        if self.backstop and self.backstop_bar < math.inf:
            lead = max(map(self.backstop, {text, folded})) - self.backstop_bar
        if (
            self.disguise_bar < math.inf
            and (signs := signs_of_disguise(text, self.disguise_bar)) > self.disguise_bar
        ):
            lead = max(lead, signs - self.disguise_bar)
        return lead

    def stored(self) -> StoredLayers:
        found = StoredLayers(folding=self.folding, mending=None, windows=None, backstop=None, disguise=None)
        if self.mender:
            found["mending"] = StoredMending(words=self.mender.words, kept=self.mender.kept)
        if self.window_bar < math.inf:
            found["windows"] = StoredWindows(size=self.window, bar=self.window_bar)
        if self.disguise_bar < math.inf:
            found["disguise"] = math.floor(self.disguise_bar) + 1
        if self.backstop and self.backstop_bar < math.inf:
            weights = self.backstop.weights
            used = {slot: round(float(weights[slot]), 5) for slot in np.flatnonzero(weights).tolist()}
            found["backstop"] = StoredBackstop(bar=self.backstop_bar, weights=used)
        return found

    @classmethod
    def restored(cls, stored: StoredLayers) -> "Layers":
        windows, backstop, weights = stored["windows"], stored["backstop"], np.zeros(SLOTS, np.float32)
        layers = cls(stored["folding"], disguise_bar=(stored["disguise"] or math.inf) - 0.5)
        if mending := stored["mending"]:
            layers = replace(layers, mender=Mender(mending["words"], mending["kept"]))
        if windows:
            layers = replace(layers, window=windows["size"], window_bar=windows["bar"])
        if backstop:
            weights[list(backstop["weights"])] = list(backstop["weights"].values())
            layers = replace(layers, backstop=Backstop(weights), backstop_bar=backstop["bar"])
        return layers
