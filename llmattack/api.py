"""The public face of the runner."""

from llmattack.runner.comparing import compare
from llmattack.runner.guarding import meaning_kept
from llmattack.runner.running import run
from llmattack.runner.scoring import score

__all__ = ["compare", "meaning_kept", "run", "score"]
