"""How much longer a hardened filter takes than its original, for one message and for ever longer texts.

python benchmarks/hardened_speed.py filter.joblib hardened messages.csv
"""

import sys
import time

import joblib

import llmattack
from llmattack.data.dataset import open_data
from llmattack.settings import DataSettings


def milliseconds(models, texts):
    """The mean for one text at a time. The models take turns, and only this process's own time counts."""
    totals = [0.0] * len(models)
    for text in texts:
        for at, model in enumerate(models):
            start = time.process_time()
            model.predict_proba([text])
            totals[at] += time.process_time() - start
    return [1000 * total / len(texts) for total in totals]


def main(original, folder, data):
    models = joblib.load(original), llmattack.load(folder)
    texts = [row.texts[0] for row in open_data(data, DataSettings())]
    milliseconds(models, texts[:50])  # The word lists load on first use.
    before, after = milliseconds(models, texts[50:])
    print(f"A message takes {before:.2f} ms before and {after:.2f} ms after: {after - before:.2f} ms more.")
    fillers = {"messages": " ".join(texts), "digits": "1 ", "one word": "ab", "look-alikes": "frее_prіze "}
    for name, filler in fillers.items():
        sizes = (2_000, 20_000, 200_000)
        times = [
            milliseconds(models[1:], [(filler * (size // len(filler) + 1))[:size]])[0] / size * 1000
            for size in sizes
        ]
        print(f"{name}, in ms for each 1,000 characters:", *map("{:.2f} at {:,};".format, times, sizes))


if __name__ == "__main__":
    main(*sys.argv[1:])
