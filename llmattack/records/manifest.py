"""run.json: what an arm was run on, and with what."""

from pydantic import BaseModel, ConfigDict, model_validator


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class ArmSettings(_Record):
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
    budget: int | None
    defence: str
    limit: int | None
    sample: int | None
    labels: list[str]
    multi_label: str | None
    threshold: float | None


class DataSize(_Record):
    rows: int
    chosen: int
    pairs: bool


class Hashes(_Record):
    data: str
    prompt: str | None
    victim: str | None
    resources: dict[str, str]


class Model(_Record):
    name: str
    revision: str | None
    labels: list[str] | None = None


class Manifest(_Record):
    llmattack: str
    name: str
    settings: ArmSettings
    precision: str
    data: DataSize
    hashes: Hashes
    models: dict[str, Model]

    @model_validator(mode="after")
    def _names_its_victim(self) -> "Manifest":
        if "victim" not in self.models or self.models["victim"].labels is None:
            raise ValueError("the victim's classes are missing")
        return self
