"""Choosing the layers and their bars: those that let the fewest evasions through, within the budget.

Every row is read by a backstop and a mender that have not learnt from it, so all rows serve for this choice.
"""

import logging
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from llmattack.defences import Defence
from llmattack.defences.backstop import SLOTS, Backstop
from llmattack.defences.disguise import signs_of_disguise
from llmattack.defences.layers import Folding, Layers
from llmattack.engine.oracle import Oracle
from llmattack.hardening.alarms import expected_rate
from llmattack.hardening.asking import answers, leads
from llmattack.hardening.backstops import averaged, copies_to_learn, train_backstop
from llmattack.hardening.damage import RESPELLINGS, Damage
from llmattack.hardening.menders import train_mender
from llmattack.hardening.rows import Split
from llmattack.hardening.trials import FOLDS, Bench, Choice, Option, evasive_probes, fold_of, harmless_probes
from llmattack.records.hardened import CurvePoint
from llmattack.support.errors import InputError
from llmattack.text import Label, same_class

log = logging.getLogger(__name__)

_MOST_LEARNT = 2000, 6000  # The backstop learns from up to so many caught rows and harmless ones.
_MOST_TRIED = {True: (200, 4000), False: (60, 1000)}  # The same for trying the layers, by a victim's speed.
_WINDOWS = (16, 26)
# A classifier flags a tenth as many windows of the harmless rows that it was trained on as of new ones, so
# those rows can't justify a lower bar. It is under 1, which is the lead of a classifier without scores.
_BAR_FOR_KNOWN_ROWS = 0.99
_AIM = 0.8  # This share of the allowance is planned for, because the rate on new texts is only estimated.
_BUDGETS = (0, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05)  # The allowances that the curve shows.
_CLEAN_LOSS = 0.005  # Folding may cost a classifier that is no filter this much accuracy.
# What a layer must take off the evasions to be worth its time. Repairing the spelling is the slowest.
_FOLDING_PRICES: dict[Folding, float] = {"none": 0, "confusables": 0.001, "confusables+spelling": 0.03}
_UNFOLDED_PRICE = 0.01  # A real search finds look-alikes that work more often than the probes do.
_PRICE, _MENDING_PRICE, _WINDOWS_PRICE = 0.003, 0.001, 0.02


class _Reading(NamedTuple):
    """One way to fold and mend the probes, and what the classifier and the backstop then catch."""

    layers: Layers
    by_classifier: Option
    by_backstop: list[Option]


def _outside(texts: list[str], fold: int) -> list[str]:
    return [text for text in texts if fold_of(text) != fold]


def _backstops(caught: list[str], harmless: list[str], rng: random.Random) -> list[Backstop]:
    """One for each fold, which has learnt from the other folds."""
    copies = {text: copies_to_learn(text, rng) for text in caught[: _MOST_LEARNT[0]]}
    found = []
    for fold in range(FOLDS):
        bad = [copies[text] for text in _outside(list(copies), fold)]
        good = _outside(harmless[: _MOST_LEARNT[1]], fold)
        found.append(
            train_backstop(bad, good, rng) if bad and good else Backstop(np.zeros(SLOTS, np.float32))
        )
    return found


def _may_know_the_rows(oracle: Oracle, split: Split) -> bool:
    """Whether the classifier may have been trained on these rows. Test rows can show that it was not."""
    assert split.caught is not None
    most = _MOST_TRIED[oracle.victim.is_quick][0]
    learning, test = (
        (leads(oracle, split.texts(rows, caught=True)[:most], split.caught) > 0).mean()
        for rows in (split.learning, split.proof)
    )
    return not split.has_test_rows or bool(learning > test)


def _best(choices: Sequence[Choice], allowance: float) -> Choice:
    return min(
        (each for each in choices if each.alarms <= _AIM * allowance), key=lambda one: (one.loss, one.alarms)
    )


def _curve(choices: Sequence[Choice], allowance: float) -> list[CurvePoint]:
    chosen, points = _best(choices, allowance), dict[tuple[float, float], bool]()
    for each in (_best(choices, budget) for budget in sorted({*_BUDGETS, allowance})):
        points[each.alarms, each.evaded] = points.get((each.alarms, each.evaded), False) or each is chosen
    return [CurvePoint(added_false_alarms=a, evaded=b, chosen=is_it) for (a, b), is_it in points.items()]


class _Candidates:
    """The layers that have been trained on a filter's rows, and the bench that tries them."""

    def __init__(self, oracle: Oracle, split: Split, longest: int | None, rng: random.Random) -> None:
        assert split.caught is not None
        caught, harmless = (list(dict.fromkeys(split.texts(split.learning, side))) for side in (True, False))
        for texts in (caught, harmless):
            rng.shuffle(texts)
        log.info("Training the backstop on %s rows.", f"{len(caught) + len(harmless):,}")
        backstops = _backstops(caught, harmless, rng)
        self._backstop, self._mender = averaged(backstops), train_mender(caught, harmless)
        self._backstops = list(map(cache, (each.__call__ for each in backstops)))
        self._menders = [train_mender(_outside(caught, at), _outside(harmless, at)) for at in range(FOLDS)]
        most_caught, most_harmless = _MOST_TRIED[oracle.victim.is_quick]
        evasions = evasive_probes(caught[:most_caught], harmless, [one.words for one in self._menders], rng)
        probes = [*harmless_probes(harmless[:most_harmless], rng), *evasions]
        self._probes = [one for one in probes if len(one.text) <= (longest or math.inf)]
        if not any(probe.row >= 0 for probe in self._probes):
            raise InputError("Every row of the class to catch is longer than --max-length. Raise it.")
        log.info("Trying the layers on %s texts.", f"{len(self._probes):,}")
        self._bench = Bench(oracle, split.caught, self._probes)
        signs = np.array([signs_of_disguise(probe.text) for probe in self._probes], float)
        self._by_disguise = [self._bench.left_out, *self._bench.options(signs, (2.5, 3.5, 5.5, 8.5), _PRICE)]
        self._least_window_bar = _BAR_FOR_KNOWN_ROWS * _may_know_the_rows(oracle, split)
        self._folded = {name: cache(Defence(name)) for name in _FOLDING_PRICES}

    def _read(self, layers: Layers, near: bool = False) -> list[str]:
        """The probes as these layers read them. `near` leaves out the filler that is far from a message."""
        texts = [self._folded[layers.folding](one.text[near * one.filler :]) for one in self._probes]
        pairs = zip(self._probes, texts, strict=True)
        return [self._menders[one.fold](text) for one, text in pairs] if layers.mender else texts

    def reading(self, folding: Folding, mended: bool = False) -> _Reading:
        layers = Layers(folding, backstop=self._backstop, mender=self._mender if mended else None)
        bench, texts = self._bench, self._read(layers)
        price = (_FOLDING_PRICES[folding] or _UNFOLDED_PRICE) + mended * _MENDING_PRICE
        pairs = zip(self._probes, texts, strict=True)
        scores = np.array([max(map(self._backstops[one.fold], (one.text, text))) for one, text in pairs])
        harmless = scores[bench.harmless]
        bars = np.linspace(np.quantile(harmless, 0.8), 1.6 * harmless.max() + 0.1, 80).round(3).tolist()
        by_backstop = [bench.left_out, *bench.options(scores, bars, _PRICE, expected_rate)]
        return _Reading(layers, bench.options(bench.leads(texts), [0], price)[0], by_backstop)

    def choices(self, reading: _Reading, window: int = 0) -> Iterator[Choice]:
        """Every mix of the layers' bars for a reading, without windows or with those of this size."""
        bench, base = self._bench, replace(reading.layers, window=window)
        by_windows = (
            bench.windowed(self._read(base, near=True), window, self._least_window_bar, _WINDOWS_PRICE)
            if window
            else [bench.left_out]
        )
        for own in product(by_windows, reading.by_backstop, self._by_disguise):
            layers = replace(base, window_bar=own[0].bar, backstop_bar=own[1].bar, disguise_bar=own[2].bar)
            yield bench.choice(layers, [reading.by_classifier, *own])


def filter_layers(
    oracle: Oracle, split: Split, allowance: float, longest: int | None, rng: random.Random
) -> tuple[Layers, list[CurvePoint]]:
    """The layers for a filter that may flag `allowance` more of the harmless texts, and the curve.

    Each reading and each size of window costs the classifier's time, so each step builds on the best so far.
    """
    candidates = _Candidates(oracle, split, longest, rng)
    reading = cache(candidates.reading)
    found = [one for name in _FOLDING_PRICES for one in candidates.choices(reading(name, False))]
    for name in dict.fromkeys(("confusables", _best(found, allowance).layers.folding)):
        found += candidates.choices(reading(name, True))
    if (plain := _best(found, allowance)).evaded > 2 * _WINDOWS_PRICE:
        for size in _WINDOWS:
            found += candidates.choices(reading(plain.layers.folding, bool(plain.layers.mender)), size)
    return _best(found, allowance).layers, _curve(found, allowance)


def folding_alone(oracle: Oracle, split: Split, rng: random.Random) -> Layers:
    """The layers for a classifier that is no filter. The others would each favour one class."""
    most_damaged, most_clean = _MOST_TRIED[oracle.victim.is_quick]
    clean = [
        (row.example.texts, row.label)
        for row in rng.sample(split.learning, min(most_clean, len(split.learning)))
    ]
    damaged = [
        (tuple(Damage(text, rng).scattered(0.5, kind) for text in texts), label)
        for texts, label in clean[: 2 * most_damaged]
        for kind in RESPELLINGS
    ]

    def accuracy(folding: Folding, rows: Sequence[tuple[tuple[str, ...], Label]]) -> float:
        fold = Defence(folding)
        found = answers(oracle, [tuple(map(fold, texts)) for texts, _ in rows])
        return sum(same_class(one.label, label) for one, (_, label) in zip(found, rows, strict=True)) / len(
            rows
        )

    harmless = [
        name for name in _FOLDING_PRICES if accuracy(name, clean) >= accuracy("none", clean) - _CLEAN_LOSS
    ]
    return Layers(max(harmless, key=lambda name: accuracy(name, damaged) - _FOLDING_PRICES[name] / 3))
