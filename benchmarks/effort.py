"""What more queries would buy: the same attack, with its search for a cheaper flip made longer.

    python benchmarks/effort.py DATA_DIR/SST2/attack.tsv [--attack homoglyph] [--first 100] [--rows 300]

At an effort of N, a query has to promise an Nth of the usual saving, and N times as many may save nothing.
"""

import argparse
import tempfile
from importlib import import_module
from unittest.mock import patch

from measuring import labelled_rows

import llmattack
from llmattack.runner.running import DEMO_VICTIM

climb = import_module("llmattack.agent.adaptive.climb")


def with_effort(effort):
    patience = {
        name: getattr(climb, name) * effort for name in ("_PRUNING", "_FOR_EACH_EDIT", "_MOST_PRUNING")
    }
    return patch.multiple(climb, _WORTH_A_QUERY=climb._WORTH_A_QUERY / effort, **patience)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--attack", default="homoglyph")
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--efforts", nargs="+", type=float, default=[0.5, 1, 2, 4])
    arguments = parser.parse_args()
    rows = labelled_rows(arguments.data, arguments.first, arguments.rows)
    examples = [{"text": text, "label": label} for text, label in rows]
    print("| Effort | Success | Edits | Queries |\n|---|---|---|---|")
    for effort in arguments.efforts:
        with with_effort(effort), tempfile.TemporaryDirectory() as out:
            each = llmattack.run(examples, DEMO_VICTIM, attack=arguments.attack, out=out).summary
        figures = "{success_rate:.1%} | {mean_char_edits:.2f} | {mean_queries:.1f}".format_map(each)
        print(f"| {effort:g} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
