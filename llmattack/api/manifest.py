"""What run.json says of an arm, and whether a folder's run can be carried on with it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from llmattack.agent.recipes import RECIPES
from llmattack.engine.referee import Rules
from llmattack.errors import InputError
from llmattack.prompts.templates import Prompt
from llmattack.records.data import Dataset
from llmattack.records.files import hash_path, public_url
from llmattack.records.folder import MANIFEST, IdSet, Run
from llmattack.records.settings import RunSettings, flag, named_values
from llmattack.victims.spec import VictimSpec

# The prompt, the data, a local victim and the resources are compared by content, not by path.
_DECIDING = (
    *(
        "attack",
        "search",
        "glyphs",
        "guard",
        "guard_threshold",
        "budget",
        "defence",
        "model",
        "backend",
        "decode",
    ),
    *("select", "task", "seed", "labels", "multi_label", "threshold"),
)


def _resource_hashes(rules: Rules, settings: RunSettings) -> dict[str, str]:
    hashes = {}
    for name, location in named_values("resource", settings.resource).items():
        path = Path(location).expanduser()
        if not path.exists():
            raise InputError(f"{location} does not exist. Check --resource {name}.")
        if name in RECIPES[rules.arm.attack].resources:
            hashes[name] = hash_path(path)
    return hashes


def describe_arm(
    rules: Rules,
    settings: RunSettings,
    spec: VictimSpec,
    data: Dataset,
    prompt: Prompt | None,
    precision: str,
) -> dict[str, Any]:
    """The manifest, but for the models, which aren't loaded yet. Nothing here may hold a secret."""
    arm, llm = rules.arm, rules.arm.llm
    stored = settings.model_dump(exclude={"victim", "out", "junit", "vllm_args", "header", "ray_address"}) | {
        "victim": spec.name,
        "select": rules.select,
        "attack": arm.attack,
        "search": arm.search,
        "glyphs": arm.glyphs,
        "guard": llm and ("off" if arm.guard_threshold is None else "on"),
        "guard_threshold": arm.guard_threshold,
        "budget": arm.budget,
        "defence": arm.defence,
        "model": llm and llm.model,
        "backend": llm and llm.backend,
        "base_url": llm and llm.base_url and public_url(llm.base_url),
        "prompt": llm and llm.prompt,
        "decode": llm and llm.decode,
    }
    return {
        "llmattack": version("llmattack"),
        "name": arm.name,
        "settings": stored,
        "precision": precision,
        "data": {"rows": data.size, "chosen": data.count, "pairs": data.paired},
        "hashes": {
            "data": data.digest,
            "prompt": prompt and prompt.digest,
            "victim": spec.digest(),
            "resources": _resource_hashes(rules, settings),
        },
        "models": {},
    }


def victim_difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """How the victims of two manifests differ, if they do."""
    names = old["settings"]["victim"], new["settings"]["victim"]
    if old["hashes"]["victim"] and new["hashes"]["victim"]:
        same = old["hashes"]["victim"] == new["hashes"]["victim"]
        return None if same else f"the victim's files differ ({' and '.join(dict.fromkeys(names))})"
    if names[0] != names[1]:
        return f"the victim is {names[0]} in one and {names[1]} in the other"
    revisions = [each["models"]["victim"]["revision"] for each in (old, new) if "victim" in each["models"]]
    return (
        f"the victim's revisions differ ({' and '.join(map(str, revisions))})"
        if len(set(revisions)) > 1
        else None
    )


def same_victim(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the two claim to have asked one classifier in one way."""
    read_alike = all(
        old["settings"][name] == new["settings"][name] for name in ("labels", "multi_label", "threshold")
    )
    return read_alike and not victim_difference(old, new)


def _differences(old: dict[str, Any], new: dict[str, Any], data: Dataset, done: IdSet) -> list[str]:
    found = [
        f"{flag(name)} was {old['settings'].get(name)!r} and is now {new['settings'][name]!r}"
        for name in _DECIDING
        if old["settings"].get(name) != new["settings"][name]
    ]
    if found:  # the rest would mostly follow from these
        return found
    if victim := victim_difference(old, new):
        found.append(victim)
    found += [
        f"the {name} changed"
        for name in ("prompt", "resources")
        if old["hashes"][name] != new["hashes"][name]
    ]
    if old["precision"] != new["precision"]:
        found.append(f"the precision was {old['precision']} and is now {new['precision']}")
    if old["hashes"]["data"] not in (data.digest, data.digest_of_first(old["data"]["rows"])) or (
        old["data"]["pairs"] != data.paired
    ):
        found.append("the data changed, other than by rows added at its end")
    elif any(position not in data.chosen for position in done):
        found.append("--limit or --sample now leaves out rows that it has")
    for role, model in new["models"].items():
        before = old["models"].get(role, model)
        if role != "victim" and before != model:
            found.append(f"the {role} model was {before} and is now {model}")
    return found


def check_rows(run: Run, data: Dataset) -> None:
    """Refuse stored rows that aren't the data's, or that disagree with the stored summary."""
    examples = iter(data)
    for row in run.rows() if run.summary["rows"] else ():
        example = row.status != "error" and next(each for each in examples if each.id == row.id)
        if example and not all(map(str.__contains__, example.texts, row.texts)):  # a task trims them
            raise InputError(
                f"Row {row.id} in {run.folder} is not the data's. Delete its line, and run again."
            )


def check_resumable(folder: Path, manifest: dict[str, Any], data: Dataset, done: IdSet) -> None:
    if (folder / MANIFEST).exists() and (found := _differences(Run(folder).manifest, manifest, data, done)):
        raise InputError(
            f"{folder} holds another run: {'; '.join(found)}. "
            "Repeat its settings to resume it, or choose another --out."
        )
