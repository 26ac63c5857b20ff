"""How time and memory grow from 10,000 rows to 100,000, with a victim that costs next to nothing.

python benchmarks/scaling.py
"""

import json
import random
import tempfile
from pathlib import Path

WORDS = ["house", "paper", "water", "people", "across", "seven", "window", "quiet"]


def victim(texts):
    return [[0.1, 0.9] if "good" in text else [0.9, 0.1] for text in texts]


def main():
    from measuring import llmattack_run

    rng, results = random.Random(0), []
    with tempfile.TemporaryDirectory() as temporary:
        for count in (10_000, 100_000):
            data = Path(temporary) / f"{count}.jsonl"
            with data.open("w") as file:
                for number in range(count):
                    words = rng.sample([*rng.choices(WORDS, k=4), "good", str(number)], 6)
                    file.write(json.dumps({"text": " ".join(words), "label": 1}) + "\n")
            flags = ["--attack", "homoglyph", "--data", data, "--victim", f"{__file__}:victim"]
            result = llmattack_run(*flags, "--out", data.with_suffix(""))
            print(
                f"{count:,} rows: {result['succeeded']:,} flipped, {result['seconds']:.1f} s attacking, "
                f"{result['wall']:.1f} s in all, {result['megabytes']:.0f} MB"
            )
            results.append(result)
    print(
        "Ratios:",
        {name: round(results[1][name] / results[0][name], 2) for name in ("seconds", "wall", "megabytes")},
    )


if __name__ == "__main__":
    main()
