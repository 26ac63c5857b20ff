"""Victims that need no model. Each word has a weight, and a word that isn't known has none."""

import math
import os
import re
import signal
import time
from pathlib import Path

WEIGHTS = {
    "great": 3,
    "good": 2,
    "nice": 1.5,
    "grand": 0.2,
    "awful": -3,
    "poor": -2,
    "slow": -1.5,
    "weak": -0.1,
    "gist": -6,
}


def odds(text):
    words = re.findall(r"\w+", text if isinstance(text, str) else " ".join(text))
    total = sum(WEIGHTS.get(word.lower(), 0) for word in words)
    return total + (-0.5 if total > 0 or "thing" in words else 0.5)


def scores(texts):
    return [[1 - p, p] for p in (1 / (1 + math.exp(-odds(text))) for text in texts)]


def labels(texts):
    return [int(odds(text) > 0) for text in texts]


def picky(texts):
    if any("poison" in text for text in texts) and not os.environ.get("CURED"):
        raise ValueError("poisoned")
    return scores(texts)


def mortal(texts):
    """Kills its own process once, on meeting row 25, if the file that DIE_ONCE names is there."""
    flag = Path(os.environ["DIE_ONCE"])
    if any("thing 25 " in text for text in texts) and flag.exists():
        flag.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(60)
    return scores(texts)
