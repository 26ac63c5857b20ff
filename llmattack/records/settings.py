"""Every setting, declared once. The flags, their help and the Python keywords all come from here."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from llmattack.errors import InputError

Decode = Literal["text", "json", "topk"]
Backend = Literal["vllm", "transformers"]
Defence = Literal["none", "nfkc", "confusables"]

ItemT = TypeVar("ItemT")

_PRECISION = "auto uses 16 bits where a short measurement shows that they are faster."


def _listed(value: Any) -> Any:
    values = [value] if isinstance(value, str | Path) or callable(value) else value or []
    return [str(item) if isinstance(item, Path) else item for item in values]


def _path_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


def _split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _listed(value)


Repeatable = Annotated[list[ItemT], BeforeValidator(_listed)]
Location = Annotated[str | None, BeforeValidator(_path_as_text)]
Names = Annotated[list[str], BeforeValidator(_split_at_commas)]


def setting(
    panel: str, default: Any, help: str, metavar: str | None = None, decides: bool = False, **limits: Any
) -> Any:
    """One that `decides` changes the rows, so a run is resumed only with the same value."""
    extra: Any = {"panel": panel, "metavar": metavar, "decides": decides}
    return Field(default, description=help, json_schema_extra=extra, **limits)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check settings. None means the default."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                close = difflib.get_close_matches(name, cls.model_fields, n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise InputError(f"There is no setting {name!r}.{hint}") from None
            if problem["type"] == "missing":
                raise InputError(f"{flag(name)} is needed.") from None
            raise InputError(f"{flag(name)} can't be {problem['input']!r}. {problem['msg']}.") from None

    @classmethod
    def declared(cls, name: str) -> Any:
        return cls.model_fields[name].json_schema_extra

    @classmethod
    def deciding(cls) -> list[str]:
        return [name for name in cls.model_fields if cls.declared(name)["decides"]]

    def _at_most_one(self, *names: str) -> None:
        given = [flag(name) for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} exclude each other. Give one of them.")


class DataSettings(Settings):
    """Which rows to read."""

    data: Location = setting(
        "Data",
        None,
        "A .csv, .tsv, .xlsx, .parquet, .json, .jsonl or .txt file, or a Hub data set's name.",
        "PATH",
    )
    text_column: str | None = setting("Data", None, "The column of texts. Default: text or sentence.", "NAME")
    pair_column: str | None = setting("Data", None, "The column of second texts. Default: text_pair.", "NAME")
    label_column: str | None = setting("Data", None, "The column of labels. Default: label.", "NAME")
    no_header: bool = setting("Data", False, "The file has no header, so the columns are numbers, from 1.")
    encoding: str = setting("Data", "utf-8", "The encoding of a text file.", "NAME")
    split: str | None = setting(
        "Data",
        None,
        "A workbook's sheet, or a Hub data set's split (CONFIG/SPLIT if it has configs).",
        "NAME",
    )
    limit: int | None = setting("Data", None, "Take the first N rows.", "N", ge=1)
    sample: int | None = setting("Data", None, "Take N rows at random.", "N", ge=1)
    seed: int = setting("Data", 0, "The seed of every random choice.", "N", decides=True)

    @model_validator(mode="after")
    def _one_way_to_choose_rows(self) -> Self:
        self._at_most_one("limit", "sample")
        return self

    @staticmethod
    def _columns() -> tuple[str, ...]:
        return "text_column", "pair_column", "label_column"

    @model_validator(mode="before")
    @classmethod
    def _column_numbers_as_text(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {name: str(values[name]) for name in cls._columns() if type(values.get(name)) is int}

    @model_validator(mode="after")
    def _numbered_without_header(self) -> Self:
        given = {name: value for name in self._columns() if (value := getattr(self, name)) is not None}
        for name, value in given.items() if self.no_header else ():
            if not (value.isascii() and value.isdecimal() and len(value) < 9 and value[0] != "0"):
                raise InputError(
                    f"With --no-header, {flag(name)} is a column's number, from 1, not {value!r}."
                )
            if "text_column" not in given:
                raise InputError(f"With --no-header, {flag(name)} needs --text-column, the texts' number.")
            if same := [other for other in given if other != name and given[other] == value]:
                raise InputError(
                    f"{flag(name)} and {flag(same[0])} are both {value}. Give each its own column."
                )
        return self


class DeviceSettings(Settings):
    device: str = setting("Speed", "auto", "auto, cpu, cuda or another torch device.", "NAME")


class ServerSettings(DeviceSettings):
    concurrency: int = setting("Speed", 16, "Requests in flight to a server.", "N", ge=1)
    timeout: float = setting("Speed", 120.0, "How long a request to a server may take.", "SECONDS", gt=0)
    retries: int = setting("Speed", 4, "How often a failed request is tried again.", "N", ge=0)


class LLMSettings(ServerSettings):
    """Which LLM to ask, and how."""

    model: Repeatable[str] = setting(
        "LLM",
        [],
        "mistral, llama3 or a model id, with @URL to name its server. Repeat to compare. "
        "Default: the embedded model.",
        "NAME[@URL]",
        decides=True,
    )
    base_url: str | None = setting("LLM", None, "The vLLM server to ask. Default: start one.", "URL")
    backend: Backend | None = setting(
        "LLM", None, "Where the model runs. Default: vllm for a named model, else transformers.", decides=True
    )
    prompt: Repeatable[str] = setting(
        "LLM", [], "context, steps, list or a Jinja file. Repeat to compare.", "NAME_OR_FILE"
    )
    decode: Repeatable[Decode] = setting(
        "LLM", [], "How substitutes are read from the model. Repeat to compare.", decides=True
    )
    vllm_args: str = setting("LLM", "", "More arguments for the vLLM server that is started.", "ARGS")


class VictimSettings(ServerSettings):
    """How to ask a victim, and how to read its answers."""

    labels: Names = setting(
        "Victim", [], "The names of the victim's classes, in its order.", "A,B", decides=True
    )
    multi_label: str | None = setting(
        "Victim",
        None,
        "The victim's labels are independent: attack its decision on this one.",
        "LABEL",
        decides=True,
    )
    threshold: float | None = setting(
        "Victim",
        None,
        "With two classes, the probability from which class 1 is predicted.",
        "P",
        decides=True,
        gt=0,
        lt=1,
    )
    header: Repeatable[str] = setting(
        "Victim",
        [],
        "A header for a URL victim, and the environment variable with its value.",
        "NAME=VARIABLE",
    )
    rate_limit: float | None = setting("Victim", None, "Requests a second to a URL victim.", "N", gt=0)
    batch_size: int = setting(
        "Speed", 32, "Texts a call to a function or URL. Twice as many rows are attacked at once.", "N", ge=1
    )


class RunSettings(LLMSettings, VictimSettings, DataSettings):
    """Everything that `run` takes."""

    text: str | None = setting("Data", None, "Attack this one text instead of a data set.", "TEXT")
    text_pair: str | None = setting("Data", None, "The second text that goes with --text.", "TEXT")
    ignore_labels: bool = setting("Data", False, "Read no labels, and attack every row.")
    select: Literal["correct", "all", "positive"] | None = setting(
        "Data",
        None,
        "Attack the rows that the victim gets right (default with labels), all rows, "
        "or the right ones with label 1.",
        decides=True,
    )
    task: str | None = setting(
        "Data",
        None,
        "The BODEGA task, for scoring and export. Long texts are trimmed as BODEGA does.",
        "NAME",
        decides=True,
    )

    victim: Annotated[Any, BeforeValidator(_path_as_text)] = setting(
        "Victim",
        None,
        "A Hugging Face name or folder, a folder from train, a BODEGA .pth, file.py:function, a URL, "
        "or a .toml that describes a service.",
        "SPEC",
    )
    defence: Repeatable[Defence] = setting(
        "Victim", [], "A normaliser in front of the victim. Repeat to compare. Default: none.", decides=True
    )

    attack: Repeatable[Any] = setting(
        "Attack", [], "{attacks}. Repeat to compare. Default: hybrid.", "NAME", decides=True
    )
    search: Literal["paper", "adaptive"] | None = setting(
        "Attack", None, "Overrides the attack's search.", decides=True
    )
    glyphs: Literal["strict", "paper"] = setting(
        "Attack",
        "strict",
        "The look-alikes of homoglyph and hybrid: those that look the same, or the paper's.",
        decides=True,
    )
    guard: Literal["on", "off"] = setting(
        "Attack",
        "on",
        "Whether lexical and hybrid try only substitutes that pass the meaning guard.",
        decides=True,
    )
    guard_threshold: float | None = setting(
        "Attack",
        None,
        "The guard's pass mark. Higher: fewer and better successes.",
        "P",
        decides=True,
        ge=0,
        le=1,
    )
    budget: int | None = setting(
        "Attack",
        None,
        "Queries a row may use. Default: 1,000 for the adaptive search, else no limit.",
        "N",
        decides=True,
        ge=1,
    )
    resource: Repeatable[str] = setting(
        "Attack", [], "A baseline's word resource, such as vectors=FILE or wordnet=DIR.", "NAME=PATH"
    )

    precision: Literal["auto", "full"] = setting("Speed", "auto", _PRECISION)
    workers: int | None = setting("Speed", None, "Spread the rows over N Ray workers.", "N", ge=1)
    ray_address: str | None = setting(
        "Speed", None, "The Ray cluster to use. Default: a local one.", "ADDRESS"
    )

    out: Location = setting(
        "Output", None, "The run folder. The same command resumes it. Default: one under runs/.", "DIR"
    )
    fail_above: float | None = setting(
        "Output", None, "Exit 1 when the success rate is above this share.", "RATE", ge=0, le=1
    )
    junit: Location = setting("Output", None, "Write the gate's verdict as JUnit XML.", "FILE")

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        self._at_most_one("data", "text")
        for name, needed in [("text_pair", "text"), ("junit", "fail_above")]:
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise InputError(f"{flag(name)} needs {flag(needed)}.")
        return self


class TrainSettings(DeviceSettings, DataSettings):
    """Everything that `train` takes."""

    arch: Literal["bilstm", "bert", "roberta"] = setting("Training", "bilstm", "The kind of model.")
    base: Location = setting(
        "Training", None, "The checkpoint to start from. Default: bert-base-uncased or roberta-base.", "NAME"
    )
    epochs: int | None = setting(
        "Training", None, "Default: 2, or for the BiLSTM 3, and more on few rows.", "N", ge=1
    )
    learning_rate: float | None = setting(
        "Training", None, "Default: 3e-5, or for the BiLSTM 1e-3, and 5e-3 on long texts.", "RATE", gt=0, lt=1
    )
    batch_size: int | None = setting("Training", None, "Default: 32 for the BiLSTM, else 16.", "N", ge=1)
    held_out: float = setting("Training", 0.1, "The share of rows kept to measure on.", "SHARE", gt=0, lt=1)
    augment: Repeatable[str] = setting(
        "Training", [], "Also train on this run's successes. Repeatable.", "RUN"
    )
    precision: Literal["auto", "full"] = setting("Speed", "auto", _PRECISION)
    out: Location = setting("Output", None, "The victim's folder. Default: victims/ARCH.", "DIR")


class ScoreSettings(DeviceSettings):
    """Everything that `score` takes."""

    task: str | None = setting(
        "Score", None, "The BODEGA task. Default: the run's, or the one in the file's name.", "NAME"
    )
    semantic_model: Location = setting(
        "Score",
        None,
        "A BLEURT checkpoint or an STS cross-encoder. Default: BLEURT-20, else a named stand-in.",
        "NAME",
    )
    encoding: str = setting("Score", "utf-8", "The encoding of a submission file.", "NAME")


class ReportSettings(Settings):
    """Everything that `report` takes."""

    format: Literal["html", "csv", "submission", "training"] = setting(
        "Output", "html", "The report, all rows, the shared task's file, or the successes with their labels."
    )
    out: Location = setting("Output", None, "The file to write. Default: one in the run folder.", "FILE")


def named_values(name: str, entries: list[str]) -> dict[str, str]:
    """The NAME=VALUE entries of a repeatable flag."""
    pairs = [entry.partition("=") for entry in entries]
    if not all(key and value for key, _, value in pairs):
        # The entry isn't shown: it may be a secret given by mistake.
        raise InputError(f"{flag(name)} takes {RunSettings.declared(name)['metavar']}.")
    return {key: value for key, _, value in pairs}


@dataclass(frozen=True)
class LLMChoice:
    """One model with one way to ask it."""

    model: str
    backend: Backend
    base_url: str | None
    prompt: str
    decode: Decode

    @property
    def writes(self) -> bool:
        """Whether the model generates its reply token by token."""
        return self.decode != "topk"

    @property
    def backend_key(self) -> tuple[str, str | None, bool]:
        """Equal for choices that one loaded back end serves."""
        return self.model, self.base_url, self.writes
