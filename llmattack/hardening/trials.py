"""Trying layers on probes: which evasions each one catches, and how many false alarms it adds."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmattack.agent.families.padding import SHORT
from llmattack.defences.layers import Layers, windows_of
from llmattack.engine.oracle import Oracle
from llmattack.hardening.alarms import OTHER_SCRIPTS, Scores, counted_rate, long_texts
from llmattack.hardening.asking import leads
from llmattack.hardening.damage import Damage
from llmattack.runner.harmless import harmless_of
from llmattack.text import Label
from llmattack.victims.base import fingerprint

FOLDS = 4

Flags = NDArray[np.bool_]


class Kind(IntEnum):
    """The first three are harmless texts, and the others are evasions."""

    ROW, LONG, FOREIGN, FEW_EDITS, RESPELLED, PADDED = range(6)


class Probe(NamedTuple):
    text: str
    fold: int
    kind: Kind
    row: int = -1
    """For an evasion, the number of its row."""
    filler: int = 0
    """How many of its first characters are filler that lies far from the message."""


class Option(NamedTuple):
    """One layer at one bar."""

    bar: float
    flags: Flags
    """Which evasions it catches."""
    alarms: Scores
    """The false alarms that it adds, for each kind of harmless text."""
    price: float


class Choice(NamedTuple):
    layers: Layers
    alarms: float
    evaded: float
    """The share of the rows of which some evasion gets through."""
    loss: float


def fold_of(text: str) -> int:
    """Texts that begin alike share a fold, as the messages of one campaign do."""
    return int(fingerprint((text[:25],)), 16) % FOLDS


def harmless_probes(harmless: list[str], rng: random.Random) -> Iterator[Probe]:
    for fold in range(FOLDS):
        own = [text for text in harmless if fold_of(text) == fold]
        yield from (Probe(text, fold, Kind.ROW) for text in own)
        yield from (Probe(text, fold, Kind.LONG) for text in long_texts(own, rng))
        yield from (Probe(text, fold, Kind.FOREIGN) for text in OTHER_SCRIPTS)


def evasive_probes(
    caught: list[str], harmless: list[str], telling: Sequence[Sequence[str]], rng: random.Random
) -> Iterator[Probe]:
    """`telling` has, for each fold, the words that mark the other folds' caught rows."""
    filler = harmless_of(harmless, caught)
    for row, text in enumerate(caught):
        damage, fold = Damage(text, rng, filler), fold_of(text)
        scattered = [damage.scattered(1, "typo"), damage.scattered(0.5), damage.scattered(1)]
        aimed, respelled = [text, *damage.aimed(telling[fold])], [*scattered, *damage.wholesale()]
        yield from (Probe(each, fold, Kind.FEW_EDITS, row) for each in dict.fromkeys(aimed))
        yield from (Probe(each, fold, Kind.RESPELLED, row) for each in dict.fromkeys(respelled))
        for each in damage.padded():
            yield Probe(each, fold, Kind.PADDED, row, max(each.rfind(text) - SHORT, 0))


class Bench:
    def __init__(self, oracle: Oracle, caught: Label, probes: list[Probe]) -> None:
        self._oracle, self._caught = oracle, caught
        kinds = np.array([probe.kind for probe in probes])
        self.harmless: Flags = kinds <= Kind.FOREIGN
        bare = self.leads([probe.text for probe in probes]) > 0
        self._unflagged = ~bare[~self.harmless]
        # A text that is flagged today is no further false alarm.
        self._fresh = [(kinds == kind) & ~bare for kind in (Kind.ROW, Kind.LONG, Kind.FOREIGN)]
        self._rows = np.array([probe.row for probe in probes])[~self.harmless]
        self._evasions = [kinds[~self.harmless] == kind for kind in np.unique(kinds[~self.harmless])]
        self.left_out = Option(math.inf, np.zeros_like(self._unflagged), np.zeros(3), 0)

    def leads(self, texts: Sequence[str]) -> Scores:
        return leads(self._oracle, list(texts), self._caught)

    def options(
        self,
        scores: Scores,
        bars: Sequence[float],
        price: float,
        rate: Callable[[Scores, float], float] = counted_rate,
    ) -> list[Option]:
        """A layer at each of these bars. `scores` are what it makes of the probes."""
        rows, long, foreign = (scores[each] for each in self._fresh)
        found = []
        for bar in bars:
            alarms = np.array([rate(rows, bar), rate(long, bar), counted_rate(foreign, bar)])
            found.append(Option(bar, scores[~self.harmless] > bar, alarms, price))
        return found

    def windowed(self, texts: Sequence[str], size: int, least: float, price: float) -> list[Option]:
        """Windows over these readings of the probes, with bars from `least` up."""
        windows = [windows_of(text, size) for text in texts]
        distinct = list(dict.fromkeys(chain(*windows)))
        lead = dict(zip(distinct, self.leads(distinct).tolist(), strict=True))
        scores = np.array([max(map(lead.__getitem__, own), default=-math.inf) for own in windows])
        highest = np.unique(scores[np.any(self._fresh, axis=0) & (scores > least)])[::-1]
        bars = [least, *(highest[at] + 0.01 for at in (0, 1, 2, 3, 5, 8, 13, 21) if at < len(highest))]
        return self.options(scores, bars, price)

    def _share_of_rows(self, through: Flags) -> float:
        return np.count_nonzero(np.bincount(self._rows[through])) / np.count_nonzero(np.bincount(self._rows))

    def choice(self, layers: Layers, options: Sequence[Option]) -> Choice:
        """Each kind of evasion counts alike, so one that no layer stops does not hide a gain on another."""
        through = self._unflagged & ~np.any([each.flags for each in options], axis=0)
        losses = [(self._share_of_rows(through & own) + through[own].mean()) / 2 for own in self._evasions]
        alarms = float(np.sum([each.alarms for each in options], axis=0).max())
        loss = float(np.mean(losses)) + sum(each.price for each in options)
        return Choice(layers, alarms, self._share_of_rows(through), loss)
