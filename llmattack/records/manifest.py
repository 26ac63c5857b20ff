"""run.json: what an arm was run on, and with what."""

from typing import Annotated, NotRequired

from pydantic import AfterValidator, ConfigDict, with_config
from typing_extensions import TypedDict

from llmattack.text import Label

_OPEN = ConfigDict(extra="allow")  # a later version may add fields


@with_config(_OPEN)
class ArmSettings(TypedDict):
    """The settings as this arm used them. Those that no later pass reads are kept too."""

    data: str | None
    text: str | None
    victim: str
    select: str
    task: str | None
    seed: int
    attack: str
    search: str
    glyphs: str | None
    guard_threshold: float | None
    defence: str
    from_: NotRequired[str | None]
    limit: int | None
    sample: int | None


class DataSize(TypedDict):
    rows: int
    chosen: int
    pairs: bool


@with_config(_OPEN)
class Hashes(TypedDict):
    data: str
    prompt: str | None
    victim: str | None
    resources: dict[str, str]
    """Of the baselines' word files, and of the user's own code."""


@with_config(_OPEN)
class Model(TypedDict):
    name: str
    revision: str | None
    labels: NotRequired[list[str]]
    weights: NotRequired[str]


def _with_victim(models: dict[str, Model]) -> dict[str, Model]:
    if "victim" not in models or "labels" not in models["victim"]:
        raise ValueError("the victim's classes are missing")
    return models


@with_config(_OPEN)
class Manifest(TypedDict):
    llmattack: str
    versions: NotRequired[list[str]]
    """Each version that has written rows. The first release kept only the latest, in `llmattack`."""
    name: str
    settings: ArmSettings
    precision: str
    target: NotRequired[Label | None]
    """The class of --to, as the rows have it."""
    data: DataSize
    hashes: Hashes
    models: Annotated[dict[str, Model], AfterValidator(_with_victim)]


def class_name(manifest: Manifest, label: Label | None) -> str:
    names = manifest["models"]["victim"]["labels"]
    if label is None:
        return ""
    return str(names[label] if isinstance(label, int) and label in range(len(names)) else label)
