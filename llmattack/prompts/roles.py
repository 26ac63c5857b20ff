"""The LLM's jobs. A role says what its prompts may use, and how replies are written and read."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import regex
from pydantic import Field

from llmattack.prompts.parser import parse_line, parse_reply, usable_substitutes
from llmattack.prompts.shapes import Shape
from llmattack.prompts.tactics import TACTICS, known_tactic
from llmattack.text import Context

QuestionT = TypeVar("QuestionT")

COUNT = 10  # The paper asks for ten substitutes.
_OFFERS = 3  # Each rewording of a round costs a query.

Form = Literal["text", "line", "json", "topk"]
"""The form of a reply: free text, the rest of a line that we begin, a role's shape, or likely words."""


class Limits(NamedTuple):
    """The limits on the LLM's reply to one question.

    A logged reply is found again by its prompt, so two questions with the same prompt need the same limits.
    """

    tokens: int = 120
    """The most tokens that the reply may have."""
    avoid: tuple[str, ...] = ()
    """Words that are banned in decoding, because small models ignore such a request in the prompt."""
    logprobs: bool = False
    """Whether the embedded model also returns the likeliest rivals of each token that it writes."""
    temperature: float = 0
    """At 0 the model writes its likeliest token. Above 0 it samples, with the inquiry's seed."""
    stop_loops: bool = False
    """Whether the embedded model stops once it only repeats itself. Leave it off where repeats are wanted."""
    lines: int = 0
    """After so many lines, the embedded model stops. With 0, any number is allowed."""


@dataclass(frozen=True)
class Role(ABC, Generic[QuestionT]):
    """One job of the LLM, which takes questions of one type.

    Searches use a role as the key of its Chat. A role has no fields, so a pickled copy in a worker process is
    equal to the original.
    """

    name: ClassVar[str]
    built_in: ClassVar[tuple[str, ...]]
    """The names of our own templates for this role. The first is the default."""
    samples: ClassVar[tuple[Any, ...]]
    """Two questions with nothing in common, on which a template is tried when it is loaded."""
    logged: ClassVar[tuple[str, ...]]
    """The variables that go into replies.jsonl. A template has to depend on the first."""
    shape: ClassVar[type[Shape] | None] = None
    """The structure of the role's replies in the form `json`."""

    @abstractmethod
    def variables(self, question: QuestionT) -> dict[str, Any]:
        """Return the values that a template may use."""

    def alike(self, question: QuestionT) -> Sequence[Any]:
        """Return two sample questions whose prompts open as this one's does, and as many others' do."""
        return self.samples

    def form(self, decode: Form) -> Form:
        """Return the form of this role's replies. `decode` is the user's choice, which a role may follow."""
        return "json" if self.shape else "line"

    def limits(self, question: QuestionT, form: Form) -> Limits:
        return Limits()

    def answer_start(self, question: QuestionT, form: Form) -> str:
        """Return the prefill: the words with which we begin the model's reply. It may be empty."""
        return ""

    def parse(self, question: QuestionT, reply: str, cut_off: bool) -> list[Any]:
        """Return the usable items of a reply that is not structured. An unreadable reply has none."""
        return parse_line(reply, cut_off)

    def unpack(self, question: QuestionT, value: Any) -> list[Any]:
        """Return the usable items of a structured reply, which has been validated as the role's shape."""
        return [value]


class Synonyms(Shape):
    # Decoding is held to the count, but a longer list from a server that cannot do so is still valid.
    synonyms: list[str] = Field(json_schema_extra={"maxItems": COUNT})
    usable_when_cut_off = True


class _Substitutes(Role[Context]):
    """Lists words that could replace one word of a sentence."""

    name, built_in, logged = "substitutes", ("context", "steps", "list"), ("word", "sentence")
    samples = (Context("The plot is ", "thin", "."), Context("", "Stocks", " fell sharply today"))
    shape = Synonyms

    def variables(self, question: Context) -> dict[str, Any]:
        return question._asdict() | {"sentence": question.sentence, "count": COUNT}

    def form(self, decode: Form) -> Form:
        return decode

    def limits(self, question: Context, form: Form) -> Limits:
        """Leave room for ten words, and in free text also for a sentence around them."""
        return Limits(80 if form == "json" else 120, stop_loops=True)

    def answer_start(self, question: Context, form: Form) -> str:
        return f'Synonyms of "{question.word}":' if form == "topk" else ""

    def parse(self, question: Context, reply: str, cut_off: bool) -> list[str]:
        return parse_reply(reply, question.word, cut_off=cut_off)

    def unpack(self, question: Context, value: Synonyms) -> list[str]:
        return usable_substitutes(value.synonyms, question.word)


class Rewording(NamedTuple):
    passage: str
    style: str
    """The name of a tactic."""
    words: tuple[str, ...]
    """The words that carry the victim's decision, which the rewrite must do without."""


class _Rewrites(Role[Rewording]):
    """Says a passage in other words."""

    name, built_in, logged = "rewrites", ("tactic", "direct", "examples"), ("passage", "style")
    samples = (
        Rewording("The plot is thin.", "idiom", ("thin",)),
        Rewording("Stocks fell", "rare synonym", ()),
    )

    def variables(self, question: Rewording) -> dict[str, Any]:
        _, order, examples = TACTICS[question.style]
        return question._asdict() | {"order": order, "examples": examples}

    def alike(self, question: Rewording) -> Sequence[Any]:
        return [sample._replace(style=question.style) for sample in self.samples]

    def limits(self, question: Rewording, form: Form) -> Limits:
        """Let a rewrite be twice as long as its passage, at about four bytes to a token."""
        tokens = 12 + len(question.passage.encode()) // 2
        spellings = (one for word in question.words for one in (word, word.lower(), word.capitalize()))
        return Limits(tokens, tuple(dict.fromkeys(spellings)), stop_loops=True)

    def answer_start(self, question: Rewording, form: Form) -> str:
        return 'Rewritten: "'


class Remark(NamedTuple):
    text: str
    opens: bool
    """Whether the aside goes before the text, and not after it."""


class _Asides(Role[Remark]):
    """Writes a few neutral words to put before or after a text."""

    name, built_in, logged = "asides", ("remark",), ("text", "wanted")
    samples = (Remark("The plot is thin.", True), Remark("Stocks fell", False))

    def variables(self, question: Remark) -> dict[str, Any]:
        return {"text": question.text, "wanted": "an opener" if question.opens else "a closing remark"}

    def limits(self, question: Remark, form: Form) -> Limits:
        return Limits(12)

    def answer_start(self, question: Remark, form: Form) -> str:
        return 'Opener: "' if question.opens else 'Closing remark: "'

    def parse(self, question: Remark, reply: str, cut_off: bool) -> list[str]:
        """Keep the reply's first clause alone, because a model often goes on to copy the text."""
        clauses = (regex.split(r"[,.:;!?]", line)[0].strip() for line in parse_line(reply, cut_off=False))
        return list(filter(None, clauses))


class Lesson(NamedTuple):
    """A rewording that fooled the victim on an earlier row."""

    tactic: str
    old: str
    new: str


class Result(NamedTuple):
    """What became of one rewording that the LLM offered."""

    text: str
    outcome: str
    score: float | None


class Brief(NamedTuple):
    """One turn of the conversation about a passage. docs/prompts.md explains the fields."""

    passage: str
    label: str
    target: str | None = None
    score: float | None = None
    few_words: bool = False
    context: str = ""
    keep: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    attempts: tuple[Result, ...] = ()


class Offer(Shape):
    tactic: str
    text: str


class Offers(Shape):
    rewordings: list[Offer] = Field(json_schema_extra={"maxItems": _OFFERS})


class _Conversation(Role[Brief]):
    """Rewords a passage to fool the victim, and tries again once it has heard the results."""

    name, built_in, logged = "conversation", ("agent",), ("passage",)
    samples = (Brief("The plot is thin.", "negative"), Brief("Stocks fell", "news", "sport", few_words=True))
    shape = Offers

    def variables(self, question: Brief) -> dict[str, Any]:
        return question._asdict() | {"count": _OFFERS, "tactics": {a: b.how for a, b in TACTICS.items()}}

    def limits(self, question: Brief, form: Form) -> Limits:
        """Leave room for each rewording to be twice as long as the passage."""
        return Limits(_OFFERS * (40 + len(question.passage.encode()) * 2 // 3), temperature=0.7)

    def unpack(self, question: Brief, value: Offers) -> list[tuple[str, str]]:
        offers = value.rewordings[:_OFFERS]
        return [(known_tactic(each.tactic), each.text.strip()) for each in offers if each.text.strip()]


class Pair(NamedTuple):
    original: str
    edited: str


class Judgement(Shape):
    reason: str = Field(json_schema_extra={"maxLength": 300})
    same_label: bool
    same_meaning: bool
    natural: bool


class _Judgements(Role[Pair]):
    """Says whether an edited text can stand for its original. It sees nothing but the two."""

    name, built_in, logged = "judgements", ("judge",), ("edited", "original")
    samples = (Pair("The plot is thin.", "The story is slight."), Pair("Stocks fell", "Shares dropped"))
    shape = Judgement

    def variables(self, question: Pair) -> dict[str, Any]:
        return question._asdict()

    def limits(self, question: Pair, form: Form) -> Limits:
        return Limits(200)


SUBSTITUTES, REWRITES, ASIDES = _Substitutes(), _Rewrites(), _Asides()
CONVERSATION, JUDGEMENTS = _Conversation(), _Judgements()
