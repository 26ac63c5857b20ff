"""One line of results.jsonl."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from llmattack.text import Edit, Label, Texts

Status = Literal["succeeded", "failed", "skipped", "error"]


@dataclass(frozen=True)
class Row:
    """What became of one example. What doesn't apply is None. docs/run-folder.md explains each field."""

    id: int
    status: Status
    reason: str
    text: str
    text_pair: str | None = None
    label: Label | None = None
    predicted: Label | None = None
    undefended_predicted: Label | None = None
    adversarial_text: str | None = None
    adversarial_text_pair: str | None = None
    adversarial_predicted: Label | None = None
    queries: int | None = None
    bodega_queries: int | None = None
    edits: tuple[Edit, ...] | None = None
    char_edits: int | None = None
    needed_lookalikes: bool | None = None
    guard_accepted: bool | None = None
    chars_read: int | None = None
    chars_read_pair: int | None = None
    usage: dict[str, int] = field(default_factory=dict)

    @property
    def attacked(self) -> bool:
        return self.status in ("succeeded", "failed")

    @property
    def succeeded(self) -> bool:
        return self.status == "succeeded"

    @property
    def texts(self) -> Texts:
        return tuple(text for text in (self.text, self.text_pair) if text is not None)

    @property
    def adversarial_texts(self) -> Texts:
        return tuple(text for text in (self.adversarial_text, self.adversarial_text_pair) if text is not None)

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"edits": self.edits and [edit._asdict() for edit in self.edits]}

    @classmethod
    def from_json(cls, line: bytes) -> "Row":
        values = json.loads(line)
        return cls(**values | {"edits": values["edits"] and tuple(Edit(**edit) for edit in values["edits"])})
