"""The victim of these run folders. They hold this file's hash, so it must not change."""

WEIGHTS = {"great": 0.4, "good": 0.3, "nice": 0.2, "awful": -0.4, "poor": -0.3, "slow": -0.15}


def scores(texts):
    leanings = (sum(WEIGHTS.get(word, 0) for word in text.split()) - 0.05 for text in texts)
    return [min(max(0.5 + leaning, 0.01), 0.99) for leaning in leanings]
