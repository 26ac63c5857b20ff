"""What the attacker may do: which text it may edit, and how much of it."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

from llmattack.text import FIELDS, Candidate, Edit, Span, Texts


@dataclass(frozen=True)
class Threat:
    protected: tuple[Any, ...] = ()
    """Patterns of what has to stay as it is."""
    side: str | None = None
    """The one text of a pair that may change."""
    max_edits: int | None = None

    def on(self, texts: Texts) -> "Bounds":
        kept: list[tuple[str, int, int]] = []
        for name, text in zip(FIELDS, texts, strict=False):
            for start, end in sorted(found.span() for one in self.protected for found in one.finditer(text)):
                if kept and kept[-1][0] == name and start < kept[-1][2]:
                    kept[-1] = (name, kept[-1][1], max(end, kept[-1][2]))
                elif start < end:
                    kept.append((name, start, end))
        return Bounds(self, kept)


@dataclass(frozen=True)
class Bounds:
    """A threat on one row."""

    threat: Threat = field(default_factory=Threat)
    kept: list[tuple[str, int, int]] = field(default_factory=list)

    def is_open(self, place: Span | Edit) -> bool:
        """Whether it lies on the editable side, and clear of all that is protected."""
        before = bisect_left(self.kept, (place.field, place.end))
        inside = before and self.kept[before - 1][0] == place.field and place.start < self.kept[before - 1][2]
        return self.threat.side in (None, place.field) and not inside

    def permits(self, edit: Edit) -> bool:
        """An edit beside a link mustn't take away the space that ends it, or write on where it ends."""
        if not self.kept:
            return self.threat.side in (None, edit.field)
        glues_before = not (edit.old[:1].strip() or edit.new[:1].isspace())
        glues_after = not (edit.old[-1:].strip() or edit.new[-1:].isspace())
        return self.is_open(edit._replace(start=edit.start - glues_before, end=edit.end + glues_after))

    def is_intact(self, candidate: Candidate) -> bool:
        return not (self.kept or self.threat.side) or all(map(self.permits, candidate.edits))

    def allows(self, candidate: Candidate) -> bool:
        """Whether it could be a success."""
        most = self.threat.max_edits
        return (
            candidate.is_real and self.is_intact(candidate) and (most is None or candidate.char_edits <= most)
        )
