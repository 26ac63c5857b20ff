"""The public face of the runner."""

from llmattack.runner.auditing import audit
from llmattack.runner.comparing import compare
from llmattack.runner.guarding import meaning_kept
from llmattack.runner.replaying import replay
from llmattack.runner.running import run
from llmattack.runner.scoring import score

__all__ = ["audit", "compare", "meaning_kept", "replay", "run", "score"]
