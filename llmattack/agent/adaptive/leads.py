"""Which words matter, found with real edits. A long text is probed in spans, descending into the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from llmattack.agent.adaptive.feedback import Feedback, margin
from llmattack.agent.adaptive.pruning import restore
from llmattack.agent.families import Family
from llmattack.agent.protocol import Steps, Trial
from llmattack.lexicon import is_minor
from llmattack.text import PROBE, Candidate, Edit, Span, chunks

_SHORT_WORDS = 32  # up to this many words are probed one by one
_SPANS = 8  # of a longer text: few enough that blanking one moves the score


@dataclass(eq=False)
class Lead:
    """A word or a span, and how far an edit of it lowered the margin when it was last tried."""

    words: Sequence[Span]
    edits: Sequence[Edit]
    """The best found so far."""
    gain: float = 0.0
    base: Candidate | None = None
    """The text that the gain was measured on."""
    trial: Trial | None = None
    tried: set[Edit] = field(default_factory=set)

    @property
    def promise(self) -> float:
        """A guess at its best word's gain: between the whole span's and an even share of that."""
        return float(self.gain / len(self.words) ** 0.5)


class Leads:
    def __init__(self, feedback: Feedback, probes: Mapping[Span, Edit], base: Trial, stop: bool) -> None:
        """With `stop`, probing ends at the first flip by a single word."""
        self._feedback, self._stop, self.base = feedback, stop, base
        self.flip: Trial | None = None
        self._probes = {word: edit for word, edit in probes.items() if not base.candidate.edit_at(word)}
        self._leads: list[Lead] = []
        words = list(self._probes)
        major = [word for word in words if not is_minor(word.text)]
        if len(major) <= _SHORT_WORDS:
            # Function words seldom decide, so they wait until the others have been found wanting.
            self._waiting = [chunks(group, 1) for group in (major, [w for w in words if w not in major])]
        else:
            self._waiting = [chunks(words, -(-len(words) // _SPANS))]

    @property
    def _done(self) -> bool:
        return self._stop and self.flip is not None

    def words(self) -> list[Lead]:
        """The single words that have been probed, the best first."""
        return sorted((lead for lead in self._leads if len(lead.words) == 1), key=lambda lead: -lead.gain)

    def fresh(self) -> list[Lead]:
        return [lead for lead in self.words() if lead.base is self.base.candidate]

    def take(self, lead: Lead) -> None:
        """Make a word's edit part of the text. The other gains are stale from then on."""
        assert lead.trial
        self.base = lead.trial
        self._leads.remove(lead)

    def try_edits(self, lead: Lead, options: Sequence[Sequence[Edit]]) -> Steps[None]:
        """Measure ways to edit a lead on the present text, and keep its best."""
        for edits in options:
            if self._done:
                return
            trial = yield from self._feedback.measure_one(self.base.candidate.plus(*edits))
            gain = margin(self.base) - margin(trial)
            if lead.base is not self.base.candidate:
                lead.tried.clear()
            if not lead.tried or gain > lead.gain:
                lead.edits, lead.gain, lead.base, lead.trial = edits, gain, self.base.candidate, trial
            lead.tried.update(edits)
            if len(lead.words) == 1:
                gains = self._feedback.attempt.weights
                gains[lead.words[0]] = max(gain, gains.get(lead.words[0], gain))
            if trial.verdict.flipped and len(edits) == 1:
                self.flip = trial

    def _add(self, spans: Sequence[Sequence[Span]]) -> Steps[list[Lead]]:
        leads = [Lead(span, [self._probes[word] for word in span]) for span in spans]
        if not self._stop:  # one batch
            yield from self._feedback.measure([self.base.candidate.plus(*lead.edits) for lead in leads])
        self._leads += leads
        for lead in leads:
            yield from self.try_edits(lead, [lead.edits])
        return leads

    def open(self) -> Steps[None]:
        """Probe the next group of words that has been waiting."""
        while self._waiting:
            if (yield from self._add(self._waiting.pop(0))):
                return

    def descend(self, above: float) -> Steps[bool]:
        """Follow the most promising span down to one word, if it promises more than `above`."""
        lead = max(
            (each for each in self._leads if each.words[1:]), key=lambda one: one.promise, default=None
        )
        if lead is None or lead.promise <= above or self._done:
            return False
        while len(lead.words) > 1 and not self._done:
            self._leads.remove(lead)
            middle = len(lead.words) // 2
            halves = yield from self._add([lead.words[:middle], lead.words[middle:]])
            lead = max(halves, key=lambda half: half.gain)
        return True

    def refresh(self, count: int, enough: float = math.inf) -> Steps[None]:
        """Measure the best words again on the present text, until one gains `enough`."""
        for lead in self.words()[:count]:
            if lead.base is not self.base.candidate:
                yield from self.try_edits(lead, [lead.edits])
                if lead.gain > enough:
                    return


def important_places(feedback: Feedback, family: Family, count: int) -> Steps[list[Span]]:
    """The most important of a family's places. They are probed with cheap edits, or else taken out."""
    attempt = feedback.attempt
    wanted = set(filter(attempt.is_read, family.places(attempt)))
    probes = {place: place.becomes("", PROBE) for place in wanted}
    probes |= feedback.first_variants() if wanted <= set(feedback.words) else {}
    probes = dict(sorted(probes.items()))

    if not feedback.has_scores:
        # The words that a flip can't do without come first, and then the longest.
        (everything,) = yield from feedback.measure([attempt.original.plus(*probes.values())])
        needed, _ = (
            (yield from restore(feedback, everything)) if everything.verdict.flipped else feedback.original
        )
        return sorted(wanted, key=lambda word: (not needed.edit_at(word), -len(word.text), word))[:count]

    if len(wanted) == 1 and not wanted <= set(feedback.words):
        return list(wanted)
    leads = Leads(feedback, probes, feedback.original, stop=False)
    yield from leads.open()

    def found() -> list[Span]:
        return [lead.words[0] for lead in leads.words() if lead.words[0] in wanted]

    for _ in range(2 * count):
        if len(found()) >= count or not (yield from leads.descend(above=0)):
            break
    return found()[:count]


def weigh_words(feedback: Feedback, place: Span) -> Steps[None]:
    """Find out which words of a longer place carry the decision, unless that is known."""
    words = [w for w in feedback.words if place.holds(w) and not is_minor(w.text)]
    if feedback.has_scores and not any(word in feedback.attempt.weights for word in words):
        yield from Leads(feedback, {w: w.becomes("", PROBE) for w in words}, feedback.original, False).open()
