"""The smallest victim: it counts kind and unkind words."""

import math
import re

KIND = set("lovely excellent friendly comfortable tasty reliable clear generous beautiful helpful".split())  # noqa: SIM905
UNKIND = set("broken rude dull noisy dirty useless slow bland flimsy boring".split())  # noqa: SIM905


def predict(texts):
    """A row of class probabilities for each text."""
    rows = []
    for text in texts:
        words = set(re.findall(r"\w+", text.lower()))
        positive = 1 / (1 + math.exp(0.5 + 2 * len(words & UNKIND) - 2 * len(words & KIND)))
        rows.append([1 - positive, positive])
    return rows


predict.labels = ["negative", "positive"]
