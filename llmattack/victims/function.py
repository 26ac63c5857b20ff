"""A Python function as the victim, given as itself or as file.py:function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llmattack.errors import InputError, ModelError, isolating
from llmattack.records.data import label_text
from llmattack.records.functions import users_code
from llmattack.records.settings import VictimSettings
from llmattack.text import FIELDS, Texts, chunks
from llmattack.victims.answers import BlackBox, plain
from llmattack.victims.base import Prediction

_ESTIMATOR_BATCH = 1024


def _class_names(function: Any) -> list[str]:
    """The names in the function's `labels`, or in the `classes_` of its scikit-learn estimator."""
    names = getattr(function, "labels", None)
    if names is None:
        names = getattr(getattr(function, "__self__", None), "classes_", ())
    return [label_text(name) or "" for name in plain(names)]


def _independent_labels(target: Any, name: str, settings: VictimSettings) -> Any:
    """A `transformers` pipeline gives only its best label. Of independent ones, that is no decision."""
    config = getattr(getattr(target, "model", None), "config", None)
    if getattr(target, "task", None) not in ("text-classification", "sentiment-analysis") or config is None:
        last = target[-1] if hasattr(target, "steps") else target
        if getattr(last, "multilabel_", False) and not settings.multi_label:
            raise InputError(f"{name} has independent labels. Choose one with --multi-label.")
        return target
    names = [config.id2label[index] for index in range(config.num_labels)]
    if config.problem_type != "multi_label_classification" and names[1:] and not settings.multi_label:
        return target
    if names[1:] and not settings.multi_label:
        raise InputError(f"{name} has independent labels. Give --multi-label one of: {', '.join(names)}.")

    def scores(texts: list[Any]) -> list[list[float]]:
        inputs = [dict(zip(FIELDS, each, strict=True)) if isinstance(each, tuple) else each for each in texts]
        answers = target(inputs, top_k=None, truncation=True, function_to_apply="sigmoid")
        by_name = ({entry["label"]: entry["score"] for entry in answer} for answer in answers)
        return [[each[name] for name in names] for each in by_name]

    scores.labels = names  # type: ignore[attr-defined]
    return scores


class FunctionVictim(BlackBox):
    def __init__(self, target: Any, name: str, settings: VictimSettings) -> None:
        target = _independent_labels(target, name, settings)
        function: Callable[[list[Any]], Any] = target
        for method in ("predict", "predict_proba"):  # the later one wins
            if not callable(target) and hasattr(target, method):
                function = getattr(target, method)
        if not callable(function):
            raise InputError(f"The victim {name} is not a function. Give one that takes a list of texts.")
        self.provenance = {"name": name, "revision": None}
        self._function = function
        # A scikit-learn pipeline takes as long to check a call's input as to read a hundred texts.
        roomy = hasattr(target, "get_params") and "batch_size" not in settings.model_fields_set
        self.batch_size: int = _ESTIMATOR_BATCH if roomy else settings.batch_size
        super().__init__(settings, _class_names(function))

    def predict(self, encoded: Sequence[Texts], exact: bool) -> list[Prediction | Exception]:
        batches = chunks(encoded, self.batch_size)
        return [answer for batch in batches for answer in isolating(self._call, list(batch))]

    def _call(self, batch: Sequence[Texts]) -> list[Prediction]:
        with users_code():
            answers = plain(self._function([texts if len(texts) == 2 else texts[0] for texts in batch]))
            answers = list(answers) if isinstance(answers, Iterator) else answers
        if not isinstance(answers, list | tuple) or len(answers) != len(batch):
            raise ModelError(
                f"The victim returned {repr(answers)[:60]} for {len(batch)} text(s). "
                "It has to return a list with one entry for each text."
            )
        return [self.read(answer) for answer in answers]
