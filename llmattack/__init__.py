"""Measure how easily a text classifier is fooled.

The names in `__all__` are the public API. They load on first use, so importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from llmattack.errors import InputError, LLMAttackError, ModelError

if TYPE_CHECKING:
    from llmattack.normaliser import normalise
    from llmattack.runner.comparing import compare
    from llmattack.runner.guarding import meaning_kept
    from llmattack.runner.running import run
    from llmattack.runner.scoring import score

__all__ = [
    "InputError",
    "LLMAttackError",
    "ModelError",
    "compare",
    "meaning_kept",
    "normalise",
    "run",
    "score",
]

_HOMES = {
    "compare": "llmattack.runner.comparing",
    "meaning_kept": "llmattack.runner.guarding",
    "normalise": "llmattack.normaliser",
    "run": "llmattack.runner.running",
    "score": "llmattack.runner.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'llmattack' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
